"""One BLAS thread, for models that alternate small matrix algebra with Numba's kernels.

NumPy, SciPy and Numba each keep a pool of threads that spin while idle, so that each call waits for
the previous library's threads to give up the cores. The number of BLAS threads also moves rounding.
"""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import scipy.linalg  # noqa: F401  (only a library that is already loaded can be limited)
from threadpoolctl import ThreadpoolController

P = ParamSpec("P")
R = TypeVar("R")

_POOLS = ThreadpoolController()


def serial_blas(function: Callable[P, R]) -> Callable[P, R]:
    @wraps(function)
    def limited(*args: P.args, **kwargs: P.kwargs) -> R:
        with _POOLS.limit(limits=1, user_api="blas"):
            return function(*args, **kwargs)

    return limited
