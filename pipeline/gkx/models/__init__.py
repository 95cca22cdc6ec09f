"""The models by key. Each is imported on first use, since some libraries load slowly."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

from gkx.models import settings
from gkx.models.own_settings import Named


@dataclass(frozen=True)
class Model:
    """Where a model's `train` function lives (see `contract`), and how results name it."""

    name: str
    source: str  # its module in this package
    function: str
    settings: type[settings.Checked]
    complexity: str | None = None  # the measure's name, for the models in Figure 3
    uses_gpu: bool = False

    @property
    def module(self) -> str:
        return f"{__name__}.{self.source}"

    def label(self, loss: str | None) -> str:
        return f"{self.name}+H" if loss == "huber" else self.name

    def train(self, *arguments: Any) -> Any:
        return getattr(import_module(self.module), self.function)(*arguments)


_NON_ZERO = "Non-zero features"
_LASSO = Model("Lasso", "enet", "train_lasso", settings.Penalised, _NON_ZERO)
_RIDGE = Model("Ridge", "ols", "train_ridge", settings.Penalised, "Degrees of freedom")

MODELS = {
    "mean": Model("Mean", "ols", "train_mean", settings.SquaredLoss),
    "ols": Model("OLS", "ols", "train", settings.EitherLoss),
    "ols3": Model("OLS-3", "ols", "train_few", settings.FewCharacteristics),
    "ols7": Model("OLS-7", "ols", "train_few", settings.FewCharacteristics),
    "ols15": Model("OLS-15", "ols", "train_few", settings.FewCharacteristics),
    "pls": Model("PLS", "components", "train_pls", settings.Components, "Components"),
    "pcr": Model("PCR", "components", "train_pcr", settings.Components, "Components"),
    "enet": Model("ENet", "enet", "train", settings.ElasticNet, _NON_ZERO),
    "glm": Model("GLM", "glm", "train", settings.Splines, _NON_ZERO),
    "rf": Model("RF", "forest", "train", settings.Forest, "Mean depth", True),
    "gbrt": Model("GBRT", "boosting", "train", settings.Boosting, "Characteristics used", True),
    **{
        f"nn{n}": Model(f"NN{n}", "network", "train", settings.Network, uses_gpu=True)
        for n in range(1, 6)
    },
    "lasso": _LASSO,
    "lasso_huber": _LASSO,
    "ridge": _RIDGE,
    "ridge_huber": _RIDGE,
    "best_subset": Model("Best subset", "sized", "train_best", settings.BestSubset, _NON_ZERO),
    "forward": Model("Forward", "sized", "train_forward", settings.Subsets, _NON_ZERO),
    "backward": Model("Backward", "sized", "train_backward", settings.Subsets, _NON_ZERO),
    "stepwise": Model("Stepwise", "sized", "train_stepwise", settings.Subsets, _NON_ZERO),
    "l2boost": Model("L2Boost", "sized", "train_boosting", settings.LinearBoosting, _NON_ZERO),
    "tree": Model("Tree", "pruned_tree", "train", settings.PrunedTree, "Leaves", True),
    "bagging": Model("Bagging", "forest", "train", settings.Bagging, "Mean depth", True),
    "sieve": Model("Sieve", "network", "train_sieve", settings.Sieve, "Hidden units", True),
}


def name_of(key: str) -> str:
    return MODELS[key].name if key in MODELS else key.upper()


def model_of(key: str, chosen: settings.Checked) -> Model:
    """One of the `MODELS`, or the user's own."""
    if isinstance(chosen, Named):
        return Model(chosen.name or name_of(key), "own", "train", type(chosen))
    return MODELS[key]


# The paper's 13 models in its order, and those among them that learn more than a regression.
LEARNED = ("pls", "pcr", "enet", "glm", "rf", "gbrt", "nn1", "nn2", "nn3", "nn4", "nn5")
PUBLISHED = ("ols", "ols3", *LEARNED)
# Those that learn, and are not in the paper's empirical study.
FURTHER = tuple(MODELS)[tuple(MODELS).index("lasso") :]
