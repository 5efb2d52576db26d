"""The features of stimuli, from sounds, Praat TextGrids, word tables and arrays."""

import glob
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from brainrec.arrays import Floats, Singles
from brainrec.data.stimuli import Features, checked_series, described, numbered, rebinned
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
ENVELOPE, WORD_ONSETS, WORD_DURATION = "envelope", "word onsets", "word duration"
# What forced aligners write for a pause.
_PAUSES = {"", "sil", "sp", "<sil>", "<eps>", "<p:>"}

# A stimulus's label, its features' names, and their (feature, time) series.
Read = tuple[str, tuple[str, ...], Any]


def read_features(
    files: str | PathLike[str] | Sequence[str | PathLike[str]],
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
    # A stimulus's second file of one kind, such as a second array, adds further features.
    sets: dict[tuple[str, int], dict[str, tuple[Path, tuple[str, ...], Any]]] = {}
    for path in dict.fromkeys(path for entry in entries for path in _paths(entry)):
        kind = _kind(path) or ""
        for label, names, series in reader.read(path, kind):
            number = sum(label in own for (its, _), own in sets.items() if its == kind)
            sets.setdefault((kind, number), {})[clean(label)] = path, names, series
    labels = sorted({label for own in sets.values() for label in own})
    every: list[str] = []
    parts: dict[str, list[Any]] = {label: [] for label in labels}
    for (kind, _), own in sorted(sets.items(), key=lambda item: list(KINDS).index(item[0][0])):
        first, names, _ = next(iter(own.values()))
        if missing := [label for label in labels if label not in own]:
            raise DataError(
                f"The stimulus {listed(missing)} has no {kind} like {first}. Give every stimulus"
                " the same kinds of file, named by its label."
            )
        for label, (path, its, series) in own.items():
            if its != names:
                raise DataError(
                    f"{path} has {described(its)}, and {first} has {described(names)}. Give all"
                    " the same, with arrays as (feature, time)."
                )
            parts[label].append(series)
        every += names
    features = Features.of({k: _stacked(own) for k, own in parts.items()}, reader.hz, every)
    reading = {"columns": columns and list(columns), "tier": tier, "table_encoding": table_encoding}
    return replace(features, reading=reading)


def _kind(path: Path) -> str | None:
    return next((kind for kind, own in KINDS.items() if path.suffix.lower() in own), None)


def _paths(entry: str | PathLike[str]) -> list[Path]:
    path = Path(entry).expanduser()
    matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path))))  # noqa: PTH207
    found = [file for one in matches for file in (sorted(one.iterdir()) if one.is_dir() else [one])]
    if found := [file for file in found if _kind(file) and not file.name.startswith(".")]:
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

    def read(self, path: Path, kind: str) -> list[Read]:
        if kind == "word table":
            return list(self._table(path))
        read = {"sound": self._sound, "TextGrid": self._text_grid, "array": self._array}[kind]
        return [(path.stem, *read(path))]

    def _sound(self, path: Path) -> tuple[tuple[str, ...], Singles]:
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
        return (ENVELOPE,), np.sqrt(rebinned(series, hz, 0, length, self.hz))

    def _text_grid(self, path: Path) -> tuple[tuple[str, ...], Singles]:
        from praatio import textgrid
        from praatio.utilities.errors import PraatioException

        try:
            grid = textgrid.openTextgrid(str(path), False, "silence", "rename")
        except (PraatioException, ValueError, LookupError, AttributeError, TypeError) as error:
            raise DataError(
                f"{path} cannot be read as a TextGrid ({error}). Save it from Praat as a text file."
            ) from None
        tiers = {t.name: t for t in grid.tiers if isinstance(t, textgrid.IntervalTier)}
        if self.tier not in tiers:
            raise DataError(
                f"{path} has no interval tier {self.tier!r}. Name that of the words with tier."
                f" {choices(self.tier, tiers)}"
            )
        entries = tiers[self.tier].entries
        words = [(a, b - a) for a, b, text in entries if text.strip().lower() not in _PAUSES]
        if not words:
            raise DataError(f"{path} has no words in the tier {self.tier!r}. Mark them.")
        onsets_s, durations_s = np.array(words).T
        values = np.array([np.ones(len(words)), durations_s])
        return (WORD_ONSETS, WORD_DURATION), self._impulses(path, onsets_s, durations_s, values)

    def _table(self, path: Path) -> Iterator[Read]:
        table = tables.read_table(
            path, encoding=self.encoding, is_heading=has_onset, needs="the column 'onset'"
        )
        onset, sentence = table.require(ONSET), table.find(SENTENCE)
        duration, end = table.find(DURATION), table.find(END)
        onsets_s = np.array(table.seconds(onset))
        names, rows, durations_s = [WORD_ONSETS], [np.ones(len(onsets_s))], np.zeros(len(onsets_s))
        if duration is not None:
            durations_s = np.array(table.seconds(duration))
        elif end is not None:
            durations_s = table.seconds(end) - onsets_s
        if duration is not None or end is not None:
            names, rows = [*names, WORD_DURATION], [*rows, durations_s]
        for name, column in self._columns(table, {onset, sentence, duration, end}):
            values = np.array(table.numbers(column))
            # A word without a value, as the first has no surprisal, is an ordinary one.
            usual = values[np.isfinite(values)].mean() if np.isfinite(values).any() else 0
            names, rows = [*names, name], [*rows, np.where(np.isfinite(values), values, usual)]
        words: dict[str, list[int]] = {}
        for at, (line, cells) in enumerate(table.rows):
            label = path.stem if sentence is None else cells[sentence]
            if not (label and onsets_s[at] >= 0 and durations_s[at] >= 0):
                raise DataError(
                    f"{path}, line {line}: a word of {label!r} starts at {onsets_s[at]:g} and lasts"
                    f" {durations_s[at]:g}. Give every word its stimulus, and seconds from its"
                    " onset."
                )
            words.setdefault(label, []).append(at)
        every = np.array(rows)
        for label, own in words.items():
            series = self._impulses(path, onsets_s[own], durations_s[own], every[:, own])
            yield label, tuple(names), series

    def _columns(self, table: tables.Table, taken: set[int | None]) -> list[tuple[str, int]]:
        """Each feature's name and column, in an order that does not depend on the table's."""
        found = [
            (re.sub(r"(?<=\D)[ _.]?\d+$", "", heading).rstrip("_. "), heading, column)
            for column, heading in enumerate(table.heading)
            if heading and column not in taken
        ]
        if self.columns is None:
            found = [each for each in found if each[1] != "word" and table.has_numbers(each[2])]
        else:
            known = list(dict.fromkeys(name for each in found for name in each[:2]))
            for name in set(self.columns) - set(known):
                raise DataError(f"{table.path} has no column {name!r}. {choices(name, known)}")
            found = [each for each in found if set(each[:2]) & set(self.columns)]
        return [(name, column) for name, _, column in sorted(found)]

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

    def _array(self, path: Path) -> tuple[tuple[str, ...], Any]:
        if self.rate_hz is None:
            raise SettingError(f"{path} does not say its rate. Give the features' rate_hz.")
        try:
            series = checked_series(path, np.load(path, allow_pickle=False))
        except (ValueError, EOFError) as error:
            raise DataError(f"{path} is no array ({error}). Save it with numpy.save.") from None
        return numbered(len(series)), series


def _block_means(values: Singles, step: int) -> Singles:
    return np.pad(values, (0, -len(values) % step)).reshape(-1, step).mean(axis=1)
