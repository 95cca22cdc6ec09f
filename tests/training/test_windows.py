from gkx.months import month_number, month_text
from gkx.training.windows import laid_out


def test_the_papers_windows_have_these_dates():
    windows = laid_out(month_number(1957, 3), 1987, 2016, validation_years=12)
    dates = [
        [month_text(part[end]) for part in (w.training, w.validation, w.test) for end in (0, -1)]
        for w in windows
    ]
    assert len(dates) == 30
    assert dates[0] == ["1957-03", "1974-12", "1975-01", "1986-12", "1987-01", "1987-12"]
    assert dates[-1] == ["1957-03", "2003-12", "2004-01", "2015-12", "2016-01", "2016-12"]


def test_a_study_fits_on_exactly_those_rows(study, frames):
    years = frames["returns"].drop_nulls("RET")["date"] // 10_000
    window = study.windows("ols").row(0, named=True)
    assert window["training_rows"] == (years <= 1985).sum()
    assert window["validation_rows"] == years.is_between(1986, 1987).sum()
