import numpy as np
import pytest

from wassprop.learning.layers import Layers
from wassprop.learning.training import Recipe, train


def test_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    shapes = Layers.random(2, (3, 5, 4, 2), rng)
    layers, gradient = (
        Layers(*(tuple(rng.normal(size=a.shape) for a in part) for part in (shapes.weights, shapes.biases)))
        for _ in range(2)
    )
    inputs, context = rng.normal(size=(2, 12, 3)), rng.normal(size=(2, 4, 5))
    values = layers.forward(inputs, context)
    in_context = layers.backward(values, np.cos(values[-1]), gradient).reshape(2, 3, 4, 5).sum(axis=1)

    arrays, slopes = (*layers.weights, *layers.biases, context), (*gradient.weights, *gradient.biases, in_context)
    for array, slope in zip(arrays, slopes, strict=True):
        for at in np.ndindex(array.shape):
            array[at] += 1e-7
            rise = np.sin(layers.forward(inputs, context)[-1]).sum() - np.sin(values[-1]).sum()
            array[at] -= 1e-7
            assert slope[at] == pytest.approx(rise / 1e-7, abs=1e-3)


def test_descent_finds_the_least_squares_solution_of_each_network():
    rng = np.random.default_rng(1)
    x, targets = rng.normal(size=(1, 50, 3)).astype("f4"), rng.normal(size=(2, 1, 50, 1)).astype("f4")

    def differentiate(networks, _, gradients):
        for layers, wanted, gradient in zip(networks, targets, gradients, strict=True):
            values = layers.forward(x)
            layers.backward(values, values[-1] - wanted, gradient)

    start = [Layers.random(1, (3, 1), rng) for _ in targets]
    found = train(start, differentiate, np.ones(50), Recipe((), steps=300, batch=50, decay=0), rng)
    for layers, wanted in zip(found, targets, strict=True):
        exact = np.linalg.lstsq(np.column_stack([x[0], np.ones(50)]), wanted[0])[0]
        np.testing.assert_allclose(np.vstack([layers.weights[0][0], layers.biases[0][0]]), exact, atol=1e-3)
