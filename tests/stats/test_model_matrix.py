"""The coded matrix against the same matrix written out."""

import numpy as np
import pytest

from evenhand.assess.adjusting.terms import _places
from evenhand.stats.model_matrix import Lookup, ModelMatrix


@pytest.mark.parametrize("levels", [(1, 1), (15, 15), (16, 16), (255, 255), (256, 256), (2, 300)])
def test_products_are_those_of_the_dense_matrix(levels):
    rng = np.random.default_rng(0)
    lookups = [Lookup(np.append(rng.integers(n, size=8999), n - 1), rng.normal(size=(n, 4))) for n in levels]
    matrix = ModelMatrix(lookups, rng.normal(size=(2, 9000)))
    dense, weights, middle = matrix.dense(), rng.random(9000), rng.normal(size=(10, 10))
    assert matrix.gram(weights) == pytest.approx((dense.T * weights) @ dense)
    assert matrix.totals(weights) == pytest.approx(weights @ dense)
    np.testing.assert_allclose(matrix.quadratic(middle), np.einsum("ij,jk,ik->i", dense, middle, dense), atol=1e-9)


@pytest.mark.parametrize("edges", [0, 1, 2, 3, 127, 128, 200])
def test_numbers_fall_in_the_bins_that_numpy_finds(edges):
    starts = np.append(np.arange(edges, dtype=float), np.nan)
    values = np.append(np.random.default_rng(0).integers(-4, 420, 20_000) / 2, [np.nan, np.inf, -np.inf])
    np.testing.assert_array_equal(_places(starts, values), np.searchsorted(starts, values, side="right"))
