"""Every exhibit: its name, its number in print, its title and the function that makes it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from gkx.report.evaluation import Evaluation
from gkx.report.exhibit import Exhibit
from gkx.report.exhibits import (
    accuracy,
    effects,
    importance,
    portfolios,
    significance,
    strategies,
    summaries,
    tuning,
)
from gkx.report.options import Options


@dataclass(frozen=True)
class Entry:
    """Attributes
    ----------
    table, figure : the numbers in print, the paper's where it has one; S marks a supplement and R
        a test for the referee. Without a `table`, the frame is only written as the figure's CSV.
    study : which study it reads: any, the "monthly" one, the "annual" one or the "placebo" one
    wanted : whether the study calls for it; if not, it is left out without remark
    """

    name: str
    table: str
    figure: str
    title: str
    build: Callable[[Evaluation, Options], Exhibit]
    study: str = ""
    wanted: Callable[[Evaluation, Options], object] = lambda evaluation, options: True


def _deciles(weighting: str, group: str = "all") -> Callable[[Evaluation, Options], Exhibit]:
    return partial(strategies.deciles, weighting=weighting, group=group)


MONTHLY_R2, ANNUAL_R2, OTHER_R2 = "table1_monthly_r2", "table2_annual_r2", "horizon_r2"

# fmt: off
PARTS = {
    "Forecasts of stocks": [
        Entry(MONTHLY_R2, "1", "S.1", "Monthly out-of-sample R², percent", accuracy.r2, "monthly"),
        Entry(ANNUAL_R2, "2", "S.2", "Annual out-of-sample R², percent", accuracy.r2, "annual"),
        Entry(OTHER_R2, "S.0", "S.0", "Out-of-sample R² at the study's horizon, percent",
              accuracy.r2),
        Entry("table3_diebold_mariano", "3", "", "Diebold-Mariano tests",
              significance.diebold_mariano),
        Entry("figure3_complexity", "S.1", "3", "Model complexity by test year",
              importance.complexity),
    ],
    "What the models use": [
        Entry("figure4_importance", "S.2", "4", "Importance of characteristics, percent",
              importance.characteristics),
        Entry("figure5_importance_order", "S.3", "5", "Characteristics by overall importance",
              importance.order),
        Entry("table4_macro_importance", "4", "", "Importance of macro predictors, percent",
              partial(importance.macro, kind="macro")),
        Entry("table4_macro_importance_at_mean", "S.4", "",
              "Importance of macro predictors against their means, percent",
              partial(importance.macro, kind="macro_at_mean")),
        Entry("figure6_marginal_effects", "", "6", "Marginal effects of characteristics",
              effects.marginal),
        Entry("figure7_size_interactions", "", "7", "Interactions of characteristics with size",
              effects.by_size),
        Entry("figure8_macro_interactions", "", "8",
              "Interactions of characteristics with macro predictors", effects.by_macro),
        Entry("figureA1_importance_over_time", "", "A.1", "Importance over time",
              importance.over_time),
        Entry("figureA2_importance_by_derivatives", "S.5", "A.2",
              "Importance by squared derivatives and impurity, percent", importance.derivatives),
        Entry("figureA3_placebo_importance", "S.6", "A.3",
              "Importance beside placebo characteristics, percent", importance.with_placebos,
              "placebo"),
        Entry("figureA4_product_importance", "S.7", "A.4",
              "Importance of characteristic-macro products, percent",
              partial(importance.products, leading=False)),
        Entry("figureA5_leading_products", "", "A.5",
              "Each model's leading characteristic-macro products",
              partial(importance.products, leading=True)),
    ],
    "Inside the fits": [
        Entry("tuning_curves", "", "S.3", "Errors by the size of the model", tuning.curves,
              wanted=tuning.has_curves),
        Entry("pruned_tree", "", "S.4", "The pruned tree", tuning.tree,
              wanted=lambda evaluation, _: "tree" in evaluation.labels),
        Entry("partial_dependence", "", "S.5", "Partial dependence", effects.partial_dependence,
              wanted=lambda _, options: options.settings.partial_dependence),
    ],
    "Pre-specified portfolios": [
        Entry("table5_portfolio_r2", "5", "", "Monthly out-of-sample R² of portfolios, percent",
              portfolios.r2, "monthly"),
        Entry("table6_timing_sharpe_gain", "6", "", "Sharpe ratio gains from market timing",
              portfolios.timing),
        Entry("tableA7_implied_sharpe_gain", "A.7", "", "Sharpe ratio gains implied by R²",
              portfolios.implied),
        Entry("tableA8_annual_portfolio_r2", "A.8", "",
              "Annual out-of-sample R² of portfolios, percent", portfolios.r2, "annual"),
    ],
    "Portfolios sorted on forecasts": [
        Entry("table7_deciles_vw", "7", "", "Value-weighted decile portfolios", _deciles("vw")),
        Entry("table8_drawdown_turnover_alpha", "8", "",
              "Drawdowns, turnover and alphas of long-short portfolios", strategies.risk),
        Entry("figure9_cumulative_returns", "", "9", "Cumulative returns of the extreme deciles",
              strategies.cumulative),
        Entry("tableA9_deciles_ew", "A.9", "", "Equal-weighted decile portfolios", _deciles("ew")),
        Entry("tableA10_deciles_ew_no_microcaps", "A.10", "",
              "Equal-weighted decile portfolios without microcaps", _deciles("ew", "no_microcaps")),
        Entry("tableA11_ols_benchmarks", "A.11", "", "Linear benchmarks with more characteristics",
              summaries.benchmarks),
        Entry("meta_strategies", "S.8", "", "Meta-strategies", summaries.meta),
    ],
    "For the referee": [
        Entry("r2_yardsticks", "R.1", "", "R² by other yardsticks, and rank correlations",
              significance.yardsticks),
        Entry("results_by_year", "R.2", "R.1", "Results by year", accuracy.by_year),
        Entry("results_by_subperiod", "R.3", "", "Results by subperiod", accuracy.by_subperiod),
        Entry("results_by_size", "R.4", "", "Results by size group, and without microcaps",
              accuracy.by_size),
        Entry("bootstrap_intervals", "R.5", "", "Block-bootstrap intervals",
              significance.intervals),
        Entry("tests_against_mean", "R.6", "",
              "Tests against the training mean, and the model confidence set",
              significance.against_the_mean),
        Entry("pairwise_holm", "R.7", "", "Holm-adjusted p-values of pairwise comparisons",
              significance.pairwise_holm),
        Entry("seed_spread", "R.8", "", "The spread across the networks' seeds",
              significance.seeds),
        Entry("trading_costs", "R.9", "", "Long-short returns net of trading costs",
              strategies.costs),
    ],
}
# fmt: on
ENTRIES = {entry.name: entry for entries in PARTS.values() for entry in entries}
