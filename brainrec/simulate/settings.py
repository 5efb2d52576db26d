"""What a simulated study is like. The defaults are the 100-sentence demo."""

import inspect
import math
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Literal, get_args, get_origin

from brainrec.errors import SettingError, choices

# fmt: off
MONTAGE = (
    "Fp1", "Fp2", "F7", "F3", "Fz", "F4", "F8", "T3", "C3", "Cz", "C4", "T4",
    "T5", "P3", "Pz", "P4", "T6", "O1", "Oz", "O2", "A1", "A2",
)
# fmt: on


class SimulationError(SettingError, ValueError):
    """Also a ValueError, so that pydantic says where in a config the setting stands."""


def _setting(default: Any, meaning: str, low: float = 0, high: float = 1000) -> Any:
    return field(default=default, metadata={"meaning": meaning, "range": (low, high)})


@dataclass(frozen=True, kw_only=True)
class Simulation:
    """Settings of a simulated study. Amplitudes are multiples of `noise_v`.

    A setting left as None follows the others, so a shorter `epoch_s` gives a smaller study in
    proportion, and `signal=0` leaves nothing that tells one class from another.
    """

    __pydantic_config__: ClassVar[dict[str, str]] = {"extra": "forbid"}

    stimuli: Literal["sentences", "words", "pictures", "stories"] = _setting(
        "sentences",
        "What is presented. A story fills the epoch. Pictures come with their names, as two"
        " conditions.",
    )
    classes: int = _setting(100, "Number of different stimuli.", 2, 2000)
    trials: int | tuple[int, ...] = _setting(
        10, "Trials of a class in each subject and condition: one count, or one a class.", 1, 10**5
    )
    fewest_trials: int | None = _setting(
        None, "Draw each class's count at random from this up to `trials`.", 1, 10**5
    )
    subjects: int = _setting(1, "Number of people.", 1)
    conditions: tuple[str, ...] | None = _setting(None, "Names of conditions, recorded apart.")
    runs: int | None = _setting(None, "Recordings of each condition: 1, or 2 if nested.", 1)
    breaks: int = _setting(2, "Rests within each run, in which the common response recovers.")
    order: Literal["rounds", "shuffled", "streaks", "nested", "blocks", "fixed"] = _setting(
        "rounds", "Order of presentation."
    )
    streak: int = _setting(5, "Like trials in a row, where the order is streaks.", 1)
    epoch_s: tuple[float, float] = _setting(
        (-0.2, 3.0), "Start and end of a trial, from its onset.", -60, 60
    )
    interval_s: float | None = _setting(
        None, "Mean time between onsets: 1.3 epochs. Under one epoch, trials overlap.", 0.01
    )
    sentence_s: tuple[float, float] | None = _setting(
        None, "Shortest and longest sentence: 40% and 70% of the epoch after onset.", 0.01, 60
    )

    channels: tuple[str, ...] = _setting(MONTAGE, "Electrodes of the 10-20 system.")
    eog: bool = _setting(False, "Also record HEOG and VEOG.")
    rate_hz: float = _setting(1000.0, "Samples per second.", 10, 20000)

    signal: float = _setting(0.58, "RMS of the class signal at its place. 0 gives a null study.")
    place: str = _setting("C4-T6", "Electrode or pair where the class signal is strongest.")
    band_hz: tuple[float, float] = _setting(
        (1.25, 8.5), "Lowest and highest frequency of the class signal."
    )
    window_s: tuple[float, float] | None = _setting(
        None, "When the class signal is present: 6% to 66% of the epoch after onset.", -60, 60
    )
    content: Literal["band", "words", "sines", "speech"] = _setting(
        "band",
        "The class signal fills the window, follows each word, is a few sine waves, or follows"
        " the sound and the words' surprisal, which are written too.",
    )
    lag_s: float = _setting(0.2, "Delay of word-locked content after each word's onset.", 0, 10)
    word_fraction: float = _setting(0.5, "Its length, as a share of the word's.", 0.01, 10)
    sines_hz: tuple[float, ...] = _setting((3.0, 5.0, 8.0), "Frequencies of the sines.", 0.01)
    shared_subjects: float = _setting(
        0.8, "Correlation of a class's waveform between subjects. 0 is unrelated.", 0, 1
    )
    shared_conditions: float = _setting(0.8, "The same between conditions.", 0, 1)
    end_response: float | None = _setting(
        None, "Peak of the response to a sentence's end. Unless set, it vanishes with the signal."
    )
    word_response: float | None = _setting(
        None, "Peak of the response to any word's onset. Unless set, it vanishes with the signal."
    )
    gaze: float = _setting(0.0, "RMS at F7-F8 of eye movements that differ between classes.")

    noise_v: float = _setting(1e-5, "RMS of the 1/f noise in each decade of frequency.", 1e-9, 1e-3)
    drift: float = _setting(3.0, "RMS of slow drift.")
    alpha: float = _setting(1.0, "RMS of the 10 Hz rhythm at the back of the head.")
    line: float = _setting(0.5, "RMS of mains hum.")
    line_hz: float = _setting(60.0, "Mains frequency.", 1)
    blink: float = _setting(12.0, "Peak of a blink at Fp1 and Fp2.")
    blinks_per_minute: float = _setting(8.0, "How often the subject blinks.")
    common: float = _setting(2.0, "Peak at Cz of the response that all classes share.")
    fade: float = _setting(0.7, "Share of that response that is lost between rests.", 0, 1)

    seed: int = _setting(0, "Decides everything that is drawn at random.", 0, math.inf)
    session: int = _setting(
        0, "Another number records the same people and stimuli afresh.", 0, math.inf
    )

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            if isinstance(value, Iterable) and not isinstance(value, str):
                object.__setattr__(self, setting.name, value := tuple(value))
            _check_value(setting.name, value, setting.type, *setting.metadata["range"])
        self._check_design()
        self._check_signal()

    def _check_design(self) -> None:
        counts = self.trials if isinstance(self.trials, tuple) else (self.trials,) * self.classes
        if len(counts) != self.classes:
            raise SimulationError(
                f"trials has {len(counts)} counts for {self.classes} classes."
                " Give one count, or one for each class."
            )
        if (self.fewest_trials or 1) > min(counts):
            raise SimulationError("fewest_trials is above trials. Lower it, or raise trials.")
        most = self.classes * (1 if self.order == "nested" else self.fewest_trials or min(counts))
        if self.run_count > most:
            raise SimulationError(f"{self.run_count} runs would leave some empty. Ask for fewer.")
        if self.epoch_s[1] * self.rate_hz < 4 or self.epoch_s[0] > 0:
            raise SimulationError(
                f"epoch_s is {self.epoch_s}. Start at or before 0, and end 4 samples or more later."
            )
        for name in self.condition_names:
            if not (name.isascii() and name.isalnum()):
                raise SimulationError(
                    f"The condition {name!r} goes into file names. Use only a-z, A-Z and 0-9."
                )

    def _check_signal(self) -> None:
        highest_hz = max(self.sines_hz) if self.content == "sines" else self.band_hz[1]
        if (self.signal or self.gaze) and highest_hz >= self.rate_hz / 2:
            raise SimulationError(
                f"A signal of {highest_hz:g} Hz cannot be sampled at {self.rate_hz:g} Hz."
                " Raise rate_hz, or lower band_hz or sines_hz."
            )
        if self.content in ("words", "speech") and self.stimuli not in ("sentences", "stories"):
            raise SimulationError("Word-locked content needs sentences. Set stimuli to sentences.")

    @property
    def condition_names(self) -> tuple[str, ...]:
        return self.conditions or (("picture", "name") if self.stimuli == "pictures" else ())

    @property
    def subject_names(self) -> tuple[str, ...]:
        digits = max(2, len(str(self.subjects)))
        return tuple(f"{number:0{digits}}" for number in range(1, self.subjects + 1))

    @property
    def run_count(self) -> int:
        return self.runs or (2 if self.order == "nested" else 1)

    @property
    def mean_interval_s(self) -> float:
        return self.interval_s or 1.3 * (self.epoch_s[1] - self.epoch_s[0])

    @property
    def signal_window_s(self) -> tuple[float, float]:
        return self.window_s or self._after_onset(0.06, 0.66)

    @property
    def sentence_range_s(self) -> tuple[float, float]:
        if self.stimuli == "stories":
            return self.sentence_s or self._after_onset(1, 1)
        return self.sentence_s or self._after_onset(0.4, 0.7)

    @property
    def timing_peaks(self) -> tuple[float, float]:
        """Peaks of the responses to a word's onset and to a sentence's end.

        Sentences differ in timing, so these tell classes apart, and alike in every subject and
        condition. Left unset, they must therefore vanish with the shared signal.
        """
        shared = 0.5 * self.signal * self.shared_subjects * self.shared_conditions
        word = shared if self.word_response is None else self.word_response
        return word, shared if self.end_response is None else self.end_response

    def _after_onset(self, first: float, last: float) -> tuple[float, float]:
        return round(first * self.epoch_s[1], 6), round(last * self.epoch_s[1], 6)


