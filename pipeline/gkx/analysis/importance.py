"""Variable importance: the fall in training R² when a predictor is set to 0 and the fit is kept."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from gkx.models.contract import Fit
from gkx.panel.sample import Sample

INDUSTRY = "sic2"


def variables(characteristics: Sequence[str], macro: Sequence[str]) -> dict[str, Sequence[str]]:
    """What each entry of `r2_drops` and `product_drops` refers to."""
    terms = ["", *(f" × {name.removeprefix('macro_')}" for name in macro)]
    return {
        "characteristic": [*characteristics, INDUSTRY],
        "macro": macro,
        "macro_at_mean": macro,
        "product": [name + term for term in terms for name in characteristics],
    }


def r2_drops(fit: Fit, sample: Sample, macro_means: np.ndarray) -> dict[str, np.ndarray]:
    """The fall in R² = 1 − Σe²/Σy², in percentage points, under each of the `alterations`."""
    changes = alterations(sample, macro_means)
    errors = fit.altered_errors(sample, [sample, *chain(*changes.values())])
    drops = 100 * (errors[1:] - errors[0]) / sample.squared_error(0.0)
    ends = np.cumsum([len(samples) for samples in changes.values()])
    return dict(zip(changes, np.split(drops, ends[:-1]), strict=True))


def product_drops(fit: Fit, sample: Sample) -> np.ndarray:
    """The same fall when a single characteristic-macro product is 0, as (K·P,)."""
    # Scored as the alterations are, so that a product that is not used has a fall of exactly 0.
    (usual,) = fit.altered_errors(sample, [sample])
    return 100 * (fit.errors_without_products(sample).ravel() - usual) / sample.squared_error(0.0)


def alterations(sample: Sample, macro_means: np.ndarray) -> dict[str, list[Sample]]:
    """The sample without each predictor in turn, by kind of change.

    characteristic: all of its products go to 0 together; last, all the industry dummies do.
    macro: its products with every characteristic go to 0.
    macro_at_mean: it is held at its entry of the (K,) `macro_means` instead.
    """
    design = sample.design
    terms, characteristics = design.mask.shape

    def at_mean(term: int) -> Sample:
        macro = design.macro.copy()
        macro[:, term] = macro_means[term]
        return sample.altered(macro=macro)

    return {
        "characteristic": [
            *(sample.without(np.s_[:, j]) for j in range(characteristics)),
            sample.altered(use_dummies=False),
        ],
        "macro": [sample.without(np.s_[k, :]) for k in range(1, terms)],
        "macro_at_mean": [at_mean(k) for k in range(1, terms)],
    }
