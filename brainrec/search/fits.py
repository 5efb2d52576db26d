"""The waves behind one recipe's predictions, for people to look at."""

from dataclasses import dataclass

import numpy as np

from brainrec.arrays import Floats, Ints
from brainrec.method.spectral import BandPass
from brainrec.method.superposition import strongest_sines
from brainrec.search.grid import WHITENED
from brainrec.search.predict import Search


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit:
    """A test sample and its own prototype as they were compared, at the times in the window.

    The waves are in volts or, if `unit` says so, the first whitened component in SDs of its noise.
    """

    label: str
    recognised: bool
    mean_square: float
    unit: str
    seconds: Floats
    prototype: Floats
    test: Floats
    sines_hz: Floats | None


@dataclass(frozen=True, eq=False)
class Fits:
    """The best and worst fit among the test samples recognised, or among all if none was."""

    best: Fit
    worst: Fit


def best_and_worst_fit(search: Search, index: int, predicted: Ints) -> Fits:
    """For the recipe at this position in the search, which made these predictions."""
    split, rate_hz = search.split, search.axis.rate_hz
    grid, within = search.locate(index)
    recipe, windows = search.grids[grid].recipe(within), search.windows[grid]
    window = within % len(windows.scales)
    samples = [windows.samples(window, row) for row in range(windows.scales.shape[1])]
    hits = predicted == split.test_labels
    fits: list[Fit] = []
    first = 0
    for fold, tests in enumerate(len(fold.tests) for fold in split.folds):
        if recipe.sensor != WHITENED:
            waves = search.waves.of_sensor(fold, recipe.sensor, recipe.max_sd)[:, None]
        if recipe.low_hz is not None and recipe.width_hz is not None:
            band = BandPass(recipe.low_hz, recipe.width_hz, recipe.order)
            whitened = recipe.sensor == WHITENED
            waves = search.waves.whitened(fold, band) if whitened else band.apply(waves, rate_hz)
        for test in np.flatnonzero(hits[first : first + tests] == hits.any()):
            label = split.test_labels[first + test]
            compared = samples[label % len(samples)]
            sample, prototype = waves[test][:, compared], waves[tests + label][:, compared]
            sines_hz = None
            if recipe.sines:
                prototype[0], sines_hz = strongest_sines(prototype[0], recipe.sines, rate_hz)
            fit = Fit(
                label=split.classes[label],
                recognised=bool(hits[first + test]),
                mean_square=float(np.square(sample - prototype).sum() / sample.size),
                unit="SD" if recipe.sensor == WHITENED else "V",
                seconds=search.axis.start_s + compared / rate_hz,
                prototype=prototype[0],
                test=sample[0],
                sines_hz=sines_hz,
            )
            fits.append(fit)
        first += tests
    fits.sort(key=lambda fit: fit.mean_square)
    return Fits(fits[0], fits[-1])
