"""Small random studies and hand-made splits, for testing the engine apart from the simulator."""

import numpy as np

from brainrec import Trials
from brainrec.splits.split import Fold, Relabelling, Split

CHANNELS = ("C3", "C4", "T6")


def random_study(
    seed=0,
    *,
    classes=5,
    tests_per_class=2,
    averaged=3,
    rate_hz=100,
    epoch_s=(-0.2, 1.0),
    signal=0.3,
    folds=1,
):
    """Trials of wandering noise plus a wave per class, and a split of them."""
    rng = np.random.default_rng(seed)
    shape = (len(CHANNELS), round((epoch_s[1] - epoch_s[0]) * rate_hz))
    groups = np.arange(folds * (1 + tests_per_class) * classes * averaged)
    groups = groups.reshape(folds, -1, averaged)
    labels = np.arange(groups.size) // averaged % classes
    steps = (
        rng.normal(size=(len(labels), *shape)) + signal * rng.normal(size=(classes, *shape))[labels]
    )
    names = tuple(f"class {k:03}" for k in range(classes))
    words = {
        name: np.column_stack([np.sort(rng.uniform(0, 0.5, count)), rng.uniform(0.06, 0.2, count)])
        for name, count in zip(names, rng.integers(1, 5, classes), strict=True)
    }
    trials = Trials(
        1e-6 * (steps + 0.3 * steps.cumsum(axis=-1)),
        np.array(names)[labels],
        channels=CHANNELS,
        rate_hz=rate_hz,
        start_s=epoch_s[0],
        words=words,
    )
    split = Split(
        kind="within_subject",
        classes=names,
        folds=tuple(Fold(tuple(fold[:classes]), tuple(fold[classes:])) for fold in groups),
        test_labels=np.tile(np.arange(classes), folds * tests_per_class),
        relabelling=Relabelling(strata=np.arange(folds).repeat(classes * tests_per_class)),
    )
    return trials, split
