import sys

import pytest

import gkx
from support import REAL_DATA, shell


@pytest.mark.realdata
def test_linear_models_match_separate_dense_implementations():
    shell(sys.executable, str(REAL_DATA / "make_us_panel.py"), "us")
    study = gkx.run(
        data={
            "characteristics": "us/characteristics.csv",
            "returns": "us/returns.csv",
            "macro": REAL_DATA / "welch_goyal" / "macro_predictors_raw.csv",
        },
        split={"first_test_year": 2010, "validation_years": 4},
        models=["ols", "ols3", "pls", "pcr", "enet"],
        model={
            "ols3": {"loss": "squared", "characteristics": ["mvel1", "mom12m", "mom1m"]},
            "enet": {"loss": "squared"},
        },
    )
    r2 = study.tables["table1_monthly_r2"].row(0, named=True)
    # The references are those of the README beside the real files.
    assert (round(r2["Mean"], 3), round(r2["OLS-3"], 3)) == (0.260, 0.162)
    for label, reference in {"PCR": 0.227, "PLS": 0.260, "ENet": 0.253, "OLS+H": -24.9}.items():
        assert r2[label] == pytest.approx(reference, abs=0.05)
