"""The features of stimuli, from sounds, Praat TextGrids, word tables and arrays."""

import glob
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from brainrec.arrays import Floats, Singles
from brainrec.data.stimuli import (
    WORD_ONSETS,
    Features,
    checked_series,
    described,
    numbered,
    rebinned,
)
from brainrec.errors import DataError, SettingError, choices, listed
from brainrec.io import tables
from brainrec.io.events import DURATION, END, ONSET, SENTENCE, has_onset
from brainrec.io.labels import clean

RATE_HZ = 100.0
LONGEST_S = 6 * 3600
LONGEST_WORD_S = 20  # Anything longer is in milliseconds.
KINDS = {
    "sound": (".wav", ".flac", ".ogg", ".mp3", ".aif", ".aiff"),
    "TextGrid": (".textgrid",),
    "word table": (".tsv", ".csv"),
    "array": (".npy",),
}
ENVELOPE, WORD_DURATION = "envelope", "word duration"
# What forced aligners write for a pause.
_PAUSES = {"", "sil", "sp", "<sil>", "<eps>", "<p:>"}

Files = str | PathLike[str] | Sequence[str | PathLike[str]]


class _Part(NamedTuple):
    """What one file gives for one stimulus. `series` is (feature, time)."""

    path: Path
    label: str
    names: tuple[str, ...]
    series: Any


def read_features(
    files: Files,
    *,
    rate_hz: float | None = None,
    columns: Sequence[str] | None = None,
    tier: str = "words",
    table_encoding: str = "utf-8-sig",
) -> Features:
    """Read the features of stimuli, for `FromStimulus`.

    A file's name, without its suffix, is the label of its stimulus. Every stimulus needs the same
    kinds of file, and times count from its onset.

    Parameters
    ----------
    files : path or list of paths
        Files, folders or patterns. A sound (WAV, FLAC, Ogg, MP3, AIFF) gives its envelope. A
        TextGrid gives word onsets and durations. A word table (TSV, CSV) gives those and an
        impulse at each word for each numeric column; with a column ``sentence`` it holds many
        stimuli. A ``.npy`` file is an array of (feature, time).
    rate_hz : float, default: 100
        The features' samples per second. Arrays must have this rate, and need it to be given.
    columns : sequence of str, default: all that hold numbers
        The columns of word tables to use. ``"embedding"`` stands for ``embedding_0``, ... too.
    tier : str, default: "words"
        The TextGrids' interval tier of words.
    table_encoding : str, default: UTF-8

    Returns
    -------
    Features
    """
    if rate_hz is not None and not 1 <= rate_hz <= 2000:
        raise SettingError(f"rate_hz is {rate_hz:g}. Give the features' rate, from 1 to 2000 Hz.")
    reader = _Reader(rate_hz, columns, tier, table_encoding)
    entries = [files] if isinstance(files, str | PathLike) else list(files)
    if not entries:
        raise SettingError("files is empty. Give the stimuli's sounds, words or arrays.")
    paths = dict.fromkeys(path for entry in entries for path in _paths(entry))
    by_kind = {
        kind: [part for path in paths if kind_of_file(path) == kind for part in read(path)]
        for kind, read in reader.by_kind.items()
    }
    labels = sorted({part.label for parts in by_kind.values() for part in parts})
    layers = [layer for kind, parts in by_kind.items() for layer in _layers(kind, parts, labels)]
    series = {label: _stacked([layer[label].series for layer in layers]) for label in labels}
    names = [name for layer in layers for name in layer[labels[0]].names]
    reading = {"columns": columns and list(columns), "tier": tier, "table_encoding": table_encoding}
    return replace(Features.of(series, reader.hz, names), reading=reading)


def kind_of_file(path: Path) -> str | None:
    """A key of `KINDS`, or None if no features are read from such a file."""
    return next((kind for kind, own in KINDS.items() if path.suffix.lower() in own), None)


