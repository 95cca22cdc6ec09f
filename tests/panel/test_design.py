from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support import dense, problem


@pytest.fixture(params=["plain", "weighted", "masked"])
def sample(request):
    sample = problem(weighted=request.param == "weighted")[1]
    if request.param == "masked":
        return sample.altered(mask=np.arange(12).reshape(3, 4) % 5 > 0, use_dummies=False)
    return sample


def test_products_equal_the_dense_ones(sample):
    design, z = sample.design, dense(sample.design)
    coefficients = np.random.default_rng(0).normal(size=(3, design.n_features))
    assert_array_equal(design.dense(), z)
    assert_allclose(design.product(coefficients), z @ coefficients.T, atol=1e-12)
    assert_allclose(design.transposed_product(sample.target), z.T @ sample.target, atol=1e-12)


def test_moments_equal_the_dense_ones(sample):
    z = dense(sample.design)
    augmented = np.column_stack([z, np.ones(len(z)), sample.target])
    assert_allclose(sample.gram, augmented.T * sample.share @ augmented, atol=1e-13)
    assert_array_equal(sample.varying, np.ptp(z, axis=0) > 0)

    coefficients, intercepts = np.random.default_rng(0).normal(size=(2, z.shape[1])), np.r_[0.1, -2]
    residuals = sample.target[:, None] - z @ coefficients.T - intercepts
    assert_allclose(
        sample.moments.squared_error(sample.design, coefficients, intercepts),
        np.average(residuals**2, axis=0, weights=sample.weight),
    )


@pytest.mark.parametrize("size", [7, 100, 10_000])
def test_subsets_and_blocks_keep_their_rows(sample, size):
    z = dense(sample.design)
    rows = np.r_[3:40:2, 500:650, len(z) - 1]  # leaves most months empty
    for design, expected in ((sample.design, z), (sample.design.take(rows), z[rows])):
        found = np.full_like(expected, np.nan)
        for part, block in design.blocks(size):
            assert block.n_rows <= size
            found[part] = block.dense()
        assert_array_equal(found, expected)


def test_a_design_without_dummies_works():
    design = replace(problem()[0].design, dummies=np.empty(0, dtype=np.int16))
    assert_allclose(design.product(np.ones((1, 12)))[:, 0], dense(design).sum(axis=1), atol=1e-12)
