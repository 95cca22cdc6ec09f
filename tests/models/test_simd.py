import os
import sys

import numpy as np
from numba import njit
from numpy.testing import assert_allclose

from gkx.models import simd
from support import ROOT, shell


@njit
def multiply(out, left, right):
    simd.multiply(out, left, right, (np.ones(3),))


def test_products_of_any_shape_equal_numpys_and_stay_inside_their_matrix():
    generator = np.random.default_rng(0)
    for _ in range(300):
        rows, inner, columns = generator.integers(0, [20, 12, 80])
        left = generator.standard_normal((inner + 2, 2 * rows + 4))[:inner, : 2 * rows : 2].T
        right = generator.standard_normal((inner + 2, columns + 2))[:inner, :columns]
        frame = np.full((rows + 2, columns + 2), 7.0)
        multiply(frame[1:-1, 1:-1], left, right)
        assert_allclose(frame, np.pad(left @ right, 1, constant_values=7), atol=1e-12)


def test_they_do_so_on_a_processor_without_wide_vectors():
    test = "test_products_of_any_shape_equal_numpys_and_stay_inside_their_matrix"
    script = f"import test_simd; test_simd.{test}(); print('equal')"
    path = os.pathsep.join([str(ROOT / "tests"), str(ROOT / "tests/models")])
    assert "equal" in shell(sys.executable, "-c", script, PYTHONPATH=path, NUMBA_CPU_NAME="generic")
