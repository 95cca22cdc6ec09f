"""A saved fit as an MLflow model, which `mlflow.pyfunc.load_model` opens through this module."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from gkx import storage
from gkx.errors import GkxError
from gkx.inputs import labels
from gkx.inputs.formats import from_pandas
from gkx.inputs.headings import normalised
from gkx.months import spans
from gkx.panel.unlabelled import coverage, design_of, lacking
from gkx.training import fits, results

if TYPE_CHECKING:
    from gkx.study import Study

MIN_STOCKS = 10


def save(study: "Study", key: str, folder: Path) -> None:
    """The model's latest fit."""
    from mlflow import pyfunc

    panel, year = study.panel, study.test_years(key)[-1]
    facts = {
        "key": key,
        "test_year": year,
        "target": study.target,
        "horizon": panel.horizon,
        "marks": list(study.marks),
        "characteristics": list(panel.characteristics),
        "observed": panel.observed,
        "macro": list(panel.macro),
        "industries": bool(panel.description["industries"]),
        "industry_names": panel.description.get("industry_names", []),
    }
    with TemporaryDirectory() as temporary:
        data = Path(temporary, "fit")
        storage.write_json(
            data / "inputs.json", facts | {"coverage": coverage(panel, panel.last_labelled)}
        )
        shutil.copyfile(results.fit_path(study.out, key, year), data / "fit.npz")
        # gkx is no requirement, since MLflow would look for that name in a public index.
        pyfunc.save_model(folder, __name__, str(data), pip_requirements=[], metadata=facts)


class Served:
    def __init__(self, folder: Path) -> None:
        self.facts = storage.read_json(folder / "inputs.json")
        self.fit = fits.for_use(self.facts["key"], storage.read_arrays(folder / "fit.npz"))

    def predict(self, model_input: Any, params: Any = None) -> np.ndarray:
        """A forecast for each row of a frame with `month`, the raw characteristics, the macro
        predictors that were known before that month, and `industry` if the study has any."""
        facts = self.facts
        frame = model_input if isinstance(model_input, pl.DataFrame) else from_pandas(model_input)
        frame = frame.rename(normalised)
        needed = ["month", *facts["observed"], *facts["macro"], *["industry"] * facts["industries"]]
        if absent := [name for name in needed if name not in frame.columns]:
            raise GkxError(f"The frame lacks the columns {', '.join(absent)}.")
        if frame.is_empty() or frame["month"].has_nulls():
            raise GkxError("Every row needs a month.")
        frame = frame.select(needed).with_row_index("row").sort("month")
        empty = set(facts["characteristics"]) - set(facts["observed"])
        numbers = frame.with_columns(**dict.fromkeys(empty, pl.lit(None)))
        try:
            numbers = numbers.select(*facts["characteristics"], *facts["macro"]).cast(pl.Float64)
        except pl.exceptions.InvalidOperationError as error:
            raise GkxError(f"A predictor is not a number: {str(error).splitlines()[0]}") from error
        values, width, months, macro = numbers.to_numpy(), len(facts["characteristics"]), [], []
        for month, span in spans(frame["month"]):
            if span.stop - span.start < MIN_STOCKS:
                raise GkxError(
                    f"{month} has {span.stop - span.start} rows. Characteristics are ranked within "
                    "a month, so give all its stocks, under one value of `month`."
                )
            if (values[span, width:] != values[span.start, width:]).any():
                raise GkxError(f"Each macro predictor needs one value for all rows of {month}.")
            months.append(values[span, :width])
            if gaps := lacking(months[-1], facts["characteristics"], facts["coverage"]):
                raise GkxError(f"{month} has far fewer values of {', '.join(gaps)} than the study.")
            macro.append(values[span.start, width:])
        written = frame["industry"] if facts["industries"] else pl.Series([None] * len(frame))
        codes = labels.industry_codes(written, facts["industry_names"])
        forecast = np.empty(len(frame))
        forecast[frame["row"]] = self.fit.predict(design_of(months, np.array(macro), codes))
        return forecast


def _load_pyfunc(path: str) -> Served:
    return Served(Path(path))
