"""The stacked, factored networks against ordinary dense PyTorch ones."""

import copy
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn

from gkx.models import activations, network, network_stack
from gkx.models.batches import Rows
from gkx.models.network_stack import Shape
from support import CONTEXT, dense, model_settings, problem, train

SMALL = {"seeds": 2, "epochs": 3, "batch_size": 200, "batch_months": 10}


class Activation(nn.Module):
    """As textbooks write them."""

    def __init__(self, name):
        super().__init__()
        self.name = name

    def forward(self, z):
        squashed = (1 + torch.cos(z + 3 * np.pi / 2)) / 2 * (abs(z) <= np.pi / 2) + (z > np.pi / 2)
        return {
            "logistic": 1 / (1 + torch.exp(-z)),
            "tanh": (torch.exp(z) - torch.exp(-z)) / (torch.exp(z) + torch.exp(-z)),
            "gaussian_cdf": (1 + torch.erf(z / 2**0.5)) / 2,
            "cosine": squashed,
        }[self.name]


def ordinary(widths, vector, activation="relu"):
    """A dense network, and its parameters in the order of the stored vector."""
    layers = []
    for inputs, outputs in pairwise((15, *widths)):
        layers += [
            nn.Linear(inputs, outputs),
            nn.ReLU() if activation == "relu" else Activation(activation),
            nn.BatchNorm1d(outputs),
        ]
    net = nn.Sequential(*layers, nn.Linear(widths[-1], 1)).double()
    linears, norms = net[::3], net[2::3]
    parts = [getattr(m, n) for group in (linears, norms) for n in ("weight", "bias") for m in group]
    values = torch.tensor(vector).split([part.numel() for part in parts])
    for part, value in zip(parts, values, strict=True):
        part.data = value.view(part.t().shape).t().contiguous()
    return net, parts


# Single precision runs the CPU's kernels, and double precision the operations that a GPU runs.
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-10), (torch.float32, 2e-4)])
@pytest.mark.parametrize(
    ("widths", "activation"),
    [
        *((widths, "relu") for widths in [(32,), (32, 16, 8), (32, 16, 8, 4, 2), (47, 3)]),
        *(((5,), name) for name in ("logistic", "tanh", "gaussian_cdf", "cosine")),
    ],
)
def test_outputs_and_gradients(widths, activation, dtype, tolerance):
    def assert_close(found, expected):
        assert_allclose(
            found.detach(), expected.detach(), atol=tolerance * expected.abs().max().item(), rtol=0
        )

    design, generator = problem()[1].design, np.random.default_rng(0)
    shape = Shape(widths, np.ones(15, dtype=bool), "cpu", dtype, activation)
    vectors = generator.normal(0, 0.5, (3, sum(shape.sizes)))
    parameters = shape.tensor(vectors).requires_grad_()
    statistics = shape.tensor(np.tile(shape.initial(generator)[1], (3, 1)))
    months, positions = next(network.draw_epoch(design, model_settings("nn1", **SMALL), generator))
    rows = (design.offsets[months, None] + positions).ravel()
    source = Rows(design, "cpu", dtype)
    batch = source.batch(source.indices(months), source.indices(positions))
    outputs = shape.forward(parameters, statistics, batch, training=True).clone()
    outputs.square().mean(dim=1).sum().backward()
    evaluated = torch.cat([part for _, part in shape.forecasts(parameters, statistics, source)], 1)

    z = torch.tensor(dense(design))
    for member, vector in enumerate(vectors):
        net, parts = ordinary(widths, vector, activation)
        expected = net(z[rows])[:, 0]
        expected.square().mean().backward()
        assert_close(outputs[member], expected)
        gradient = torch.cat([part.grad.t().flatten() for part in parts])
        assert_close(parameters.grad[member], gradient)
        assert_close(evaluated[member], net.eval()(z)[:, 0])


def train_alone(settings, samples, seed, rate, l1):
    """One dense network with PyTorch's Adam on the same batches: its forecasts and best epoch."""
    training, validation = samples
    z, new = (torch.tensor(dense(sample.design)) for sample in samples)
    shape = Shape(settings.widths, training.varying, "cpu", torch.float64)
    start, _ = shape.initial(CONTEXT.generator(network.WEIGHT_STREAM, seed))
    net, _ = ordinary(settings.widths, start)
    for part in net[-1].parameters():
        part.data *= settings.output_scale
    optimiser = torch.optim.Adam(net.parameters(), rate)
    y, weight = (
        torch.tensor(training.target),
        torch.tensor(training.weight / training.weight.mean()),
    )
    stream = CONTEXT.generator(network.BATCH_STREAM)
    best = (np.inf, 0, None)
    for epoch in range(1, settings.epochs + 1):
        for months, positions in network.draw_epoch(training.design, settings, stream):
            rows = (training.design.offsets[months, None] + positions).ravel()
            optimiser.zero_grad()
            loss = (weight[rows] * (net.train()(z[rows])[:, 0] - y[rows]) ** 2).mean()
            (loss + l1 * sum(layer.weight.abs().sum() for layer in net[::3])).backward()
            optimiser.step()
        error = validation.squared_error(net.eval()(new)[:, 0].detach().numpy())
        if error < best[0]:
            best = (error, epoch, copy.deepcopy(net))
        elif epoch - best[1] == settings.patience:
            break
    return best[2](new)[:, 0].detach().numpy(), best[1]


