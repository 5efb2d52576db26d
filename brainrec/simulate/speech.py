"""Simulated speech: syllables of noise, words with a surprisal, and the response to both."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from brainrec.arrays import Floats
from brainrec.simulate.stimuli import Stimuli

SOUND_HZ, ENVELOPE_HZ = 8000, 200
SYLLABLE_S = 0.18
# Each peak of a response: its lag and its width in seconds, and its height.
TO_SOUND = ((0.05, 0.015, 0.6), (0.1, 0.02, -1.0), (0.18, 0.035, 0.6))
TO_SURPRISAL = ((0.4, 0.07, -1.0),)
RESPONSE_S = 0.6
SURPRISAL_SHARE = 0.5  # Of the response's variance.


@dataclass(frozen=True, eq=False)
class Speech:
    """Each stimulus's envelope at `ENVELOPE_HZ`, and its words' surprisals."""

    stimuli: Stimuli
    envelopes: list[Floats]
    surprisals: list[Floats]

    @classmethod
    def of(cls, stimuli: Stimuli, rng: np.random.Generator) -> Self:
        timings = stimuli.words.values()
        envelopes = [_envelope(words, rng) for words in timings]
        return cls(stimuli, envelopes, [rng.gamma(3, 2, len(words)).round(2) for words in timings])

    def responses(self, times: Floats) -> Floats:
        """(class, time), with an RMS of 1 while they last. Every study has the same filters."""
        lags = np.arange(0, RESPONSE_S, 1 / ENVELOPE_HZ)
        waves = np.zeros((2, len(self.envelopes), len(times)))
        for k, words in enumerate(self.stimuli.words.values()):
            heard = np.convolve(self.envelopes[k], _peaks(lags, TO_SOUND))
            waves[0, k] = np.interp(times, np.arange(len(heard)) / ENVELOPE_HZ, heard, 0, 0)
            waves[1, k] = self.surprisals[k] @ _peaks(times - words[:, :1], TO_SURPRISAL)
        lasting = (times >= 0) & (times < self.stimuli.durations_s[:, None])
        sizes = waves[:, lasting].std(axis=1) + 1e-12
        return np.tensordot(np.sqrt([1 - SURPRISAL_SHARE, SURPRISAL_SHARE]) / sizes, waves, 1)

    def write(self, folder: Path) -> None:
        """A WAV file and a TextGrid for each stimulus, and a table of all their words."""
        import soundfile
        from praatio import textgrid

        folder.mkdir()
        rng, lines = np.random.default_rng(0), ["sentence\tword\tonset\tsurprisal\n"]
        for k, (name, words) in enumerate(self.stimuli.words.items()):
            loudness = np.repeat(self.envelopes[k], SOUND_HZ // ENVELOPE_HZ)
            sound = 0.5 * loudness * rng.uniform(-1, 1, len(loudness))
            soundfile.write(folder / f"{name}.wav", sound, SOUND_HZ)
            texts, edges_s = self.stimuli.texts[name], [*words[:, 0], words[-1].sum().round(3)]
            intervals = list(zip(edges_s[:-1], edges_s[1:], texts, strict=True))
            grid = textgrid.Textgrid()
            grid.addTier(textgrid.IntervalTier("words", intervals))
            grid.save(str(folder / f"{name}.TextGrid"), "long_textgrid", includeBlankSpaces=True)
            rows = zip(texts, words[:, 0], self.surprisals[k], strict=True)
            lines += [f"{name}\t{text}\t{onset_s:g}\t{bits:g}\n" for text, onset_s, bits in rows]
        (folder / "words.tsv").write_text("".join(lines), encoding="utf-8")


def _envelope(words: Floats, rng: np.random.Generator) -> Floats:
    """A bump of random height for each syllable."""
    envelope = np.zeros(round(words[-1].sum() * ENVELOPE_HZ) + 2)
    for onset_s, duration_s in words:
        lengths = rng.uniform(0.6, 1.4, max(1, round(duration_s / SYLLABLE_S)))
        edges_s = onset_s + duration_s * np.r_[0, lengths.cumsum()] / lengths.sum()
        edges = np.round(edges_s * ENVELOPE_HZ).astype(int).clip(0, len(envelope))
        for first, length in zip(edges[:-1], np.diff(edges), strict=True):
            envelope[first : first + length] = rng.uniform(0.2, 1) * np.hanning(length)
    return envelope


def _peaks(times: Floats, peaks: tuple[tuple[float, float, float], ...]) -> Floats:
    each = [height * np.exp(-0.5 * ((times - at_s) / sd_s) ** 2) for at_s, sd_s, height in peaks]
    return np.sum(each, axis=0)
