"""Both sides of a benchmark do the same work, so on a small market their scores agree."""

from types import SimpleNamespace

import pytest

from benchmarks import (
    glm,
    importance,
    linear,
    networks,
    panel,
    process,
    selection,
    tree_sizes,
    trees,
)
from benchmarks.measure import Data, Window
from support import CONTEXT, arguments_for, problem


@pytest.fixture
def data(files):
    data = Data("simulated", tuple(arguments_for(files)), memory=1e9)
    process.build_panel(data)
    return data


@pytest.mark.system
@pytest.mark.parametrize(
    ("case", "tolerance"),
    [
        (panel, 1e-9),
        (linear, 0.01),
        (glm, 0.01),
        (importance, 0.001),
        (trees, 0.1),
        (selection, 0.01),
        (tree_sizes, 0.3),
    ],
)
def test_the_peers_reach_the_same_score(case, tolerance, data):
    ours, *peers = ([*side(data)] for side in case.SIDES)
    scores = {result.work: result.score for result in ours}
    for peer in peers:
        assert peer
        for result in peer:
            assert result.seconds > 0 and result.work in scores
            # Forests draw at random, and LightGBM's quantised gradients are approximate.
            if not result.work.startswith(("RF", "Bagging")) and "quantised" not in result.side:
                assert result.score == pytest.approx(scores[result.work], abs=tolerance)


def test_both_sides_train_networks_that_score_alike(monkeypatch):
    data = SimpleNamespace(windows=lambda copies: [Window(*problem(stocks=400), CONTEXT)])
    monkeypatch.setattr(networks, "MODELS", {"nn2": networks.MODELS["nn2"]})
    monkeypatch.setattr(networks, "EPOCHS", 8)
    ours, theirs = (next(side(data)) for side in networks.SIDES)
    assert ours.work == theirs.work and ours.score > 10
    assert ours.score == pytest.approx(theirs.score, abs=1.5)


def test_a_peer_gets_the_largest_window_that_it_can_hold(data):
    def rows(memory):
        return Data(data.name, data.overrides, memory).windows(copies=1)[0].rows

    first, last = data.first_window().rows, rows(1e9)
    size = 8 * data.first_window().training.design.n_features
    assert rows(last * size) == last > first == rows(last * size - 1)
    assert first / 2 - 70 < rows(first * size / 2) <= first / 2