def test_the_stack_trains_like_separate_networks_with_their_own_early_stops():
    samples = problem(weighted=True)
    grid = {"learning_rate": [0.01, 0.03], "l1": [1e-4, 1e-3], "epochs": 25, "patience": 2}
    settings = model_settings("nn2", output_scale=0.5, **SMALL | grid)
    alone = {
        (rate, l1): [train_alone(settings, samples, seed, rate, l1) for seed in range(2)]
        for rate in settings.learning_rate
        for l1 in settings.l1
    }
    assert len({epoch for members in alone.values() for _, epoch in members}) > 2
    forecasts = {
        point: np.column_stack([f for f, _ in members]) for point, members in alone.items()
    }
    errors = {point: samples[1].squared_error(f.mean(axis=1)) for point, f in forecasts.items()}
    best = min(errors, key=errors.get)

    tuned = network.train(settings, *samples, CONTEXT, torch.float64)
    assert (tuned.details["learning_rate"], tuned.details["l1"]) == best
    assert tuned.validation_error == pytest.approx(errors[best], rel=1e-6)
    assert_allclose(tuned.fit.predict_members(samples[1].design), forecasts[best], atol=1e-6)
    assert not np.allclose(*forecasts[best].T, atol=1e-3)


def test_the_kernels_train_like_pytorch_in_groups_of_any_size(monkeypatch):
    samples = problem(weighted=True)
    settings = model_settings("nn3", **SMALL | {"learning_rate": [0.001], "l1": [1e-5, 1e-3]})

    def forecasts(dtype):
        return network.train(settings, *samples, CONTEXT, dtype).fit.predict_members(
            samples[1].design
        )

    together = forecasts(torch.float32)
    assert_allclose(together, forecasts(torch.float64), atol=0.01 * together.std())
    monkeypatch.setattr(network_stack, "CPU_ACTIVATIONS", 1)
    assert_allclose(forecasts(torch.float32), together, atol=0.001 * together.std())


def test_an_epoch_reads_nothing_back_from_the_device():
    """PyTorch's meta device holds no values, so reading one, or mixing in a CPU array, raises."""
    training, settings = problem()[0], model_settings("nn3", **SMALL)
    shape = Shape(settings.widths, training.varying, "meta", torch.float32)
    generator = np.random.default_rng(0)
    stack = network._Stack(
        shape,
        *(shape.tensor(np.array([part] * 2)) for part in (*shape.initial(generator), 0.01, 1e-4)),
    )
    data = network._Data(training, shape)
    stack.epoch(data, list(network.draw_epoch(training.design, settings, generator))[:2])
    forecasts = [part for _, part in shape.forecasts(stack.parameters, stack.statistics, data.rows)]
    assert stack.steps == 2 and torch.cat(forecasts, 1).shape == (2, training.design.n_rows)


def test_an_epoch_draws_every_row_once_on_average():
    design, generator = problem(months=5, stocks=40)[0].design, np.random.default_rng(0)
    settings = model_settings("nn1", batch_months=3)
    epochs = [list(network.draw_epoch(design, settings, generator)) for _ in range(1000)]
    assert len(epochs[0]) >= 20
    rows = [design.offsets[months, None] + places for epoch in epochs for months, places in epoch]
    assert_allclose(np.bincount(np.ravel(rows)), 1000, rtol=0.2)


def test_an_epoch_deals_the_months_evenly():
    design, generator = problem(months=50)[0].design, np.random.default_rng(0)
    design = design.take(np.arange(design.offsets[1], design.n_rows))
    batches = network.draw_epoch(design, model_settings("nn1", batch_months=10), generator)
    dealt = np.concatenate([months for months, _ in batches])
    for deck in dealt[:200].reshape(4, 50):
        assert (abs(np.bincount(deck, minlength=50) - 50 * design.sizes / design.n_rows) < 1).all()
    assert 0 not in dealt and not np.array_equal(dealt[:50], dealt[50:100])


def test_collapsed_seeds_are_counted():
    training, validation = problem()
    settings = model_settings("nn1", **SMALL)
    blind = training.altered(mask=np.zeros((3, 4), dtype=bool), use_dummies=False)
    assert network.train(settings, blind, validation, CONTEXT).details["collapsed_seeds"] == 2
    assert network.train(settings, training, validation, CONTEXT).details["collapsed_seeds"] == 0


@pytest.mark.gpu
def test_training_on_a_gpu_matches_the_cpu():
    samples, settings = problem(), model_settings("nn3", **SMALL)
    cpu, gpu = (
        network.train(settings, *samples, replace(CONTEXT, device=device), torch.float64).fit
        for device in ("cpu", "cuda")
    )
    assert_allclose(gpu.predict(samples[1].design), cpu.predict(samples[1].design), atol=1e-6)


def test_the_sieve_keeps_the_best_of_its_widths():
    samples, grid = problem(), SMALL | {"learning_rate": [0.01], "l1": [1e-4]}
    alone = {width: train("nn1", samples, widths=[width], **grid) for width in (1, 3, 8)}
    errors = [tuned.validation_error for tuned in alone.values()]
    sieve = train("sieve", samples, width=[8, 1, 3], activation="relu", **grid)
    assert_allclose(sieve.curves["validation_error"], errors)
    assert sieve.complexity == sieve.details["width"] == list(alone)[np.argmin(errors)]
    forecasts = (tuned.fit.predict(samples[1].design) for tuned in (sieve, alone[sieve.complexity]))
    assert_allclose(*forecasts)


@pytest.mark.parametrize("name", activations.SMOOTH)
def test_the_kernels_activations_hold_far_into_the_tails(name):
    z = torch.linspace(-40, 40, 8001).double().requires_grad_()
    expected = Activation(name)(z)
    expected.sum().backward()
    values, slopes = np.append(z.detach(), np.nan).astype(np.float32), np.empty(8002, np.float32)
    activations.activate(activations.series(name), values, slopes)
    assert_allclose(values, [*expected.tolist(), np.nan], atol=1e-6)
    assert_allclose(slopes[:-1], z.grad, atol=2e-5)
