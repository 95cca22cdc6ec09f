"""Seconds per network and epoch in float32, the validation pass included.

On the CPU, both sides train the ten seeds of one grid point, and on a GPU NN3's whole grid. The
score is the best ensemble's.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise, product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.measure import Clock, Data, Result, Window, columns_of, settings
from gkx.models import MODELS
from gkx.models.network import MIN_STEPS

COPIES, EPOCHS = 0.8, 2
POINT = {"learning_rate": [0.01], "l1": [1e-4]}


# The work's name, the model, the device and the settings.
Runs = Callable[[], Iterator[tuple[str, str, str, dict[str, Any]]]]


def _runs() -> Iterator[tuple[str, str, str, dict[str, Any]]]:
    for key in (key for key in MODELS if key.startswith("nn")):
        yield f"{MODELS[key].name}, a network's epoch", key, "cpu", POINT | {"epochs": EPOCHS}
    if torch.cuda.is_available():
        yield "NN3's grid on a GPU, a network's epoch", "nn3", "cuda", {"epochs": EPOCHS}


def _result(
    work: str, side: str, seconds: float, grid: Any, members: Any, window: Window
) -> Result:
    """`members` holds each seed's validation forecasts."""
    alone = np.quantile([window.score(forecast) for forecast in members], [0, 0.5, 1])
    remark = "seeds alone: least {:.2f}, median {:.2f}, most {:.2f}".format(*alone)
    each = seconds / (grid.epochs * grid.seeds * len(grid.learning_rate) * len(grid.l1))
    return Result(work, side, each, window.score(np.mean(members, axis=0)), window.rows, remark)


def gkx(data: Data, runs: Runs = _runs) -> Iterator[Result]:
    (window,) = data.windows(COPIES)
    for work, key, device, changes in runs():
        placed = replace(window, context=replace(window.context, device=device))
        tuned, seconds = placed.train(key, **changes)
        members = tuned.fit.predict_members(window.validation.design).T
        yield _result(work, "gkx", seconds, settings(key, **changes), members, window)


def dense_network(
    features: int, widths: tuple[int, ...], activation: str = "relu"
) -> nn.Sequential:
    made = {"relu": nn.ReLU(inplace=True), "logistic": nn.Sigmoid(), "tanh": nn.Tanh()}[activation]
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise((features, *widths)):
        layers += [nn.Linear(inputs, outputs), made, nn.BatchNorm1d(outputs)]
    return nn.Sequential(*layers, nn.Linear(widths[-1], 1))


@torch.no_grad()
def predict(net: nn.Module, x: Tensor) -> np.ndarray:
    net.eval()
    return torch.cat([net(block) for block in x.split(10_000)])[:, 0].cpu().numpy()


def pytorch(data: Data, runs: Runs = _runs) -> Iterator[Result]:
    (window,) = data.windows(COPIES)
    arrays = [columns_of(sample.design) for sample in (window.training, window.validation)]
    arrays.append(window.training.target.astype(np.float32))
    torch.optim.Adam([torch.zeros(1)], fused=True).step()  # the first use imports much
    for work, key, device, changes in runs():
        tensors, grid = (
            [torch.as_tensor(a, device=device) for a in arrays],
            settings(key, **changes),
        )
        clock = Clock()
        with clock.running():
            ensembles = [
                [_train(window, tensors, grid, rate, l1, seed) for seed in range(grid.seeds)]
                for rate, l1 in product(grid.learning_rate, grid.l1)
            ]
        best = max(ensembles, key=lambda members: window.score(np.mean(members, axis=0)))
        yield _result(work, "PyTorch", clock.seconds, grid, best, window)


def _train(
    window: Window, tensors: list[Tensor], grid: Any, rate: float, l1: float, seed: int
) -> np.ndarray:
    """The validation forecasts of the best epoch."""
    torch.manual_seed(seed)
    (x, new, y), forecasts = tensors, []
    shape = (grid.width, grid.activation) if hasattr(grid, "width") else (grid.widths,)
    net = dense_network(x.shape[1], *shape).to(x.device)
    optimiser = torch.optim.Adam(net.parameters(), rate, fused=True)
    buffer = x.new_empty(min(grid.batch_size, len(x) // MIN_STEPS), x.shape[1])
    for _ in range(grid.epochs):
        net.train()
        order = torch.randperm(len(x), device=x.device)
        for rows in order[: len(x) - len(x) % len(buffer)].view(-1, len(buffer)):
            optimiser.zero_grad()
            forecast = net(torch.index_select(x, 0, rows, out=buffer))[:, 0]
            penalty = sum(layer.weight.abs().sum() for layer in net[::3])
            (nn.functional.mse_loss(forecast, y[rows]) + l1 * penalty).backward()
            optimiser.step()
        forecasts.append(predict(net, new))
    return max(forecasts, key=window.score)


SIDES = gkx, pytorch
