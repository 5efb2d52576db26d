"""A finer search around the best recipes. It follows the labels, so it tests nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np

from brainrec.analyses.analysis import searches_of
from brainrec.analyses.analyze import check_same_split
from brainrec.analyses.engine import correct_counts, locate, recipe_at
from brainrec.analyses.result import Result, check_result
from brainrec.analyses.result_parts import Best, Refinement, Round
from brainrec.arrays import Floats
from brainrec.data.trials import Trials
from brainrec.decoders import as_decoders
from brainrec.decoders.decoder import Decoder, Search
from brainrec.decoders.grid import AXES, Grid
from brainrec.errors import SettingError
from brainrec.splits.split import Split

AROUND, FACTOR, ROUNDS = 5, 2, 2
LIMITS = {"around": (1, 1000), "factor": (2, 10), "rounds": (1, 20)}
DIGITS = 6
NOTE = (
    "Exploratory: the finer grids were placed by looking at the labels, so the refined rate is more"
    " optimistic still. The p-value and the held-out rate remain those of the coarse grid."
)


def refine(
    trials: Trials,
    split: Split,
    result: Result,
    *,
    around: int = AROUND,
    factor: int = FACTOR,
    rounds: int = ROUNDS,
    jobs: int | None = None,
) -> Refinement:
    """Search finer grids around the best recipes of a result.

    Parameters
    ----------
    trials, split, jobs
        As they were given to `analyze`.
    result : Result
        What it found.
    around : int, default: 5
        How many of the best recipes get a finer grid.
    factor : int, default: 2
        How many times as fine its steps are. An axis with one value stays fixed.
    rounds : int, default: 2
        Each further round does the same to the one before.

    Returns
    -------
    Refinement
        Its ``best`` is exploratory, and its ``p_value`` is the coarse grid's.
    """
    for (name, (least, most)), value in zip(LIMITS.items(), (around, factor, rounds), strict=True):
        if not (isinstance(value, Integral) and least <= value <= most):
            raise SettingError(f"{name} is {value!r}. Give a whole number from {least} to {most}.")
    check_result(result)
    result = result.searched
    check_same_split(split, result)
    if split.chain:
        raise SettingError("refine needs a split that holds trials out, such as within_subject.")
    searches, counts = searches_of(trials, split, result.decoders), result.counts
    best, done = result.best, []
    for _ in range(rounds):
        leaders = np.argsort(-counts, kind="stable")[:around].tolist()
        finer: list[Decoder] = []
        for decoder in (_finer(*locate(searches, index), factor) for index in leaders):
            if decoder not in finer:
                finer.append(decoder)
        searches = searches_of(trials, split, finer)
        counts = correct_counts(searches, jobs)
        index, correct = int(counts.argmax()), int(counts.max())
        done.append(Round(len(counts), correct))
        if correct > best.correct:
            tied = {recipe_at(searches, k) for k in np.flatnonzero(counts == correct).tolist()}
            best = Best(
                **vars(recipe_at(searches, index)),
                correct=correct,
                rate=correct / result.tests,
                tied=len(tied),
                index=index,
            )
    return Refinement(
        best=best,
        coarse=result.best,
        p_value=result.permutation.p_value if result.permutation else None,
        recipes=sum(each.recipes for each in done),
        rounds=tuple(done),
        exploratory=True,
        note=NOTE,
    )


def _finer(search: Search, index: int, factor: int) -> Decoder:
    """Around the recipe at `index`: as far as its neighbours, in steps `factor` times as fine.

    At an edge of the grid it reaches one step beyond, on each axis where the trials allow that.
    """
    coarse, recipe = search.decoder.table, search.decoder.recipe(index)
    if coarse is None:
        return search.decoder.select(index)
    grid = recipe.grid()
    for name in (name for name in AXES if len(getattr(coarse, name)) > 1):
        candidates = _candidates(getattr(coarse, name), getattr(recipe, name), factor)
        fitting = (_if_it_fits(search, grid, name, values) for values in candidates)
        grid = next(filter(None, fitting), grid)
    return as_decoders(grid, search.preparer.trials, search.decoder.rate_hz)[0]


def _candidates(coarse: Sequence[float], centre: float, factor: int) -> Iterator[Floats]:
    """The values to try: with the step beyond an edge, and then without."""
    ordered = np.sort(coarse)
    padded, at = np.pad(ordered, 1, "reflect", reflect_type="odd"), ordered.searchsorted(centre)
    values = np.interp(np.linspace(0, 2, 2 * factor + 1), [0, 1, 2], padded[at : at + 3])
    values = np.where(values == centre, centre, values.round(DIGITS))
    yield values
    yield values[(values >= ordered[0]) & (values <= ordered[-1])]


def _if_it_fits(search: Search, grid: Grid, name: str, values: Floats) -> Grid | None:
    axis, values = search.preparer.axis, values[AXES[name].allows(values)]
    if name == "sines":
        values = np.rint(values)
    if name in ("start_s", "end_s"):
        # Times that fall on one sample are one recipe.
        on_samples = axis.start_s + axis.position(values) / axis.rate_hz
        values = on_samples.round(DIGITS).clip(*axis.epoch_s)
    try:
        finer = replace(grid, **{name: values.tolist()})
        trials = search.preparer.trials
        as_decoders(finer, trials, search.decoder.rate_hz)[0].search(trials, search.split)
    except SettingError:
        return None
    return finer
