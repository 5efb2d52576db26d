import numpy as np

from brainrec.decoders.whitening.goodall import Goodall

MIXING = np.array([[3.0, 0.5, 0.0], [2.0, 1.0, 0.2], [-1.0, 0.3, 0.5]])


def blocks(mixing, count, seed=0):
    return mixing @ np.random.default_rng(seed).normal(size=(count, mixing.shape[1], 100))


def trained(network, inputs):
    for block in inputs:
        network = network.after(block)
    return network


def test_a_step_is_equation_5():
    block = blocks(MIXING, 1)[0]
    start = MIXING + 0.1
    products = np.mean([np.outer(x, np.linalg.solve(start, x)) for x in block.T], axis=0)
    after = Goodall(start, seen=9).after(block)
    np.testing.assert_allclose(after.mixing, start + (products - start) / (2 * 10))


def test_it_converges_to_the_batch_whitening():
    inputs = blocks(MIXING, 1500)
    network = trained(Goodall(np.eye(3)), inputs)
    samples = np.hstack(inputs)
    batch = samples @ samples.T / samples.shape[1]
    np.testing.assert_allclose(network.mixing @ network.mixing.T, batch, atol=0.02)
    np.testing.assert_allclose(np.cov(network.whiten(samples)), np.eye(3), atol=0.02)


def test_only_a_finite_memory_follows_a_change():
    inputs = np.concatenate([blocks(MIXING, 300), blocks(MIXING[::-1], 100, seed=1)])
    errors = [
        np.abs(np.cov(network.whiten(np.hstack(inputs[300:]))) - np.eye(3)).max()
        for network in (trained(Goodall(np.eye(3), memory=m), inputs) for m in (10, np.inf))
    ]
    assert errors[0] < 0.15 < 1 < errors[1]


def test_an_artefact_at_most_doubles_a_gain():
    network = Goodall(np.eye(3), seen=10).after(1e4 * blocks(MIXING, 1)[0])
    assert np.linalg.norm(network.mixing, 2) <= 2


def test_a_floor_keeps_a_silent_input_from_infinite_gain():
    inputs = blocks(np.diag([1.0, 0.0]), 300)
    network = trained(Goodall(np.eye(2), memory=2, floor=1e-4), inputs)
    np.testing.assert_allclose(network.mixing[1, 1], 0.01, rtol=0.01)
