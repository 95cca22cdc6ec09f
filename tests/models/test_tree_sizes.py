"""Trees sized by leaves, by their smallest leaf or by pruning, against scikit-learn's on the same
bins. Rows are compared in training, since scikit-learn breaks a tie between splits at random."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.tree import DecisionTreeRegressor

from gkx.models import forest
from gkx.models.bins import cutoff, find_edges
from gkx.models.tree_data import TreeData
from gkx.models.trees import Size, TreeFit
from support import CONTEXT, bins_of, dense, problem, train

engines = pytest.mark.parametrize("engine", ["factored", "xgboost"])


@engines
@pytest.mark.parametrize(
    "size",
    [Size(leaves=2), Size(leaves=7), Size(2, 7), Size(min_leaf=25), Size(None, 20, 10)],
    ids=str,
)
def test_a_tree_of_any_size(size, engine):
    samples = problem()
    x, y, data = bins_of(samples)[0], samples[0].target, TreeData(*samples, engine, "cpu")
    data.grower.start(size, features=15, seed=0)
    tree = data.grower.grow(y, data.weight)
    reference = DecisionTreeRegressor(
        max_depth=size.depth, max_leaf_nodes=size.leaves, min_samples_leaf=size.min_leaf
    ).fit(x, y)
    fit = TreeFit.of(samples[0].design, data.edges, [tree], 0.0)
    assert_allclose(fit.predict(samples[0].design), reference.predict(x))
    assert tree.depth == reference.get_depth()
    assert_array_equal(tree.level, np.sort(tree.level))


def test_no_leaf_of_a_forest_is_too_small_and_it_outgrows_the_depth_grid():
    training = problem(stocks=200)[0]
    data, size = TreeData(training, training, "factored", "cpu"), Size(min_leaf=7)
    counts = np.random.default_rng(0).poisson(1.0, len(data.weight)).astype(float)
    data.grower.start(size, features=3, seed=0)
    tree = data.grower.grow(training.target, counts)
    sizes = np.bincount(tree.leaves_of(data.training), counts)
    assert sizes[sizes > 0].min() == 7 and tree.depth > 12
    grid = {"trees": 3, "features": [3], "depth": None, "min_leaf": [7, 300]}
    # On its own training rows the smaller leaves win, and on other rows the larger.
    assert train("rf", [training, training], **grid).details["min_leaf"] == 7
    assert train("rf", [training, problem()[1]], **grid).details["min_leaf"] == 300


def test_bagging_and_its_out_of_bag_error(monkeypatch):
    samples = problem(weighted=True)
    (x, _), y, weight = bins_of(samples), samples[0].target, samples[0].weight
    generator = CONTEXT.generator(15)
    generator.integers(2**31)
    counts = np.array(
        [np.bincount(generator.integers(len(y), size=len(y), dtype=np.uint32), minlength=len(y))
         for _ in range(6)]
    )  # fmt: skip
    tuned = train("bagging", samples, trees=6, depth=[2])
    each = []
    for root, drawn in zip(tuned.fit.roots, counts, strict=True):
        each.append(6 * replace(tuned.fit, roots=np.array([root])).predict(samples[0].design))
        reference = DecisionTreeRegressor(max_depth=2).fit(x, y, drawn * weight)
        assert_allclose(each[-1][drawn > 0], reference.predict(x)[drawn > 0])

    def literal(rows):
        for count in range(1, 7):
            forecasts = np.ma.array(each[:count], mask=counts[:count] > 0).mean(axis=0)
            yield np.ma.average(((y - forecasts) ** 2)[rows], weights=weight[rows])

    assert_allclose(tuned.curves["out_of_bag_error"], [*literal(slice(None))])
    monkeypatch.setattr(forest, "WATCHED_ROWS", 100)
    sampled = train("bagging", samples, trees=6, depth=[2]).curves["out_of_bag_error"]
    assert_allclose(sampled, [*literal(np.arange(100) * len(y) // 100)])


@pytest.mark.parametrize("weighted", [False, True])
def test_friedmans_huber_boosting(weighted):
    # An odd number of rows has one median.
    training = problem(weighted=weighted)[0].take(np.arange(1301))
    x, y, weight = bins_of([training])[0], training.target, training.weight
    reference = GradientBoostingRegressor(
        loss="huber", alpha=0.9, n_estimators=12, max_depth=None, max_leaf_nodes=4
    ).fit(x, y, weight)
    grid = {"trees": 12, "leaves": [4], "learning_rate": [0.1], "huber_quantile": 0.9}
    tuned = train("gbrt", [training, training], huber_form="friedman", start="median", **grid)
    assert_allclose(tuned.fit.predict(training.design), reference.predict(x), atol=1e-9)
    errors = [np.average((y - f) ** 2, weights=weight) for f in reference.staged_predict(x)]
    for name in ("training_error", "validation_error"):
        assert_allclose(tuned.curves[name], errors)
    gains = sum(t.tree_.compute_feature_importances(False) for t in reference.estimators_[:, 0])
    expected = 0.1**2 * gains[:12].reshape(3, 4).sum(axis=0)
    assert_allclose(tuned.fit.sensitivity(training.design), expected, atol=1e-12)


def pruned(x, y, alpha):
    return DecisionTreeRegressor(max_depth=5, min_samples_leaf=30, ccp_alpha=alpha).fit(x, y)


def test_pruning_passes_through_scikit_learns_subtrees():
    training, other = problem()
    x, y = bins_of([training])[0], training.target
    # Other targets on the same rows, which every tied split routes alike.
    validation = replace(training, target=0.5 * y + np.resize(other.target, len(y)))
    alphas = pruned(x, y, 0).cost_complexity_pruning_path(x, y).ccp_alphas[::-1]
    subtrees = [pruned(x, y, alpha * (1 + 1e-9)) for alpha in alphas]
    errors = [validation.squared_error(tree.predict(x)) for tree in subtrees]
    tuned, best = train("tree", [training, validation], depth=5, min_leaf=30), np.argmin(errors)
    assert_array_equal(tuned.curves["leaves"], [tree.get_n_leaves() for tree in subtrees])
    assert_allclose(tuned.curves["validation_error"], errors)
    assert 0 < best < len(alphas) - 1 and tuned.details["alpha"] == pytest.approx(alphas[best])
    assert_allclose(tuned.fit.predict(training.design), subtrees[best].predict(x))


def test_a_trees_folds_are_blocks_of_months():
    training, validation = (s.altered(mask=np.arange(12).reshape(3, 4) < 2) for s in problem())
    # Coarse ranks, so that no held-out value lies in a gap that the two would part differently.
    training = training.altered(ranks=(3 * training.design.ranks).round() / 3, use_dummies=False)
    x, y = bins_of([training])[0], training.target
    block = np.repeat(np.arange(24) // 8, training.design.sizes)
    steps = pruned(x, y, 0).cost_complexity_pruning_path(x, y).ccp_alphas[::-1]
    errors = []
    for alpha in [1.0, *np.sqrt(steps[:-1] * steps[1:])]:
        fits = [pruned(x[block != b], y[block != b], alpha).predict(x) for b in range(3)]
        errors.append(np.mean((y - np.choose(block, fits)) ** 2))
    tuned = train("tree", [training, validation], depth=5, min_leaf=30, criterion="cv", folds=3)
    assert_allclose(tuned.curves["cv_error"], errors)
    assert tuned.complexity == tuned.curves["leaves"][np.argmin(errors)] > 1
    assert tuned.validation_error == pytest.approx(tuned.fit.squared_error(validation))


@pytest.mark.parametrize("feature", [0, 4, 8])
def test_a_cutoff_parts_the_rows_as_its_threshold_does(feature):
    training = problem()[0]
    z, bins = dense(training.design)[:, feature], bins_of([training])[0][:, feature]
    edges, term = find_edges(training.design), feature // 4
    # A product is binned from its rank's level, which is within half a level of the rank.
    slack = abs(training.design.macro[:, term]).max() * (0.5 / 127 * bool(term) + 1e-7)
    for threshold in range(bins.min(), bins.max()):
        value = cutoff(edges, term, threshold)
        assert z[bins <= threshold].max() - slack <= value <= z[bins > threshold].min() + slack
