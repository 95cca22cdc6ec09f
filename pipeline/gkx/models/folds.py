"""Cross-validation within a training sample. Rows of a month share its shocks, and neighbouring
months their characteristics, so a fold is a block of consecutive months."""

from collections.abc import Iterator

import numpy as np

from gkx.panel.design import Design


def blocks(design: Design, folds: int, horizon: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The months to fit and the months to score in each fold, as booleans. Months whose targets
    overlap the block's are in neither."""
    months, present = np.arange(len(design.sizes)), design.sizes > 0
    if present.sum() < folds:
        raise ValueError(f"{folds} folds need more than {present.sum()} training months")
    for block in np.array_split(months[present], folds):
        fitted = present & ((months <= block[0] - horizon) | (months >= block[-1] + horizon))
        if not fitted.any():
            raise ValueError(
                f"at a horizon of {horizon} months, one of {folds} folds leaves none of the "
                f"{present.sum()} training months to fit. Use criterion=validation"
            )
        yield fitted, np.isin(months, block)
