"""The methods on plain tables."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import BaggingRegressor, RandomForestRegressor
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

from gkx.estimators import (
    ComponentwiseBoosting,
    PrunedTree,
    Sieve,
    SubsetSelection,
    out_of_bag_errors,
)
from gkx.report.figures.style import encoded
from support import REAL_DATA

TEXTBOOK = REAL_DATA / "textbook"


def table(rows=200, seed=0):
    """Raw values of very different levels and spreads, and a constant."""
    z = np.random.default_rng(seed).normal(size=(rows, 6))
    x = pd.DataFrame(z[:, :5] * [1, 1e-4, 1e3, 1, 0] + [0, 0, 0, 1e7, 0.1], columns=list("abcde"))
    return x, 5 + z[:, 1] + 2 * z[:, 3] + 0.5 * z[:, 5]


@pytest.mark.parametrize(
    "estimator",
    [
        *(SubsetSelection(method) for method in ("best", "forward", "backward", "stepwise")),
        SubsetSelection(criterion="bic"),
        ComponentwiseBoosting(steps=200),
        PrunedTree(),
    ],
    ids=repr,
)
def test_scikit_learns_estimator_checks(estimator):
    outcomes = check_estimator(estimator, on_skip=None, on_fail=None)
    assert not [(o["check_name"], o["exception"]) for o in outcomes if o["status"] == "failed"]
    assert sum(o["status"] == "passed" for o in outcomes) > 40


@pytest.mark.parametrize("frame", [pd.DataFrame, lambda x: pl.DataFrame(x.to_dict("list"))])
def test_a_subset_has_the_least_squares_coefficients_of_the_raw_values(frame):
    x, y = table()
    model = SubsetSelection("best", criterion="bic").fit(frame(x), y)
    reference = LinearRegression().fit(x[["b", "d"]], y)
    assert model.selected_ == ["d", "b"] and model.get_support().tolist() == [0, 1, 0, 1, 0]
    assert_allclose(model.coef_[[1, 3]], reference.coef_)
    assert_allclose(model.predict(frame(x)), reference.predict(x[["b", "d"]]), atol=1e-6)
    assert model.curve_.columns == ["size", "bic"] and len(model.curve_) == 5
    assert dict(encoded(model.plot_curve()))["png"]


def test_cross_validation_takes_any_splitter():
    (x, y), groups = table(), np.arange(200) % 4
    x = (x[list("abcd")] - x[list("abcd")].mean()) / x[list("abcd")].std()
    model = SubsetSelection(criterion="cv", cv=GroupKFold(4)).fit(x, y, groups=groups)
    every_row = [(np.arange(150),) * 2]
    for size in (1, 3):
        search = SequentialFeatureSelector(
            LinearRegression(), n_features_to_select=size, cv=every_row
        )
        scores = cross_val_score(
            make_pipeline(search, LinearRegression()),
            x,
            y,
            groups=groups,
            cv=GroupKFold(4),
            scoring="neg_mean_squared_error",
        )
        assert model.curve_[size, "cv_error"] == pytest.approx(-scores.mean())


@pytest.mark.parametrize("kind", [SubsetSelection, ComponentwiseBoosting, PrunedTree])
def test_validation_rows_choose_the_size(kind):
    (x, y), (new, target) = table(), table(seed=1)
    x["d"], new["d"] = x["d"] - 1e7, new["d"] - 1e7  # scikit-learn's trees use float32
    model = kind(criterion="validation").fit(x, y, X_val=new, y_val=target)
    error = np.mean((target - model.predict(new)) ** 2)
    assert model.curve_["validation_error"].min() == pytest.approx(error, rel=1e-6)
    with pytest.raises(ValueError, match="Validation needs both"):
        model.fit(x, y)
    with pytest.raises(ValueError, match="used only with"):
        kind().fit(x, y, X_val=new, y_val=target)


def test_more_features_than_rows():
    generator = np.random.default_rng(0)
    x = generator.normal(size=(60, 300))
    y = 3 * x[:, 7] - 2 * x[:, 250] + 0.1 * generator.normal(size=60)
    model = SubsetSelection().fit(x, y)
    assert model.selected_[:2] == ["x7", "x250"] and model.size_ < 6
    y = y + generator.normal(size=60)
    assert ComponentwiseBoosting().fit(x, y).score(x, y) < 0.99
    for kind in (SubsetSelection, ComponentwiseBoosting):
        with pytest.raises(ValueError, match=r"bic would spend \d+ degrees of freedom on 60 rows"):
            kind(criterion="bic").fit(x, y)
    with pytest.raises(ValueError, match=r"in a fold of the cross-validation, .* on 48 rows"):
        SubsetSelection("backward").fit(x[:, :50], y)
    assert SubsetSelection("backward", size=1).fit(x[:, :50], y).selected_ == ["x7"]
    with pytest.raises(ValueError, match="no unique solution on 60 rows"):
        SubsetSelection("backward").fit(x, y)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (SubsetSelection("lasso"), "method must be one of best, forward"),
        (SubsetSelection(criterion="cp"), "criterion must be one of"),
        (SubsetSelection(size=5), "only 4 features are linearly independent"),
        (SubsetSelection(size=3, max_size=2), "max_size must be a whole number of at least 3"),
        (ComponentwiseBoosting(learning_rate=0), "learning_rate in"),
        (Sieve(width=2.5), "width must be a whole number"),
        (Sieve("heaviside"), "activation must be one of"),
    ],
)
def test_bad_parameters_are_named(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(*table())


@pytest.mark.parametrize("criterion", ["cv", "bic"])
def test_an_exact_fit_takes_no_further_feature(criterion):
    x = np.random.default_rng(0).normal(size=(50, 12))
    assert SubsetSelection(criterion=criterion).fit(x, x[:, 3] - 2 * x[:, 8]).size_ == 2


def test_columns_of_text_are_named():
    x, y = table()
    for frame in (x.assign(f="yes"), pl.DataFrame(x.assign(f="yes").to_dict("list"))):
        with pytest.raises(ValueError, match=r"text in f\. .*get_dummies"):
            SubsetSelection().fit(frame, y)


def test_splits_that_gain_nothing_are_pruned():
    generator = np.random.default_rng(0)
    for _ in range(15):
        x, y = generator.integers(4, size=(120, 3)), generator.integers(2, size=120)
        model = PrunedTree(leaves=50, cv=2).fit(x, y)
        assert model.leaves_ == model.estimator_.get_n_leaves()


def test_a_pruned_tree_equals_a_grid_search():
    generator = np.random.default_rng(0)
    x = generator.normal(size=(200, 1))
    y = np.sign(x[:, 0]) + (x[:, 0] > 1) + generator.normal(size=200)
    whole = DecisionTreeRegressor(min_samples_leaf=10)
    steps = whole.cost_complexity_pruning_path(x, y).ccp_alphas[::-1]
    grid = {"ccp_alpha": [99.0, *np.sqrt(steps[:-1] * steps[1:])]}
    search = GridSearchCV(whole, grid, scoring="neg_mean_squared_error").fit(x, y)
    model = PrunedTree(min_leaf=10).fit(x, y)
    assert_allclose(model.curve_["cv_error"], -search.cv_results_["mean_test_score"])
    assert_allclose(model.predict(x), search.predict(x))
    assert model.alpha_ == pytest.approx(steps[search.best_index_])
    for leaves in (1, 2, 999):
        model = PrunedTree(leaves=leaves, min_leaf=10).fit(x, y)
        assert model.estimator_.get_n_leaves() == min(leaves, whole.fit(x, y).get_n_leaves())
        assert dict(encoded(model.plot_tree(), ["png"]))


@pytest.mark.parametrize("kind", [RandomForestRegressor, BaggingRegressor])
def test_the_out_of_bag_error_ends_at_scikit_learns(kind):
    x, y = table()
    fits = [kind(n_estimators=n, max_features=3, oob_score=True, random_state=0) for n in (35, 50)]
    expected = [np.mean((y - fit.fit(x, y).oob_prediction_) ** 2) for fit in fits]
    assert_allclose(out_of_bag_errors(fits[1], x, y)["out_of_bag_error"][[34, 49]], expected)
    with pytest.raises(ValueError, match="the rows that the ensemble was fitted on"):
        out_of_bag_errors(fits[1], pd.concat([x, x]), np.append(y, y))


def test_a_sieve_learns_a_curve_from_raw_values():
    x = np.random.default_rng(0).uniform(1000, 1006, (600, 1))
    y = 50 + 10 * np.sin(x[:, 0])
    model = Sieve("tanh", width=[1, 8], seeds=1, epochs=25, learning_rate=0.03).fit(x, y)
    assert model.width_ == 8 and model.score(x, y) > 0.95


@pytest.mark.realdata
def test_credit():
    """James, Witten, Hastie and Tibshirani, Table 6.1 and Figure 6.2."""
    credit = pd.get_dummies(pd.read_csv(TEXTBOOK / "Credit.csv", index_col=0), drop_first=True)
    x, y = credit.drop(columns="Balance"), credit["Balance"]
    best = SubsetSelection("best", size=4).fit(x, y)
    assert set(best.selected_) == {"Income", "Limit", "Cards", "Student_Yes"}
    forward = SubsetSelection("forward", size=4).fit(x, y)
    assert forward.selected_ == ["Rating", "Income", "Student_Yes", "Limit"]
    sizes = [SubsetSelection("best", criterion=c).fit(x, y).size_ for c in ("bic", "adjusted_r2")]
    assert sizes == [4, 7]


@pytest.mark.realdata
def test_hitters():
    """Their Figure 8.1."""
    hitters = pd.read_csv(TEXTBOOK / "Hitters.csv").dropna()
    nodes = PrunedTree(leaves=3).fit(hitters[["Years", "Hits"]], np.log(hitters["Salary"])).nodes()
    assert nodes.drop_nulls()["feature", "threshold"].rows() == [("Years", 4.5), ("Hits", 117.5)]
    assert nodes.filter(pl.col("left").is_null())["value"].round(2).to_list() == [5.11, 6.0, 6.74]
