"""What was found at each time, pair of times or sensor, for one subject or a group."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np

from brainrec.arrays import Floats, Ints, renumber
from brainrec.errors import SettingError
from brainrec.stats.group import GROUP_STREAM
from brainrec.stats.permutation import LEVEL
from brainrec.stats.points import Tested, tested_together

if TYPE_CHECKING:
    import pandas as pd

# The fields of a result, and of a group's, that hold maps.
MAPS = ("time_course", "generalization", "searchlight", "distances", "agreement")


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Map(Tested):
    """Points of one analysis. A group takes the mean of `AVERAGED`, and needs `ALIKE` equal."""

    AVERAGED: ClassVar[tuple[str, ...]] = ("rates", "chance")
    ALIKE: ClassVar[tuple[str, ...]] = ()

    confounded: str | None = None

    @property
    def significant(self) -> np.ndarray:
        """Where the corrected p is 0.05 or less. Nowhere, without permutations."""
        shape = self._columns()[1].shape
        return np.zeros(shape, bool) if self.p_values is None else self.p_values <= LEVEL

    def table(self) -> pd.DataFrame:
        """One row for each point, with its corrected ``p_value``."""
        import pandas as pd

        return pd.DataFrame(self.columns())

    def columns(self) -> dict[str, list[Any]]:
        """Those of `table`."""
        columns = self._columns()[0] | {"statistic": self.statistics, "p_value": self.p_values}
        return {name: np.ravel(own).tolist() for name, own in columns.items() if own is not None}

    def _columns(self) -> tuple[dict[str, Any], Floats]:
        """The table's own columns, and the one of them that is the finding."""
        raise NotImplementedError

    def _aligned(self, members: Sequence[Self]) -> Self:
        """At the points that all of a group's members have."""
        for name in self.ALIKE:
            if not all(np.array_equal(getattr(self, name), getattr(m, name)) for m in members):
                raise SettingError(
                    f"The subjects differ in {name}. Read them with one epoch, rate and set of"
                    " classes."
                )
        return self

    def _at(self, points: tuple[Any, ...], **fields: Any) -> Self:
        """Only these points, with the `fields` that name them."""
        for name in (*self.AVERAGED, "statistics", "null"):
            if (values := getattr(self, name)) is not None:
                fields[name] = values[..., *points]
        return replace(self, **fields)

    @classmethod
    def _joined(cls, members: Sequence[Self], rng: np.random.Generator) -> Self:
        test = tested_together(members, rng)
        means: dict[str, Any] = {
            name: np.mean([getattr(member, name) for member in members], axis=0)
            for name in cls.AVERAGED
        }
        confounded = next(filter(None, (member.confounded for member in members)), None)
        return replace(members[0], **vars(test), **means, confounded=confounded)

    def __repr__(self) -> str:
        name, values = type(self).__name__, self._columns()[1]
        found = f"{self.significant.sum():,} significant" if self.permutation else "not tested"
        mark = " (CONFOUNDED)" if self.confounded else ""
        return f"<{name}{mark}: {values.size:,} points, peak {values.max():.3g}, {found}>"


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class TimeCourse(Map):
    """The rate at each time, or at each (training time, test time). `table` has it as rows.

    Attributes
    ----------
    times_s : ndarray, shape (time,)
        In seconds from onset.
    rates, chance : ndarray, shape (time,) or (training time, test time)
        The share recognised, and the share that relabelling gives.
    p_values : ndarray of that shape, or None
        Corrected for all the points. `significant` marks those of 0.05 or less.
    permutation : PermutationTest or None
        Its ``p_value`` is for an effect at any point.
    statistics, null : ndarray or None
        Each point's summed margin over its standard error, and the same under some relabellings.
    confounded : str or None
        The cause, if a confounded design was allowed.
    """

    times_s: Floats
    rates: Floats
    chance: Floats

    def _columns(self) -> tuple[dict[str, Any], Floats]:
        times = {"time_s": self.times_s}
        if self.rates.ndim == 2:
            train_s, test_s = np.meshgrid(self.times_s, self.times_s, indexing="ij")
            times = {"train_time_s": train_s, "test_time_s": test_s}
        return times | {"rate": self.rates, "chance": self.chance}, self.rates

    def _aligned(self, members: Sequence[Self]) -> Self:
        """Subjects may differ in rate. Each gives its nearest times to those of the sparsest."""
        times_s = min((member.times_s for member in members), key=len)
        half_step_s = np.ptp(times_s) / max(len(times_s) - 1, 1) / 2
        apart_s = [np.abs(times_s[:, None] - member.times_s).min(axis=1) for member in members]
        shared = np.max(apart_s, axis=0) <= half_step_s
        if shared.mean() <= 0.5:
            raise SettingError("The subjects differ in times_s. Read them with one epoch.")
        at = np.abs(times_s[shared, None] - self.times_s).argmin(axis=1)
        return self._at(np.ix_(*[at] * self.rates.ndim), times_s=times_s[shared])


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Searchlight(Map):
    """The rate from each channel together with its neighbours. `table` has it as rows.

    Attributes
    ----------
    channels : tuple of str
        Those that have a position.
    neighbours : tuple of tuple of str
        The others in each channel's searchlight.
    positions : dict
        From a channel to its (x, y) on the scalp, seen from above.
    window_s : (float, float)
        The times used, in seconds from onset. The end is excluded.
    rates, chance, p_values : ndarray, shape (channel,)
    permutation, statistics, null, confounded
        As in `TimeCourse`.
    """

    ALIKE = ("window_s",)

    channels: tuple[str, ...]
    neighbours: tuple[tuple[str, ...], ...]
    positions: dict[str, tuple[float, float]]
    window_s: tuple[float, float]
    rates: Floats
    chance: Floats

    def _columns(self) -> tuple[dict[str, Any], Floats]:
        around = [" ".join(names) for names in self.neighbours]
        columns = {"channel": self.channels, "neighbours": around}
        return columns | {"rate": self.rates, "chance": self.chance}, self.rates

    def _aligned(self, members: Sequence[Self]) -> Self:
        super()._aligned(members)
        shared = [c for c in members[0].channels if all(c in each.channels for each in members)]
        if not shared:
            raise SettingError("The subjects have no channel in common. Name the channels alike.")
        at = [self.channels.index(name) for name in shared]
        neighbours = tuple(self.neighbours[k] for k in at)
        return self._at((at,), channels=tuple(shared), neighbours=neighbours)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Distances(Map):
    """Cross-validated squared Mahalanobis distances between classes, per channel.

    They are 0 on average where classes do not differ, so some are negative. A pair that no fold
    has on both of its sides is NaN. `table` has their mean at each time, and `pairs` each pair.

    Attributes
    ----------
    classes : tuple of str
    times_s : ndarray, shape (time,)
    by_time : ndarray, shape (time, class, class)
    window_s : (float, float)
        The times that `overall` covers, in seconds from onset. The end is excluded.
    overall : ndarray, shape (class, class)
        The mean of `by_time` in that window.
    p_values : ndarray, shape (time,), or None
        For any difference between the classes at that time, corrected for all times.
    overall_test : Tested
        The same for the window as a whole; `overall_p` is its p-value.
    precisions : ndarray, shape (subject, channel, channel), or None
        The inverse covariance used, in 1/V². Folds that span subjects have one. None for a group.
    lists : ndarray of int, shape (class,)
        Classes that the design kept apart, as in runs of their own, have different numbers.
    permutation, statistics, null, confounded
        As in `TimeCourse`.
    """

    AVERAGED = ("by_time", "overall")
    ALIKE = ("times_s", "classes", "window_s")

    classes: tuple[str, ...]
    times_s: Floats
    by_time: Floats
    window_s: tuple[float, float]
    overall: Floats
    overall_test: Tested
    precisions: Floats | None
    lists: Ints

    @property
    def means(self) -> Floats:
        """The mean over the pairs of classes, at each time."""
        return np.nanmean(condensed(self.by_time), axis=1)

    @property
    def overall_p(self) -> float | None:
        test = self.overall_test.permutation
        return test.p_value if test else None

    def pairs(self) -> pd.DataFrame:
        """One row for each pair of classes, with its overall ``distance``."""
        import pandas as pd

        first, second = (np.array(self.classes)[k] for k in np.triu_indices(len(self.classes), 1))
        return pd.DataFrame({"first": first, "second": second, "distance": condensed(self.overall)})

    def to_rsatoolbox(self, *, overall: bool = False) -> Any:
        """An ``rsatoolbox.rdm.RDMs`` with a matrix for each time, or the `overall` one alone."""
        try:
            from rsatoolbox.rdm import RDMs
        except ImportError:
            raise SettingError("This needs rsatoolbox: pip install rsatoolbox") from None
        return RDMs(
            condensed(self.overall[None] if overall else self.by_time).astype(float),
            dissimilarity_measure="crossnobis",
            rdm_descriptors=None if overall else {"time": self.times_s.tolist()},
            pattern_descriptors={"class": list(self.classes)},
        )

    def _columns(self) -> tuple[dict[str, Any], Floats]:
        means = self.means
        return {"time_s": self.times_s, "mean_distance": means}, means

    @classmethod
    def _joined(cls, members: Sequence[Self], rng: np.random.Generator) -> Self:
        lists = np.unique([member.lists for member in members], axis=1, return_inverse=True)[1]
        return replace(
            super()._joined(members, rng),
            overall_test=tested_together([member.overall_test for member in members], rng),
            precisions=None,
            lists=renumber(lists),
        )


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Agreement(Map):
    """Spearman's correlation between a model's distances and the EEG's. `table` has it as rows.

    Attributes
    ----------
    times_s, correlations : ndarray, shape (time,)
    p_values : ndarray, shape (time,), or None
        From relabelling the model's classes, corrected for all times.
    overall, overall_p : float
        The correlation with the overall distances, and its p-value.
    model : ndarray, shape (class, class)
        Its dissimilarities as shares of the largest, in the order of the distances' classes.
    permutation, statistics, null, confounded
        As in `TimeCourse`.
    """

    times_s: Floats
    correlations: Floats
    overall: float
    overall_p: float | None
    model: Floats

    def _columns(self) -> tuple[dict[str, Any], Floats]:
        return {"time_s": self.times_s, "correlation": self.correlations}, self.correlations


