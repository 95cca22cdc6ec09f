import hashlib
import os
import sys
from pathlib import Path

import numpy as np
import pytest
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


@pytest.mark.parametrize("module", ["simd", "activations"])
def test_a_change_to_these_operations_renews_the_cached_kernels_that_hold_them(module):
    """Numba looks only at a kernel's own file, so each such file has to quote this one's hash."""
    own = Path(simd.__file__).with_stem(module)
    stamp = f"{module}.py {hashlib.sha256(own.read_text('utf-8').encode()).hexdigest()[:8]}"
    sources = {path.name: path.read_text("utf-8") for path in own.parent.glob("*.py")}
    users = [
        name for name, text in sources.items() if f"models.{module}" in text and "@njit" in text
    ]
    assert users and [name for name in users if stamp not in sources[name]] == [], stamp
