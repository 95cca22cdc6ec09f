"""A fit from its stored record."""

import numpy as np

from gkx.errors import GkxError
from gkx.models import MODELS
from gkx.models.contract import Fit, restore
from gkx.models.scaled import MacroScale, ScaledFit
from gkx.training.checkpoints import Record


def as_trained(key: str, record: Record) -> Fit:
    """It takes the macro predictors as it was given them in training."""
    fit = restore(record[0]["kind"], record[1])
    if fit.pickled and key in MODELS:
        raise GkxError(f"The fit of {key} holds a pickle, so gkx did not write it. Delete it.")
    return fit


def for_use(key: str, record: Record) -> Fit:
    """It takes them as the panel holds them."""
    fit, scale = as_trained(key, record), record[0].get("macro_scale")
    return ScaledFit(fit.dummies, fit, MacroScale(*np.array(scale))) if scale else fit
