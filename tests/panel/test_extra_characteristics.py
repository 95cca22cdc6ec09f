from pathlib import Path

import polars as pl
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from gkx import GkxError, Study, stages
from gkx.compose import compose
from gkx.report import render, tables
from support import SMALL_MARKET, fit, settings_for, write_files


def test_a_study_of_400_characteristics():
    market = SMALL_MARKET | {"n_characteristics": 400, "stocks": 30, "first_year": 1986}
    changes = {"split.first_test_year": 1989, "split.validation_years": 1}
    values = settings_for(market, models=["ols3", "pls"], **changes)
    stages.fit(compose(["data=simulated", "model.pls.components=[1,2]"], values))
    study = Study("out")
    assert study.panel.characteristics[93:] == ("zerotrade", *(f"x{n}" for n in range(95, 401)))
    assert study.forecasts("pls")["forecast"].std() > 0
    assert set(study.tables[tables.SHARES]["acronym"]) == {*study.panel.characteristics, "sic2"}
    heat_map = study.figures[tables.ORDER]
    assert len(heat_map.axes[0].get_yticklabels()) == 100
    note = heat_map.get_supxlabel().replace("\n", " ")
    assert "first 100 of 401" in note and "94 of the paper's 94 characteristics and 306" in note


def test_named_columns_are_read_like_the_papers_and_their_names_stay_text(frames):
    names = ["Macro_Beta", r"$\nomaths$ & 5%|<b>", "place"]
    stocks = frames["characteristics"].with_columns(pl.col("bm").alias(n.upper()) for n in names)
    files = write_files(frames | {"characteristics": stocks.with_columns(unasked=1)})
    study = fit(files | {"extra_characteristics": names}, models=["pls"])
    panel, names = study.panel, [name.lower() for name in names]
    assert list(panel.characteristics[4:]) == names
    assert (panel.ranks[:, panel.characteristics.index("bm")] == panel.ranks[:, 4:].T).all()

    shares = next(t for t in tables.all_tables(study, ["pls"]) if t.name == tables.SHARES)
    assert set(names) < set(shares.frame["acronym"])
    assert r"\$\textbackslash{}nomaths\$ \& 5\%\textbar{}\textless{}b" in render.latex(shares)
    assert r"\$\\nomaths\$ \& 5%\|\<b\>" in render.markdown(shares)
    for name in (tables.SHARES, tables.ORDER):
        FigureCanvasAgg(study.figures[name]).draw()
        assert set(names) < {t.get_text() for t in study.figures[name].axes[0].get_yticklabels()}

    stages.panel(compose(["out=out"]))
    with pytest.raises(GkxError, match=r"built with other data\.extra_characteristics"):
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
        *(([name], "one line of text") for name in (" ", "a\nb", "=1+1", "^.*$", "*")),
    ],
)
def test_names_that_cannot_be_characteristics_are_refused(names, message):
    with pytest.raises(GkxError, match=rf"data\.extra_characteristics names .*{message}"):
        compose(values={"data.extra_characteristics": names})