def _parameters() -> str:
    """The numpydoc section, from the same words as the command line's help."""
    lines = ["Parameters", "----------"]
    for setting in fields(Simulation):
        kind = inspect.formatannotation(setting.type)
        lines += [f"{setting.name} : {kind}, default: {setting.default!r}"]
        lines += [f"    {setting.metadata['meaning']}"]
    return "\n".join(lines)


Simulation.__doc__ = f"{inspect.getdoc(Simulation)}\n\n{_parameters()}"


def _check_value(name: str, value: Any, kind: Any, low: float, high: float) -> None:
    if get_origin(kind) is Literal and value not in get_args(kind):
        raise SimulationError(f"{name} cannot be {value!r}. {choices(str(value), get_args(kind))}")
    if value is None:
        return
    values = value if isinstance(value, tuple) else (value,)
    if not values:
        raise SimulationError(f"{name} is empty. Give at least one value.")
    if all(isinstance(item, str) for item in values):
        if len({item.casefold() for item in values}) < len(values):
            raise SimulationError(f"{name} repeats a name. Give each once.")
    elif not all(low <= item <= high for item in values):
        raise SimulationError(f"{name} is {value}. Keep it between {low:g} and {high:g}.")
    if kind in (tuple[float, float], tuple[float, float] | None):
        may_be_equal = name == "sentence_s"
        if len(values) != 2 or values[0] > values[1] or (len(set(values)) < 2 and not may_be_equal):
            raise SimulationError(f"{name} is {value}. Give two numbers, the smaller first.")