Member = TypeVar("Member", TimeCourse, Searchlight, Distances)


def group_map(members: Sequence[Member], *, seed: int = 0) -> Member:
    """The mean of several subjects' maps, tested against their own relabellings.

    Parameters
    ----------
    members : sequence of TimeCourse, of Searchlight or of Distances
        One for each subject. Searchlights are compared at the channels that all have, and time
        courses at the times of the one with the fewest, where the others reach them.
    seed : int, default: 0
        Draws among the relabellings of a subject who has so few that all were listed.

    Returns
    -------
    TimeCourse, Searchlight or Distances
        A significant point has an effect in some subject, which need not be typical. For a group's
        agreement with a model, give its distances to `model_agreement`.
    """
    members = list(members) if isinstance(members, Sequence) else []
    kinds = {(type(each), np.ndim(getattr(each, "rates", 0))) for each in members}
    if len(kinds) != 1 or not isinstance(members[0], TimeCourse | Searchlight | Distances):
        raise SettingError(
            "Give a list of time courses, of generalisations, of searchlights or of distances."
        )
    if len(set(map(id, members))) < len(members):
        raise SettingError("A subject is in the list twice. Give each once.")
    aligned = [member._aligned(members) for member in members]
    return aligned[0]._joined(aligned, np.random.default_rng([seed, GROUP_STREAM]))


def maps_of(result: object) -> dict[str, Map]:
    """The maps that a result or a group has, by their field's name."""
    return {name: found for name in MAPS if (found := getattr(result, name)) is not None}


def condensed(matrices: Floats) -> Floats:
    """The upper triangle of each (class, class) matrix, row after row."""
    return matrices[..., *np.triu_indices(matrices.shape[-1], 1)]
