"""The models by key. Each is imported on first use, since some libraries load slowly."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

from gkx.models import settings


@dataclass(frozen=True)
class Model:
    """Where a model's `train` function lives (see `contract`), and how results name it."""

    name: str
    module: str
    function: str
    settings: type[settings.Checked]
    complexity: str | None = None  # the measure's name, for the models in Figure 3
    uses_gpu: bool = False

    def label(self, loss: str) -> str:
        return f"{self.name}+H" if loss == "huber" else self.name

    def train(self, *arguments: Any) -> Any:
        return getattr(import_module(self.module), self.function)(*arguments)


MODELS = {
    "mean": Model("Mean", "gkx.models.ols", "train_mean", settings.SquaredLoss),
    "ols": Model("OLS", "gkx.models.ols", "train", settings.EitherLoss),
    "ols3": Model("OLS-3", "gkx.models.ols", "train_few", settings.FewCharacteristics),
    "ols7": Model("OLS-7", "gkx.models.ols", "train_few", settings.FewCharacteristics),
    "ols15": Model("OLS-15", "gkx.models.ols", "train_few", settings.FewCharacteristics),
    "pls": Model("PLS", "gkx.models.components", "train_pls", settings.Components, "Components"),
    "pcr": Model("PCR", "gkx.models.components", "train_pcr", settings.Components, "Components"),
    "enet": Model("ENet", "gkx.models.enet", "train", settings.ElasticNet, "Non-zero features"),
    "glm": Model("GLM", "gkx.models.glm", "train", settings.Splines, "Non-zero features"),
    "rf": Model("RF", "gkx.models.forest", "train", settings.Forest, "Mean depth", True),
    "gbrt": Model(
        "GBRT", "gkx.models.boosting", "train", settings.Boosting, "Characteristics used", True
    ),
    **{
        f"nn{n}": Model(f"NN{n}", "gkx.models.network", "train", settings.Network, uses_gpu=True)
        for n in range(1, 6)
    },
}
# The paper's 13 models in its order, and those among them that learn more than a regression.
LEARNED = ("pls", "pcr", "enet", "glm", "rf", "gbrt", "nn1", "nn2", "nn3", "nn4", "nn5")
PUBLISHED = ("ols", "ols3", *LEARNED)
