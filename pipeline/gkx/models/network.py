"""Training network ensembles: squared loss + L1 on the weights, Adam and early stopping.

Every seed of every grid point is a member of one stack. Members share batches and nothing else:
each has its own rate, penalty and stopping time.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product
from math import ceil, prod

import numpy as np
import torch
from torch import Tensor

from gkx.models.batches import Batch, Rows
from gkx.models.contract import Context, Tuned
from gkx.models.network_stack import NetworkFit, Shape, one_torch_thread
from gkx.models.settings import Activation, Descent, Network, Sieve
from gkx.panel.design import Design
from gkx.panel.sample import Sample

BETAS, EPSILON = (0.9, 0.999), 1e-8
# A member has collapsed if its validation forecasts spread less than this within months.
COLLAPSED = 1e-5
# A small sample gets smaller batches. With only a step or two an epoch, training would stop before
# the normalisations' running statistics had settled.
MIN_STEPS = 20
BATCH_STREAM, WEIGHT_STREAM = 0, 1


def train(
    settings: Network,
    training: Sample,
    validation: Sample,
    context: Context,
    dtype: torch.dtype = torch.float32,
) -> Tuned:
    return _tune(settings, settings.widths, "relu", training, validation, context, dtype)


def train_sieve(settings: Sieve, training: Sample, validation: Sample, context: Context) -> Tuned:
    """One hidden layer, whose width is tuned too."""
    widths = sorted(set(settings.width))
    tried = [
        _tune(settings, (width,), settings.activation, training, validation, context)
        for width in widths
    ]
    errors = np.array([tuned.validation_error for tuned in tried])
    best = int(errors.argmin())
    details = {"width": widths[best], **tried[best].details}
    curves = {"width": np.array(widths), "validation_error": errors}
    return replace(tried[best], complexity=widths[best], details=details, curves=curves)


@one_torch_thread()
def _tune(
    settings: Descent,
    widths: tuple[int, ...],
    activation: Activation,
    training: Sample,
    validation: Sample,
    context: Context,
    dtype: torch.dtype = torch.float32,
) -> Tuned:
    shape = Shape(widths, training.varying, context.device, dtype, activation)
    grid = list(product(sorted(set(settings.learning_rate)), sorted(set(settings.l1))))
    seeds = [
        shape.initial(context.generator(WEIGHT_STREAM, s), settings.output_scale)
        for s in range(settings.seeds)
    ]
    members = [(*start, *point) for point in grid for start in seeds]
    stack = _Stack(shape, *(shape.tensor(np.array(part)) for part in zip(*members, strict=True)))
    seen, held_out = _Data(training, shape), _Data(validation, shape)
    if context.chosen:
        parameters, statistics, epochs = _train_again(stack, settings, seen, context)
    else:
        parameters, statistics, epochs = _stop_early(stack, settings, seen, held_out, context)

    errors = _errors(shape, parameters, statistics, held_out, ensemble=settings.seeds)
    best = int(np.argmin(np.nan_to_num(errors, nan=np.inf)))
    chosen = slice(best * settings.seeds, (best + 1) * settings.seeds)
    if not epochs[chosen].all():
        raise FloatingPointError("training diverged; lower the learning_rate")
    fit = NetworkFit(
        training.design.dummies,
        np.array(widths),
        training.varying,
        parameters[chosen].cpu().numpy(),
        statistics[chosen].cpu().numpy(),
        activation,
    )
    forecasts = fit.predict_members(validation.design)
    spread = np.mean([forecasts[r].std(axis=0) for r, c in validation.design.months() if len(c)], 0)
    details = {
        "learning_rate": grid[best][0],
        "l1": grid[best][1],
        "epochs": float(epochs[chosen].mean()),
        "collapsed_seeds": int((spread < COLLAPSED).sum()),
        "device": context.device,
    }
    size = sum(shape.sizes) - int((~training.varying).sum()) * widths[0]
    return Tuned(fit, float(errors[best]), size, details)


def draw_epoch(
    design: Design, settings: Descent, generator: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of months, and of equally many positions within each. Every row is equally likely.

    Months are dealt from shuffled decks, which hold each in proportion to its size. All rows of a
    month share its shocks, and these cancel within a few batches, as they would not if months
    were drawn independently.
    """
    size = max(2, min(settings.batch_size, design.n_rows // MIN_STEPS))
    count, sizes = min(settings.batch_months, size), design.sizes
    shape = count, size // count
    steps = ceil(design.n_rows / prod(shape))
    shifts = generator.integers(design.n_rows, size=(ceil(steps * count / len(sizes)), 1))
    evenly = (np.arange(len(sizes)) * design.n_rows + shifts) // len(sizes)
    decks = generator.permuted(np.searchsorted(design.offsets, evenly, "right") - 1, axis=1)
    for months in decks.ravel()[: steps * count].reshape(steps, count):
        yield months, generator.integers(sizes[months, None], size=shape)


class _Data:
    """A sample on the device that trains."""

    def __init__(self, sample: Sample, shape: Shape) -> None:
        self.rows = Rows(sample.design, shape.device, shape.dtype)
        self.target = torch.tensor(sample.target, device=shape.device)
        self.share = torch.tensor(sample.share, device=shape.device)


class _Stack:
    """The members still in training, with Adam's state. PyTorch's Adam has no rate per row."""

    def __init__(
        self, shape: Shape, parameters: Tensor, statistics: Tensor, rate: Tensor, l1: Tensor
    ) -> None:
        self.shape, self.steps = shape, 0
        self.parameters, self.statistics = parameters, statistics
        self.rate, self.l1 = rate[:, None], l1[:, None]
        self.first, self.second = torch.zeros_like(parameters), torch.zeros_like(parameters)

    def epoch(self, data: _Data, draws: Iterable[tuple[np.ndarray, np.ndarray]]) -> None:
        """The draws go to the device together, and nothing is read back from it."""
        months, positions = (data.rows.indices(np.stack(p)) for p in zip(*draws, strict=True))
        weight = data.share * (len(data.share) / positions[0].numel())
        target, weight = data.target.to(self.shape.dtype), weight.to(self.shape.dtype)
        for drawn in zip(months, positions, strict=True):
            batch = data.rows.batch(*drawn)
            labels = target[batch.rows], weight[batch.rows]
            self.steps += 1
            for group in self.shape.groups(len(self.parameters), batch):
                self._descend(group, self._gradient(group, batch, *labels))

    def _gradient(self, group: slice, batch: Batch, target: Tensor, weight: Tensor) -> Tensor:
        parameters = self.parameters[group].detach().requires_grad_()
        forecasts = self.shape.forward(parameters, self.statistics[group], batch, training=True)
        by_forecast = (forecasts.detach() - target).mul_(2 * weight)
        gradient = torch.autograd.grad(forecasts, parameters, by_forecast)[0].mul_(self.shape.free)
        weights = slice(sum(self.shape.weight_sizes))
        gradient[:, weights].addcmul_(self.l1[group], self.parameters[group, weights].sign())
        return gradient

    def _descend(self, group: slice, gradient: Tensor) -> None:
        first = self.first[group].lerp_(gradient, 1 - BETAS[0])
        second = self.second[group].lerp_(gradient.square_(), 1 - BETAS[1])
        root = (1 - BETAS[1] ** self.steps) ** 0.5
        spread = torch.sqrt(second, out=gradient).add_(EPSILON * root)
        direction = torch.div(first, spread, out=gradient)
        length = root / (1 - BETAS[0] ** self.steps)
        self.parameters[group].addcmul_(direction, self.rate[group], value=-length)

    def keep(self, members: np.ndarray) -> None:
        for name in ("parameters", "statistics", "rate", "l1", "first", "second"):
            setattr(self, name, getattr(self, name)[members])


def _stop_early(
    stack: _Stack, settings: Descent, training: _Data, validation: _Data, context: Context
) -> tuple[Tensor, Tensor, np.ndarray]:
    """A copy of each member's best state on the validation sample, and the epoch that gave it."""
    parameters, statistics = stack.parameters.clone(), stack.statistics.clone()
    running = np.arange(len(parameters))
    least, best_epoch = np.full(len(running), np.inf), np.zeros_like(running)
    generator = context.generator(BATCH_STREAM)
    for epoch in range(1, settings.epochs + 1):
        stack.epoch(training, draw_epoch(training.rows.design, settings, generator))
        errors = _errors(stack.shape, stack.parameters, stack.statistics, validation)
        gained = np.flatnonzero(errors < least[running])
        improved = running[gained]
        least[improved], best_epoch[improved] = errors[gained], epoch
        parameters[improved] = stack.parameters[gained]
        statistics[improved] = stack.statistics[gained]
        patient = np.flatnonzero(epoch - best_epoch[running] < settings.patience)
        if not patient.size:
            break
        running = running[patient]
        stack.keep(patient)
    return parameters, statistics, best_epoch


def _train_again(
    stack: _Stack, settings: Descent, training: _Data, context: Context
) -> tuple[Tensor, Tensor, np.ndarray]:
    """As `_stop_early`, for the mean number of epochs at which the seeds were best in tuning."""
    epochs, generator = round(context.chosen["epochs"]), context.generator(BATCH_STREAM)
    for _ in range(epochs):
        stack.epoch(training, draw_epoch(training.rows.design, settings, generator))
    return stack.parameters, stack.statistics, np.full(len(stack.parameters), epochs)


def _errors(
    shape: Shape, parameters: Tensor, statistics: Tensor, data: _Data, ensemble: int = 1
) -> np.ndarray:
    """The mean squared error of the mean of each run of `ensemble` members."""
    total = data.target.new_zeros(len(parameters) // ensemble)
    for rows, forecasts in shape.forecasts(parameters, statistics, data.rows):
        if ensemble > 1:
            forecasts = forecasts.unflatten(0, (-1, ensemble)).mean(dim=1)
        total += forecasts.double().sub_(data.target[rows]).square_() @ data.share[rows]
    return total.cpu().numpy()
