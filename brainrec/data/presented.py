"""The stimuli that were shown, those whose trials were lost too."""

from dataclasses import dataclass

import numpy as np

from brainrec.arrays import Floats, Ints, Texts, usual
from brainrec.errors import DataError

MOST_LOST_IN_A_ROW = 20  # A longer gap in the onsets hides no more neighbours than this one.
# Stimuli keep a pace if this share of their gaps lie this near to a whole number of periods.
# By reasoning, not by tuning: about half of all gaps do so where there is no pace.
_PACED_SHARE, _NEAR_PERIODS = 0.75, 0.25
# Long gaps are pauses if this share of them come after equally many stimuli. Losses are irregular.
_REGULAR_SHARE, _FEWEST_PAUSES = 0.8, 5


@dataclass(frozen=True, eq=False)
class Presented:
    """The class of every stimulus that was shown, lost trials too, recording after recording.

    A label is "" where it is not known. `positions` says which of the stimuli each trial is.
    """

    labels: Texts
    positions: Ints

    def check(self, trials: int) -> None:
        inside = (self.positions >= 0) & (self.positions < self.labels.size)
        if self.labels.ndim != 1 or self.positions.shape != (trials,) or not inside.all():
            raise DataError(
                f"presented does not fit the {trials} trials. Give a label for each stimulus, and"
                " each trial's position among them, from 0. To drop trials, use Trials.select."
            )


def stimuli_apart(gaps_s: Floats, at_least: Ints) -> Ints:
    """How many stimuli each gap between onsets stands for: 1 where none was lost in it."""
    if not (gaps_s > 0).any():
        return at_least
    periods = np.nan_to_num(gaps_s / usual((gaps_s / at_least)[gaps_s > 0]))
    paced = np.mean(np.abs(periods - np.rint(periods)) < _NEAR_PERIODS) >= _PACED_SHARE
    room = (np.rint(periods) if paced else np.floor(periods)).clip(1, MOST_LOST_IN_A_ROW)
    between = np.diff(np.cumsum(at_least)[room > at_least])
    if len(between) >= _FEWEST_PAUSES and np.mean(between == np.median(between)) >= _REGULAR_SHARE:
        return at_least
    return np.maximum(at_least, room.astype(int))
