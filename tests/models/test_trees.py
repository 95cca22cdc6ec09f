from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from gkx.models import MODELS
from gkx.models.bins import Binned, find_edges
from gkx.models.tree_data import TreeData
from gkx.models.trees import LEAF, TreeFit
from support import CONTEXT, dense, model_settings, problem


def train(key, samples, context=CONTEXT, **settings):
    return MODELS[key].train(model_settings(key, **settings), *samples, context)


def bins_of(samples):
    edges, features = find_edges(samples[0].design), np.arange(samples[0].design.n_features)
    return [np.vstack(list(Binned.of(s.design, edges).dense(features))) for s in samples]


def test_bins_follow_the_quantised_products_and_keep_zero_apart():
    samples = problem()
    design, bins = samples[0].design, bins_of(samples)[0].astype(int)
    ranks = design.ranks.astype(float)
    z = dense(replace(design, ranks=np.sign(ranks) * (np.ceil(abs(ranks) * 127) - 0.5) / 127))
    for feature in range(12):
        assert (np.diff(bins[np.argsort(z[:, feature]), feature]) >= 0).all()
    assert_array_equal(np.sign(bins[:, :12] - 127), np.sign(z[:, :12]))
    assert len(np.unique(bins[:, 0])) == len(np.unique(z[:, 0])) > 240
    assert len(np.unique(bins[:, 4])) > 200
    assert_array_equal(bins[:, 12:], z[:, 12:])


@pytest.mark.parametrize("seed", range(3))
def test_a_bootstrapped_tree_equals_scikit_learns_at_every_depth(seed):
    samples = problem(seed)
    x, y = bins_of(samples)[0], samples[0].target
    counts = np.random.default_rng(seed).poisson(1.0, len(y)).astype(float)
    data = TreeData(*samples, "cpu")
    data.grower.start(depth=4, features=15, seed=0)
    tree = data.grower.grow(y, counts)
    for depth in range(1, 5):
        reference = DecisionTreeRegressor(max_depth=depth).fit(x, y, sample_weight=counts)
        fit = TreeFit.of(samples[0].design, data.edges, [tree.cut(depth)], 0.0)
        drawn = counts > 0
        assert_allclose(fit.predict(samples[0].design)[drawn], reference.predict(x)[drawn])


def test_a_flag_is_split_midway_between_its_ranks():
    samples = problem()
    flag = bins_of(samples)[0][:, 3].astype(int)
    samples[0] = samples[0].altered(mask=np.arange(12).reshape(3, 4) < 4)
    data = TreeData(*samples, "cpu")
    data.grower.start(depth=1, features=15, seed=0)
    tree = data.grower.grow(1.0 * (flag > 127), data.weight)
    middle = (flag[flag < 127].max() + flag[flag > 127].min()) / 2
    assert tree.feature[0] == 3 and abs(tree.threshold[0] + 0.5 - middle) <= 0.5


@pytest.mark.parametrize("weighted", [False, True])
def test_squared_boosting_equals_scikit_learns(weighted):
    training = problem(weighted=weighted)[0]
    x = bins_of([training])[0]
    reference = GradientBoostingRegressor(n_estimators=20, max_depth=2, init="zero")
    reference.fit(x, training.target, sample_weight=training.weight)
    settings = {"loss": "squared", "trees": 20, "depth": [2], "learning_rate": [0.1]}
    tuned = train("gbrt", [training, training], **settings)
    assert_allclose(tuned.fit.predict(training.design), reference.predict(x), atol=1e-12)
    used = {f % 4 for (tree,) in reference.estimators_ for f in tree.tree_.feature if 0 <= f < 12}
    assert tuned.complexity == len(used)


def test_huber_boosting_fits_clipped_residuals_and_tunes_the_number_of_trees():
    samples = problem()
    (x, new), y = bins_of(samples), samples[0].target
    limit = np.quantile(abs(y - y.mean()), 0.9)
    fitted, forecasts = np.full(len(y), y.mean()), [np.full(len(new), y.mean())]
    for _ in range(60):
        stump = DecisionTreeRegressor(max_depth=1).fit(x, np.clip(y - fitted, -limit, limit))
        fitted += 0.7 * stump.predict(x)
        forecasts.append(forecasts[-1] + 0.7 * stump.predict(new))
    best = np.argmin([np.mean((samples[1].target - forecast) ** 2) for forecast in forecasts])
    settings = {"trees": 60, "depth": [1], "learning_rate": [0.7], "start": "mean"}
    tuned = train("gbrt", samples, huber_quantile=0.9, **settings)
    assert tuned.details["trees"] == best < 60
    assert_allclose(tuned.fit.predict(samples[1].design), forecasts[best], atol=1e-12)


def test_a_forest_scores_like_scikit_learns():
    samples = problem(stocks=200)
    x, new = bins_of(samples)
    reference = RandomForestRegressor(200, max_depth=4, max_features=5, random_state=0)
    expected = reference.fit(x, samples[0].target).predict(new)
    tuned = train("rf", samples, trees=200, depth=[4], features=[5])
    forecast = tuned.fit.predict(samples[1].design)
    assert np.std(forecast - expected) < 0.2 * np.std(expected)
    assert tuned.validation_error == pytest.approx(samples[1].squared_error(expected), rel=0.005)
    assert tuned.validation_error == pytest.approx(samples[1].squared_error(forecast))


def test_a_forest_draws_rows_per_tree_and_features_per_split():
    samples = problem()
    fit = train("rf", samples, trees=150, depth=[2], features=[1]).fit
    assert len(set(fit.feature[fit.roots])) == 15
    assert np.mean(fit.feature[fit.roots] != fit.feature[fit.left[fit.roots]]) > 0.7
    # A root holds the mean of its bootstrap sample.
    error = samples[0].target.std() / np.sqrt(len(samples[0].target))
    assert np.std(150 * fit.value[fit.roots]) == pytest.approx(error, rel=0.2)


def test_the_forest_grid_picks_its_best_point():
    samples = problem()
    errors = {
        (depth, features): train("rf", samples, trees=10, depth=[depth], features=[features])
        for depth in (1, 5)
        for features in (2, 9)
    }
    tuned = train("rf", samples, trees=10, depth=[1, 5], features=[2, 9])
    depth, features = min(errors, key=lambda point: errors[point].validation_error)
    assert (tuned.details["depth"], tuned.details["features"]) == (depth, features)
    assert tuned.validation_error == errors[depth, features].validation_error


def test_with_no_varying_feature_a_tree_is_a_leaf():
    training, validation = problem()
    training = training.altered(mask=np.zeros((3, 4), dtype=bool), use_dummies=False)
    assert (train("rf", [training, validation], trees=2).fit.threshold == LEAF).all()


@pytest.mark.gpu
def test_boosting_on_a_gpu_matches_the_cpu():
    samples = problem()
    cpu, gpu = (
        train("gbrt", samples, replace(CONTEXT, device=d), trees=20) for d in ("cpu", "cuda")
    )
    assert gpu.validation_error == pytest.approx(cpu.validation_error, rel=1e-3)
