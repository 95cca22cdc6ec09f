from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from gkx.models.tree_data import TreeData
from gkx.models.trees import LEAF, Size, TreeFit
from support import CONTEXT, bins_of, dense, problem, train

engines = pytest.mark.parametrize("engine", ["factored", "xgboost"])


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


def literal_tree(x, y, weight, depth, draw):
    """The (feature, threshold, mean) of each node, breadth first, by trying every split."""

    def error(rows):
        return weight[rows] @ (y[rows] - np.average(y[rows], weights=weight[rows])) ** 2

    waiting, nodes = [(np.flatnonzero(weight), 0)], []
    for rows, level in waiting:
        least, feature, threshold = error(rows), 0, LEAF
        for f in draw() if level < depth and len(rows) > 1 else ():
            for low, high in pairwise(np.unique(x[rows, f]).astype(int)):
                both = error(rows[x[rows, f] <= low]) + error(rows[x[rows, f] > low])
                if both < least - 1e-13:
                    least, feature, threshold = both, f, (low + high - 1) // 2
        nodes.append((feature, threshold, np.average(y[rows], weights=weight[rows])))
        if threshold != LEAF:
            left = x[rows, feature] <= threshold
            waiting += [(rows[left], level + 1), (rows[~left], level + 1)]
    return np.array(nodes).T


@pytest.mark.parametrize("features", [2, 5, 9, 15])
@pytest.mark.parametrize("seed", range(2))
def test_the_factored_grower_chooses_the_splits_of_a_literal_one(seed, features):
    """One macro term is negative, and one changes sign and is sometimes 0. The target rewards
    splits on both, on a flag that 2% of rows have, and on a dummy."""
    generator, (training, validation) = np.random.default_rng(seed), problem(seed, 15, 30)
    ranks = training.design.ranks.copy()
    ranks[:, 3] = np.where(generator.random(len(ranks)) < 0.02, 0.98, -0.02)
    training = training.altered(ranks=ranks)
    z, x = dense(training.design), bins_of([training])[0]
    y = training.target + 0.2 * (z[:, 3] > 0) + 0.1 * (z[:, 10] == 0) + 0.1 * z[:, 13]
    grower = TreeData(training, validation, "factored", "cpu").grower
    grower.start(Size(depth=4), features=features, seed=7)
    counts = generator.poisson(1.0, len(y)).astype(float)
    # The same weights twice, as in boosting, and then others in the same array, as in a forest.
    for n, stream in enumerate(np.random.SeedSequence(7).spawn(3)):
        if n == 2:
            counts *= generator.random(len(y))
        target, draws = y + 0.02 * n * z[:, 6], np.random.default_rng(stream)
        tree = grower.grow(target, counts)
        expected = literal_tree(
            x, target, counts, 4, lambda d=draws: np.sort(d.choice(15, features, replace=False))
        )
        assert_array_equal([tree.feature, tree.threshold], expected[:2])
        assert_allclose(tree.value, expected[2], atol=1e-12)


def test_many_columns_and_empty_months_give_the_trees_of_xgboost():
    generator, training = np.random.default_rng(0), problem(stocks=200)[0]
    ranks = generator.uniform(-1, 1, (len(training.design.ranks), 21)).astype(np.float32)
    training = training.altered(ranks=ranks, mask=generator.random((3, 21)) < 0.8)
    training = training.take(np.r_[training.design.offsets[1] : training.design.offsets[-3]])
    target = np.sin(dense(training.design)).sum(axis=1)
    ours, theirs = (TreeData(training, training, e, "cpu") for e in ("factored", "xgboost"))
    for data in (ours, theirs):
        data.grower.start(Size(depth=4), features=len(data.usable), seed=0)
    ours, theirs = (data.grower.grow(target, data.weight) for data in (ours, theirs))
    assert_array_equal([ours.feature, ours.threshold], [theirs.feature, theirs.threshold])
    assert_allclose(ours.value, theirs.value, atol=1e-12)


@pytest.mark.parametrize("value", [0.0, 0.1])
def test_a_constant_target_is_not_split(value):
    data = TreeData(*problem(weighted=True), "factored", "cpu")
    data.grower.start(Size(depth=3), features=15, seed=0)
    tree = data.grower.grow(np.full(len(data.weight), value), data.weight)
    assert tree.value.tolist() == [pytest.approx(value)]


@engines
@pytest.mark.parametrize("seed", range(3))
def test_a_bootstrapped_tree_equals_scikit_learns_at_every_depth(seed, engine):
    samples = problem(seed)
    x, y = bins_of(samples)[0], samples[0].target
    counts = np.random.default_rng(seed).poisson(1.0, len(y)).astype(float)
    data = TreeData(*samples, engine, "cpu")
    data.grower.start(Size(depth=4), features=15, seed=0)
    tree = data.grower.grow(y, counts)
    for depth in range(1, 5):
        reference = DecisionTreeRegressor(max_depth=depth).fit(x, y, sample_weight=counts)
        fit = TreeFit.of(samples[0].design, data.edges, [tree.cut(depth)], 0.0)
        drawn = counts > 0
        assert_allclose(fit.predict(samples[0].design)[drawn], reference.predict(x)[drawn])
        # Deeper down, splits on different features tie.
        if depth < 3:
            gains = reference.tree_.compute_feature_importances(normalize=False)
            assert_allclose(fit.sensitivity(samples[0].design), gains[:12].reshape(3, 4).sum(0))


@engines
def test_a_flag_is_split_midway_between_its_ranks(engine):
    samples = problem()
    flag = bins_of(samples)[0][:, 3].astype(int)
    samples[0] = samples[0].altered(mask=np.arange(12).reshape(3, 4) < 4)
    data = TreeData(*samples, engine, "cpu")
    data.grower.start(Size(depth=1), features=15, seed=0)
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
    gains = sum(t.tree_.compute_feature_importances(False) for (t,) in reference.estimators_)
    expected = 0.1**2 * gains[:12].reshape(3, 4).sum(axis=0)
    assert_allclose(tuned.fit.sensitivity(training.design), expected, rtol=1e-6)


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


@engines
def test_a_forest_scores_like_scikit_learns(engine):
    samples = problem(stocks=200)
    x, new = bins_of(samples)
    reference = RandomForestRegressor(200, max_depth=4, max_features=5, random_state=0)
    expected = reference.fit(x, samples[0].target).predict(new)
    tuned = train("rf", samples, trees=200, depth=[4], features=[5], engine=engine)
    assert tuned.details["engine"] == engine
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


@engines
def test_with_no_varying_feature_a_tree_is_a_leaf(engine):
    training, validation = problem()
    training = training.altered(mask=np.zeros((3, 4), dtype=bool), use_dummies=False)
    assert (train("rf", [training, validation], trees=2, engine=engine).fit.threshold == LEAF).all()


def test_both_engines_boost_alike_and_the_cpu_default_is_the_factored_one():
    samples = problem()
    ours, theirs = (train("gbrt", samples, trees=30, engine=e) for e in ("auto", "xgboost"))
    assert ours.details == theirs.details | {"engine": "factored"}
    assert_allclose(*(t.fit.predict(samples[0].design) for t in (ours, theirs)), atol=1e-12)


@pytest.mark.gpu
def test_boosting_on_a_gpu_matches_the_cpu():
    samples = problem()
    cpu, gpu = (
        train("gbrt", samples, replace(CONTEXT, device=d), trees=20) for d in ("cpu", "cuda")
    )
    assert gpu.validation_error == pytest.approx(cpu.validation_error, rel=1e-3)
