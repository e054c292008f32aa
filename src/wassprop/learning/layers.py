"""Dense layers with rectifiers between them: the forward pass, and the gradient by backpropagation."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from wassprop.arrays import FloatArray


@dataclass(frozen=True)
class Layers:
    """Several networks of one shape, side by side."""

    weights: tuple[FloatArray, ...]  # (members, inputs, outputs) for each layer
    biases: tuple[FloatArray, ...]  # (members, 1, outputs)

    @classmethod
    def random(cls, members: int, sizes: Sequence[int], rng: np.random.Generator, *, last: float = 0.1) -> "Layers":
        """A start for training. The last layer is scaled by `last`, so that the outputs begin near zero."""
        weights = [(rng.standard_normal((members, a, b)) / np.sqrt(a or 1)).astype("f4") for a, b in pairwise(sizes)]
        weights[-1] *= last
        return cls(tuple(weights), tuple(np.zeros((members, 1, size), dtype=np.float32) for size in sizes[1:]))

    def __getitem__(self, members: slice) -> "Layers":
        return Layers(tuple(each[members] for each in self.weights), tuple(each[members] for each in self.biases))

    def forward(self, inputs: FloatArray, context: FloatArray | None = None) -> list[FloatArray]:
        """The inputs (members, rows, columns), each hidden layer, and last the outputs.

        A `context` is added to the first layer before its rectifier. If it has fewer rows, they repeat in turn.
        """
        values = [inputs]
        for index, (weights, biases) in enumerate(zip(self.weights, self.biases, strict=True)):
            hidden = values[-1] @ weights
            if context is None or index:
                hidden += biases
            else:
                repeats = hidden.reshape(len(hidden), -1, *context.shape[1:])
                repeats += (context + biases)[:, None]
            # With both bounds, `clip` is three times as fast as `maximum`.
            values.append(hidden.clip(0, np.inf, out=hidden) if index < len(self.weights) - 1 else hidden)
        return values

    def backward(self, values: Sequence[FloatArray], error: FloatArray, gradient: "Layers") -> FloatArray:
        """Fill `gradient`, given the `values` of `forward` and the loss's gradient in the outputs.

        Returns the gradient in the first layer before its rectifier, where a context enters.
        """
        ones = np.ones((1, error.shape[1]), dtype=error.dtype)
        for index in reversed(range(len(self.weights))):
            np.matmul(values[index].mT, error, out=gradient.weights[index])
            np.matmul(ones, error, out=gradient.biases[index])
            if index:
                error = error @ self.weights[index].mT
                error *= values[index] > 0
        return error
