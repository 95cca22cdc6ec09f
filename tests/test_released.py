"""What a released version stored still opens. released/ holds a small simulated study from each."""

import shutil

import pytest
from numpy.testing import assert_allclose

import gkx
from gkx import stages
from gkx.compose import compose
from support import ROOT


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0", "0.3.0", "0.4.0"])
def test_stored_fits_give_the_stored_forecasts_and_a_report(version):
    shutil.unpack_archive(ROOT / "tests" / "released" / f"{version}.zip", "out")
    study = gkx.Study("out")
    assert study.models == ["enet", "glm", "rf", "gbrt", "nn3"]
    design = study.panel.design(range(12 * 1988, 12 * 1989))
    for key in study.models:
        stored = study.forecasts(key).sort("month", "id")["forecast"]
        assert stored.std() > 0
        rows = study.panel.rows_between(range(12 * 1988, 12 * 1989))
        rows = rows.with_columns(forecast=study.fit(key, 1988).predict(design))
        assert_allclose(rows.sort("month", "id")["forecast"], stored, atol=1e-6)
    stages.report(compose(["out=out"]))
    unmeasured = "`gkx run` measures it" in study.missing.get("figureA4_product_importance", "")
    assert unmeasured == (version < "0.3.0")
    assert (study.out / "figures" / "figure6_marginal_effects.pdf").is_file()
    assert "GBRT+H" in (study.out / "tables" / "table1_monthly_r2.md").read_text()
