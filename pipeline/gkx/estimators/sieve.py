"""The sieve on a plain table, which the network trainer sees as one month."""

from typing import Any, Self, get_args

import numpy as np
import polars as pl
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state

from gkx.estimators.base import Tuning, require_count, require_option
from gkx.models import MODELS, settings
from gkx.models.contract import Context
from gkx.panel.design import Design
from gkx.panel.sample import Sample

# The target is scaled to a return's spread, for which the trainer's rates and penalties are meant.
SPREAD = 0.1


class Sieve(Tuning):
    """One hidden layer whose width is tuned, on standardised features. The parameters are the
    settings of the model `sieve`.

    Validation rows stop the training and choose the width. Without `X_val` and `y_val`, they are a
    random `validation_fraction` of the rows.

    Attributes
    ----------
    width_ : the width chosen
    """

    def __init__(
        self,
        activation: settings.Activation = "logistic",
        *,
        width: Any = (2, 4, 8, 16, 32),
        seeds: int = 3,
        epochs: int = 100,
        patience: int = 10,
        batch_size: int = 1000,
        learning_rate: Any = 0.01,
        l1: Any = 1e-6,
        validation_fraction: float = 0.2,
        random_state: Any = 0,
    ) -> None:
        self.activation, self.width, self.seeds = activation, width, seeds
        self.epochs, self.patience, self.batch_size = epochs, patience, batch_size
        self.learning_rate, self.l1 = learning_rate, l1
        self.validation_fraction, self.random_state = validation_fraction, random_state

    def fit(self, X: Any, y: Any, *, X_val: Any = None, y_val: Any = None) -> Self:
        require_option("activation", self.activation, get_args(settings.Activation))
        given = self.get_params()
        del given["validation_fraction"], given["random_state"]
        grids = ("width", "learning_rate", "l1")
        given |= {name: tuple(np.ravel(given[name]).tolist()) for name in grids}
        for name in ("width", "seeds", "epochs", "patience", "batch_size"):
            for value in np.ravel(given[name]):
                require_count(name, value or 0)
        chosen = settings.Sieve(loss="squared", batch_months=1, output_scale=1, **given)
        X, y = self._rows(X, y)
        seed = int(check_random_state(self.random_state).randint(2**31))
        held_out = self._held_out(X_val, y_val, X_val is not None or y_val is not None)
        if held_out is None:
            share = self.validation_fraction
            X, X_val, y, y_val = train_test_split(X, y, test_size=share, random_state=seed)
            held_out = X_val, y_val
        self._scaler = StandardScaler().fit(X)
        self._level, self._unit = y.mean(), (y.std() or 1.0) / SPREAD
        samples = [
            Sample(self._design(x), (target - self._level) / self._unit)
            for x, target in ((X, y), held_out)
        ]
        tuned = MODELS["sieve"].train(chosen, *samples, Context(tuple(self._names()), (seed,)))
        self._network, self.width_ = tuned.fit, tuned.details["width"]
        self._chosen = self.width_
        errors = pl.col("validation_error") * self._unit**2
        self.curve_ = pl.DataFrame(tuned.curves).with_columns(errors)
        return self

    def predict(self, X: Any) -> np.ndarray:
        design = self._design(self._new(X))
        return self._level + self._unit * self._network.predict(design)

    def _design(self, X: np.ndarray) -> Design:
        scaled = np.ascontiguousarray(self._scaler.transform(X), dtype=np.float32)
        return Design.of(scaled[None], np.ones((1, 1)))
