from pathlib import Path

import polars as pl
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from gkx import GkxError, Study, stages
from gkx.compose import compose
from gkx.report import notes
from support import SMALL_MARKET, fit, settings_for, write_files


def test_a_study_of_400_characteristics():
    market = SMALL_MARKET | {"n_characteristics": 400, "stocks": 30, "first_year": 1986}
    changes = {"split.first_test_year": 1989, "split.validation_years": 1}
    values = settings_for(market, models=["ols3", "pls"], **changes)
    stages.fit(compose(["data=simulated", "model.pls.components=[1,2]"], values))
    study = Study("out")
    assert study.panel.characteristics[93:] == ("zerotrade", *(f"x{n}" for n in range(95, 401)))
    assert study.forecasts("pls")["forecast"].std() > 0
    assert set(study.tables["figure4_importance"]["acronym"]) == {
        *study.panel.characteristics,
        "sic2",
    }
    *halves, scale = study.figures["figure5_importance_order"].axes
    assert [len(half.get_yticklabels()) for half in halves] == [50, 50]
    assert "of 401" in scale.get_xlabel() and "100 are shown" in scale.get_xlabel()
    assert "94 characteristics and 306 others" in notes.provenance(study.evaluation(["pls"]))


def test_named_columns_are_read_like_the_papers_and_their_names_stay_text(frames):
    names = ["Macro_Beta", r"$\nomaths$ & 5%|<b>", "place"]
    stocks = frames["characteristics"].with_columns(pl.col("bm").alias(n.upper()) for n in names)
    files = write_files(frames | {"characteristics": stocks.with_columns(unasked=1)})
    study = fit(files | {"extra_characteristics": names}, models=["pls"])
    panel, names = study.panel, [name.lower() for name in names]
    assert list(panel.characteristics[4:]) == names
    assert (panel.ranks[:, panel.characteristics.index("bm")] == panel.ranks[:, 4:].T).all()

    assert set(names) < set(study.tables["figure4_importance"]["acronym"])
    for name in ("figure4_importance", "figure5_importance_order"):
        FigureCanvasAgg(study.figures[name]).draw()
    assert set(names) < {t.get_text() for t in study.figures[name].axes[0].get_yticklabels()}

    stages.panel(compose(["out=out"]))
    with pytest.raises(GkxError, match=r"built with data\.extra_characteristics"):
        stages.panel(compose(["out=out", "data.extra_characteristics=place"]))
    stages.panel(compose(values=settings_for(files)))
    assert len(Study("out").panel.characteristics) == 4


def test_an_absent_column_is_named(frames):
    stocks = frames["characteristics"].with_columns(Sentiment=1)
    files = write_files(frames | {"characteristics": stocks})
    with pytest.raises(GkxError, match=r"lacks 1 of .*: sentimnet\. Did you mean sentiment"):
        fit(files | {"extra_characteristics": ["sentimnet"]})
    assert not Path("out/panel").exists()


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["esg", "ESG "], "in the list twice"),
        (["BM"], "read anyway"),
        (["RET"], "the return to be forecast"),
        *(([name], "reserved") for name in ("PERMNO", "date", "sic2", "simulated", "row", "id")),
        *(([name], "one line of text") for name in (" ", "a\nb", "^.*$", "*")),
    ],
)
def test_names_that_cannot_be_characteristics_are_refused(names, message):
    with pytest.raises(GkxError, match=rf"data\.extra_characteristics names .*{message}"):
        compose(values={"data.extra_characteristics": names})
