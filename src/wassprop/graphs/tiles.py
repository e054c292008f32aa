"""A block of the full graph that is too large to hold, computed tile by tile whenever it is applied."""

import numpy as np
from scipy import sparse

from wassprop.arrays import FloatArray, IntArray
from wassprop.graphs.affinity import Similarity
from wassprop.graphs.search import Search
from wassprop.threads import in_parallel, slices

KEPT_BYTES = 1_700_000_000
"""Tiles of a symmetric block, which a solver applies many times, are kept up to this size."""

_SIDE = 384  # a tile and its temporaries fit in the cache


def weights_between(similarity: Similarity, rows: IntArray, columns: IntArray) -> FloatArray:
    """The dense weights between two lists of groups, each without repeats; zero between a group and itself."""
    weights = similarity.against(similarity.index.distinct[rows], similarity.scales[rows], columns)
    _, row, column = np.intersect1d(rows, columns, assume_unique=True, return_indices=True)
    weights[row, column] = 0.0
    return weights


class Tiles:
    """The weights between two lists of groups, as an operator. Every weight is used: nothing is truncated.

    Giving the same array for both lists makes a symmetric block, which takes half the work.
    """

    def __init__(self, similarity: Similarity, rows: IntArray, columns: IntArray) -> None:
        self.similarity = similarity
        self.rows = rows
        self.columns = columns
        self.shape = len(rows), len(columns)
        self._kept: dict[tuple[int, int], FloatArray] = {}

    @property
    def T(self) -> "Tiles":
        return Tiles(self.similarity, self.columns, self.rows)

    def pooled(self, places: IntArray, basis: sparse.csr_array) -> FloatArray:
        """Of a symmetric block: `basis.T @ W @ basis` for its part `W` on `places`, where `basis` has few columns."""
        rows = self.rows[places]
        total = np.zeros((basis.shape[1], basis.shape[1]))
        for band in slices(len(rows), 8 * _SIDE):
            total += basis[band].T @ (Tiles(self.similarity, rows[band], rows) @ basis)
        return total

    def nearest(self) -> sparse.csr_array:
        """Of a symmetric block: only the weights from each row to its nearest others."""
        points, scales = self.similarity.index.distinct[self.rows], self.similarity.scales[self.rows]
        distances, others = Search(points).nearest(points, min(self.similarity.neighbors + 1, len(points)))
        rows, columns = np.repeat(np.arange(len(points)), others.shape[1] - 1), others[:, 1:].ravel()
        weights = self.similarity.affinity.weights(distances[:, 1:].ravel() ** 2, scales[rows], scales[columns])
        return sparse.csr_array((weights, (rows, columns)), shape=self.shape)

    def __matmul__(self, values: FloatArray | sparse.csr_array) -> FloatArray:
        product = np.zeros((len(self.rows), *values.shape[1:]))
        bands = slices(len(self.rows), _SIDE)
        if self.rows is self.columns:
            self._add_symmetric(product, values, bands)
            return product

        def add_band(band: slice) -> None:
            for part in slices(len(self.columns), _SIDE):
                product[band] += self._tile(band, part) @ values[part]

        in_parallel(add_band, bands)
        return product

    def _add_symmetric(self, product: FloatArray, values: FloatArray, bands: list[slice]) -> None:
        """Use each tile below the diagonal twice. Tiles whose band numbers have one sum never write the same rows."""
        kept_bands = int((2 * KEPT_BYTES / 8) ** 0.5) // _SIDE

        def add_tile(pair: tuple[int, int]) -> None:
            band, part = bands[pair[0]], bands[pair[1]]
            tile = self._kept[pair] if pair in self._kept else self._tile(band, part)
            if pair[0] < kept_bands:
                self._kept[pair] = tile
            product[band] += tile @ values[part]
            if band != part:
                product[part] += tile.T @ values[band]

        for total in range(len(bands)):
            pairs = [(row, (total - row) % len(bands)) for row in range(len(bands))]
            in_parallel(add_tile, [(row, column) for row, column in pairs if row >= column])

    def _tile(self, band: slice, part: slice) -> FloatArray:
        return weights_between(self.similarity, self.rows[band], self.columns[part])
