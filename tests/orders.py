"""Orders of presentation, and trials that have nothing but an order."""

import numpy as np

import brainrec as br


def labelled(labels, **facts):
    volts = np.random.default_rng(0).normal(size=(len(labels), 1, 10))
    return br.Trials(volts, labels, channels=["Cz"], rate_hz=10, start_s=0, **facts)


def rounds(rng, classes, repeats):
    return np.concatenate([rng.permutation(classes) for _ in range(repeats)])


def shuffled(rng, classes, repeats):
    return rng.permutation(np.repeat(np.arange(classes), repeats))


def lose(rng, sequence, share):
    return sequence[rng.random(len(sequence)) >= share]
