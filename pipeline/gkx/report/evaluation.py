"""A study's saved forecasts side by side, and the statistics of them that exhibits share."""

from collections import Counter
from collections.abc import Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from gkx.analysis import deciles, performance, prespecified
from gkx.analysis.forecasts import Forecasts, size_groups
from gkx.analysis.scores import Scores, mean
from gkx.errors import GkxError
from gkx.models import LEARNED, MODELS, PUBLISHED
from gkx.months import month_end, month_number, month_of
from gkx.report.exhibit import frame_of

if TYPE_CHECKING:
    from gkx.study import Study

MEAN = MODELS["mean"].name
AVERAGE, SELECTED = "Average", "Best on validation"


class Evaluation:
    """Each statistic is computed when it is first needed, for all series at once.

    Attributes
    ----------
    labels : of the models by key: the paper's, any others, and last the training mean. Every
        model's windows hold that mean, so it is there even if it was not fitted.
    learned : the keys that the meta-strategies draw on; empty if there are not two
    series : the labels of the forecasts: the meta-strategies, then `labels`
    own : the keys of the user's models, without imported forecasts
    refits : the test years in which a new fit begins
    models : the positions of `labels` among them
    """

    def __init__(self, study: "Study", keys: Sequence[str]) -> None:
        self.study, self.horizon = study, study.panel.horizon
        self.windows = {key: study.windows(key) for key in keys}
        ordered = sorted(set(keys) - {"mean"}, key=[*PUBLISHED, *MODELS, *study.models].index)
        self.own = [key for key in ordered if key not in MODELS and key in study.fitted]
        own = {key: study.manifests[key]["label"] for key in ordered}
        # Two keys, such as lasso and lasso_huber, may have been given the same loss.
        shared = {label for label, count in Counter(own.values()).items() if count > 1}
        self.labels: dict[str, str] = {
            k: f"{v} ({k})" if v in shared else v for k, v in own.items()
        }
        self.labels["mean"] = MEAN
        learned = [key for key in ordered if key in LEARNED]
        self.learned = learned if len(learned) > 1 else []
        self.series = [AVERAGE, SELECTED] * bool(self.learned) + list(self.labels.values())
        self.models = slice(len(self.series) - len(self.labels), None)
        self.split = study.manifests[keys[0]]["split"]
        self.years = list(range(self.split["first_test_year"], self.split["last_test_year"] + 1))
        self.refits: list[int] = self.windows[keys[0]]["test_year"].to_list()
        self.test = range(month_number(self.years[0], 1), month_number(self.years[-1] + 1, 1))
        # By group of `size_groups`, or "all".
        self.scores, self.deciles = cache(self._scores), cache(self._deciles)
        self.importance, self._members = cache(study.importance), cache(self._group)

    def position(self, key: str) -> int:
        return self.series.index(self.labels[key])

    @cached_property
    def rows(self) -> pl.DataFrame:
        """The rows of `forecasts`, with `nyse`: false throughout without exchange codes."""
        first = self.saved(next(iter(self.windows))).select(
            "id", "month", "realized", "market_cap", "^target$"
        )
        listed = self._panel_rows(self.test).select("id", "month", "nyse")
        return first.join(listed, ["id", "month"], "left", maintain_order="left")

    @cached_property
    def forecasts(self) -> Forecasts:
        values = np.empty((len(self.series), len(self.rows)))
        year = np.searchsorted(self.refits, self.rows["month"].to_numpy() // 12, "right") - 1
        values[-1] = next(iter(self.windows.values()))["training_mean"].to_numpy()[year]
        for key in self.windows:
            saved = self.saved(key)
            if not saved["id", "month"].equals(self.rows["id", "month"]):
                raise GkxError(
                    f"The forecasts of {key} in {self.study.out} cover other rows than the other "
                    f"models'. Delete forecasts/{key}.parquet there, and run the study again."
                )
            values[self.position(key)] = saved["forecast"]
        if self.learned:
            positions = [self.position(key) for key in self.learned]
            values[0] = sum(values[position] for position in positions) / len(positions)
            chosen = np.array([self.position(key) for key in self.selected])
            values[1] = values[chosen[year], np.arange(len(year))]
        return Forecasts(self.rows, values)

    def scored(self, values: np.ndarray, keep: np.ndarray | None = None) -> Scores:
        """Of (series, rows) forecasts, against what the models were asked to forecast."""
        rows = self.rows
        if self.study.target != "excess":
            rows = rows.with_columns(realized="target")
        return Scores.of(Forecasts(rows, values).months(keep), len(values))

    @cached_property
    def selected(self) -> list[str]:
        """For each refit, the learned model with the best validation R²."""
        scores = [self.windows[key]["validation_r2"] for key in self.learned]
        return [self.learned[best] for best in np.argmax(scores, axis=0)]

    @cached_property
    def portfolios(self) -> prespecified.Portfolios:
        panel = self.study.panel
        months = range(self.test.start - performance.VARIANCE_MONTHS, self.test.stop)
        names = {sort.characteristic for sort in prespecified.SORTS.values()}
        known = panel.columns([name for name in self.sortable if name in names], months)
        unknown = dict.fromkeys(names - set(known.columns), pl.lit(None, pl.Float32))
        rows = self._panel_rows(months).with_columns(*known, **unknown)
        if panel.description.get("agr_negated"):
            rows = rows.with_columns(-pl.col("agr"))
        return prespecified.form(rows.sort("month", "id"), self.forecasts)

    @property
    def sortable(self) -> list[str]:
        """The characteristics that portfolios can be sorted on. `agr` needs its sign."""
        panel = self.study.panel
        return [
            name for name in panel.observed if name != "agr" or "agr_negated" in panel.description
        ]

    @property
    def unscored(self) -> list[int]:
        """The test months without any return."""
        return sorted(set(self.test) - set(self.scores("all").months))

    @property
    def has_caps(self) -> bool:
        return bool(self.rows["market_cap"].count())

    def saved(self, key: str) -> pl.DataFrame:
        """A model's forecasts by month number and id."""
        forecasts = self.study.forecasts(key).with_columns(month=month_of(pl.col("month")))
        forecasts = self._numbered(forecasts)
        month, stock = pl.col("month").diff(), pl.col("id").diff()
        in_order = forecasts.select(((month > 0) | ((month == 0) & (stock > 0))).all()).item()
        return forecasts if in_order else forecasts.sort("month", "id")

    def measures(self, group: str, years: Sequence[int] | None = None) -> dict[str, np.ndarray]:
        """Each series' headline figures for a group of stocks, in these years or all. Sharpe ratios
        are annualised, and the rest is in percent; `long_short` is the mean monthly H-L return."""
        kept = np.isin(self.scores(group).months // 12, self.years if years is None else years)
        scores = self.scores(group).take(kept)
        measures = {
            "r2": scores.r2(),
            "r2_vs_mean": scores.r2_vs_benchmark(),
            "rank_ic": 100 * mean(scores.rank_ic),
        }
        for weighting, sort in self.deciles(group).items() if self.horizon == 1 else ():
            measures[f"sharpe_{weighting}"] = performance.sharpe(sort.long_short[kept])
            measures[f"long_short_{weighting}"] = 100 * mean(sort.long_short[kept])
        return measures

    @cached_property
    def metrics(self) -> dict[str, np.ndarray]:
        """What MLflow and DVC get of each series."""
        ends = {f"r2_{group}": self.scores(group).r2() for group in ("top1000", "bottom1000")}
        pooled = self.measures("all")
        return {"r2": pooled["r2"], **ends, **pooled}

    def decile_returns(self, key: str) -> pl.DataFrame:
        frames = [
            frame_of(
                {"weighting": [weighting] * len(sort.months), "month": sort.months},
                deciles.NAMES,
                sort.returns[:, self.position(key)],
            )
            for weighting, sort in self.deciles("all").items()
        ]
        return pl.concat(frames).with_columns(month=month_end(pl.col("month")))

    def _panel_rows(self, months: range) -> pl.DataFrame:
        rows = self._numbered(self.study.panel.rows_between(months))
        return rows if "nyse" in rows.columns else rows.with_columns(nyse=False)

    def _numbered(self, rows: pl.DataFrame) -> pl.DataFrame:
        """With numbers in place of ids that are text, in the same order."""
        if rows["id"].dtype.is_integer():
            return rows
        return rows.with_columns(pl.col("id").cast(self._ids).to_physical().cast(pl.Int64))

    @cached_property
    def _ids(self) -> pl.Enum:
        return pl.Enum(self.study.panel.rows["id"].unique().sort())

    def _group(self, group: str) -> np.ndarray | None:
        if group == "all":
            return None
        return self.rows.select(size_groups()[group]).to_series().to_numpy()

    def _scores(self, group: str) -> Scores:
        return self.scored(self.forecasts.values, self._members(group))

    def _deciles(self, group: str) -> dict[str, deciles.Deciles]:
        return deciles.sort(self.forecasts.months(self._members(group)), len(self.series))
