"""What can be known of a user's model before anything is fitted."""

import pickle
from collections.abc import Sequence

from gkx import machine
from gkx.config import Config
from gkx.errors import GkxError
from gkx.models.forecaster import Forecaster
from gkx.models.own_settings import Imported, Own
from gkx.panel.store import Panel
from gkx.training import costs, imported
from gkx.training.windows import Window


def check_definitions(config: Config) -> None:
    for key in config.models:
        if isinstance(settings := config.model[key], Imported):
            imported.check(key, settings, config.design.target)
        elif isinstance(settings, Own):
            _check_estimator(key, settings, config)


def check_memory(config: Config, panel: Panel, windows: Sequence[Window]) -> None:
    """The workers at an address check for themselves, and the largest window goes first."""
    executor = config.executor
    for key in config.models:
        settings = config.model[key]
        if (
            isinstance(settings, Own)
            and settings.code.dense
            and (executor.job or not executor.address)
        ):
            from gkx.models.own import too_large  # scikit-learn loads slowly

            memory = executor.job.memory_gb * 2**30 if executor.job else machine.free_memory()
            rows, features = max(
                costs.dense_shape(config, key, panel, window) for window in windows
            )
            if reason := too_large(rows, features, memory):
                raise GkxError(f"{key} will not fit in memory: {reason}.")


def _check_estimator(key: str, settings: Own, config: Config) -> None:
    from sklearn.base import is_classifier
    from sklearn.utils.validation import has_fit_parameter

    try:
        estimator = pickle.loads(settings.code.candidates)[0]
    except Exception as error:  # the user's own module and constructor have run
        raise GkxError(
            f"model.{key}: {settings.estimator} cannot be made ({type(error).__name__}: {error}). "
            "Check its name, parameters and grid. A module must be installed or in this folder."
        ) from error
    if isinstance(estimator, Forecaster):
        return
    methods = ("fit", "predict", "get_params", "set_params", "__sklearn_tags__")
    if not all(hasattr(estimator, name) for name in methods) or is_classifier(estimator):
        raise GkxError(
            f"model.{key}: {settings.estimator} is neither a scikit-learn regressor nor a subclass "
            "of gkx.Forecaster."
        )
    if config.design.weights != "equal" and not has_fit_parameter(estimator, "sample_weight"):
        raise GkxError(
            f"design.weights={config.design.weights} needs a fit that takes sample_weight, and "
            f"that of {settings.estimator} does not. Leave {key} out of models."
        )