def _layers(kind: str, parts: Sequence[_Part], labels: Sequence[str]) -> list[dict[str, _Part]]:
    """Every stimulus's first file of this kind, then its second, which adds further features."""
    layers: dict[int, dict[str, _Part]] = {}
    seen = Counter[str]()
    for part in parts:
        layers.setdefault(seen[part.label], {})[part.label] = part
        seen[part.label] += 1
    for layer in layers.values():
        first, *others = layer.values()
        if missing := [label for label in labels if label not in layer]:
            raise DataError(
                f"The stimulus {listed(missing)} has no {kind} like {first.path}. Give every"
                " stimulus the same kinds of file, named by its label, or take its files out."
            )
        for other in others:
            if other.names != first.names:
                raise DataError(
                    f"{other.path} has {described(other.names)}, and {first.path} has"
                    f" {described(first.names)}. Give all the same, with arrays as (feature, time)."
                )
    return list(layers.values())


def _paths(entry: str | PathLike[str]) -> list[Path]:
    path = Path(entry).expanduser()
    matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path))))  # noqa: PTH207
    found = [file for one in matches for file in (sorted(one.iterdir()) if one.is_dir() else [one])]
    found = [file for file in found if kind_of_file(file) and not file.name.startswith(".")]
    if found:
        return found
    raise DataError(
        f"There is no sound, TextGrid, word table or .npy array at {path}. Check the path."
    )


def _stacked(parts: Sequence[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    length = max(part.shape[1] for part in parts)
    padded = [np.pad(part, ((0, 0), (0, length - part.shape[1]))) for part in parts]
    return np.vstack(padded, dtype=np.float32)


@dataclass(frozen=True)
class _Reader:
    rate_hz: float | None
    columns: Sequence[str] | None
    tier: str
    encoding: str

    @property
    def hz(self) -> float:
        return self.rate_hz or RATE_HZ

    @property
    def by_kind(self) -> dict[str, Callable[[Path], Iterator[_Part]]]:
        readers = self._sound, self._text_grid, self._table, self._array
        return dict(zip(KINDS, readers, strict=True))

    def _sound(self, path: Path) -> Iterator[_Part]:
        """The root of the mean square in each sample's time, over all channels."""
        import soundfile

        try:
            with soundfile.SoundFile(path) as sound:
                native_hz = sound.samplerate
                # Blocks of a millisecond or so keep an hour of sound small.
                step = max(1, int(native_hz / max(1000, 4 * self.hz)))
                blocks = sound.blocks(step * 2**14, dtype="float32", always_2d=True)
                power = [_block_means(np.square(block).mean(axis=1), step) for block in blocks]
        except soundfile.SoundFileError as error:
            raise DataError(f"{path} cannot be read as sound ({error}). Save it as WAV.") from None
        if not any(block.any() for block in power):
            raise DataError(f"{path} is silent or empty. Give the sound that was played.")
        series, hz = checked_series(path, np.concatenate(power)), native_hz / step
        length = math.ceil(series.shape[1] * self.hz / hz)
        envelope = np.sqrt(rebinned(series, hz, 0, length, self.hz))
        yield _Part(path, clean(path.stem), (ENVELOPE,), envelope)

    def _text_grid(self, path: Path) -> Iterator[_Part]:
        from praatio import textgrid
        from praatio.utilities.errors import PraatioException

        try:
            grid = textgrid.openTextgrid(
                str(path),
                includeEmptyIntervals=False,
                reportingMode="silence",
                duplicateNamesMode="rename",
            )
        except (PraatioException, ValueError, LookupError, AttributeError, TypeError) as error:
            raise DataError(
                f"{path} cannot be read as a TextGrid ({error}). Save it from Praat as a text file."
            ) from None
        tiers = {t.name: t for t in grid.tiers if isinstance(t, textgrid.IntervalTier)}
        if self.tier not in tiers:
            raise DataError(
                f"{path} has no interval tier {self.tier!r}. Set tier to that of the words."
                f" {choices(self.tier, tiers)}"
            )
        entries = tiers[self.tier].entries
        words = [(a, b - a) for a, b, text in entries if text.strip().lower() not in _PAUSES]
        if not words:
            raise DataError(f"{path} has no words in the tier {self.tier!r}. Mark them.")
        onsets_s, durations_s = np.array(words).T
        values = np.array([np.ones(len(words)), durations_s])
        series = self._impulses(path, onsets_s, durations_s, values)
        yield _Part(path, clean(path.stem), (WORD_ONSETS, WORD_DURATION), series)

    def _table(self, path: Path) -> Iterator[_Part]:
        table = tables.read_table(
            path, encoding=self.encoding, is_heading=has_onset, needs="the column 'onset'"
        )
        onset, sentence = table.require(ONSET), table.find(SENTENCE)
        duration, end = table.find(DURATION), table.find(END)
        onsets_s = np.array(table.seconds(onset))
        durations_s = np.zeros(len(onsets_s))
        features = [(WORD_ONSETS, np.ones(len(onsets_s)))]
        if duration is not None:
            durations_s = _filled(table.seconds(duration))
        elif end is not None:
            durations_s = _filled(table.seconds(end) - onsets_s)
        if duration is not None or end is not None:
            features.append((WORD_DURATION, durations_s))
        for name, column in self._columns(table, {onset, sentence, duration, end}):
            features.append((name, _filled(table.numbers(column))))
        words: dict[str, list[int]] = {}
        for at, (line, cells) in enumerate(table.rows):
            label = clean(path.stem if sentence is None else cells[sentence])
            if not (label and onsets_s[at] >= 0 and durations_s[at] >= 0):
                raise DataError(
                    f"{path}, line {line}: the word's stimulus or onset is missing, or its onset or"
                    " duration is negative. Give seconds from the stimulus's start, or delete it."
                )
            words.setdefault(label, []).append(at)
        names, values = tuple(name for name, _ in features), np.array([own for _, own in features])
        for label, own in words.items():
            series = self._impulses(path, onsets_s[own], durations_s[own], values[:, own])
            yield _Part(path, label, names, series)

    def _columns(self, table: tables.Table, taken: set[int | None]) -> list[tuple[str, int]]:
        """Each feature's name and column, in an order that does not depend on the table's."""
        headings = {at: text for at, text in enumerate(table.heading) if text and at not in taken}
        # Columns such as e_0 and e_1 share a name. One alone, such as gpt2, keeps its own.
        stems = {at: re.sub(r"(?<=[^\d _.])[ _.]*\d+$", "", text) for at, text in headings.items()}
        counts = Counter(stems.values())
        names = {at: stem if counts[stem] > 1 else headings[at] for at, stem in stems.items()}
        if self.columns is None:
            used = [at for at in names if names[at].lower() != "word" and table.has_numbers(at)]
        else:
            known = dict.fromkeys([*names.values(), *headings.values()])
            for name in self.columns:
                if name not in known:
                    raise DataError(f"{table.path} has no column {name!r}. {choices(name, known)}")
            used = [at for at in names if {names[at], headings[at]} & set(self.columns)]
        return [(names[at], at) for at in sorted(used, key=lambda at: (names[at], headings[at]))]

    def _impulses(
        self, path: Path, onsets_s: Floats, durations_s: Floats, values: Floats
    ) -> Singles:
        gap_s = np.median(np.diff(np.sort(onsets_s))) if len(onsets_s) > 1 else 0
        end_s = (onsets_s + durations_s).max()
        if max(gap_s, np.median(durations_s)) > LONGEST_WORD_S or end_s > LONGEST_S:
            raise DataError(
                f"{path} has times up to {end_s:g}, which look like milliseconds. Give seconds, or"
                " head a table's columns 'onset_ms' and 'duration_ms'."
            )
        series = np.zeros((len(values), math.floor(end_s * self.hz) + 2), np.float32)
        np.add.at(series.T, np.round(onsets_s.clip(0) * self.hz).astype(int), values.T)
        return series

    def _array(self, path: Path) -> Iterator[_Part]:
        if self.rate_hz is None:
            raise SettingError(f"{path} does not say its rate. Give the features' rate_hz.")
        try:
            series = checked_series(path, np.load(path, allow_pickle=False))
        except (ValueError, EOFError) as error:
            raise DataError(f"{path} is no array ({error}). Save it with numpy.save.") from None
        yield _Part(path, clean(path.stem), numbered(len(series)), series)


def _filled(given: Sequence[float] | Floats) -> Floats:
    """A word without a value, as the first has no surprisal, counts as an average one."""
    values = np.array(given)
    known = np.isfinite(values)
    return np.where(known, values, values[known].mean() if known.any() else 0)


def _block_means(values: Singles, step: int) -> Singles:
    return np.pad(values, (0, -len(values) % step)).reshape(-1, step).mean(axis=1)
