import io
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from gkx import GkxError
from gkx.inputs import french
from support import REAL_DATA

PROSE = (
    "This file is made up, from nothing.\r\nMissing data are indicated by -99.99 or -999.\r\n\r\n"
)
MONTHS = (
    ",Mkt-RF,SMB,HML,RF\r\n"
    "199001,   -7.50,   1.25, -99.99,  0.50\r\n"
    "199002,    0.50,  -2.00,   3.00,  0.50\r\n"
)
YEARS = ",Mkt-RF,SMB,HML,RF\r\n  1990,  -13.00,  9.00,  8.00,  7.00\r\n"
WHOLE = f"{PROSE}{MONTHS}\r\n Annual Factors: January-December \r\n{YEARS}\r\nCopyright 2000 Us\r\n"


def saved(text, name="factors.csv"):
    Path(name).write_text(text, newline="")
    return Path(name)


def zipped(text):
    with zipfile.ZipFile("factors.zip", "w") as archive:
        archive.writestr("F-F.CSV", text)
    return Path("factors.zip")


def through_pandas(scale):
    frame = pd.read_csv(io.StringIO(MONTHS), index_col=0, na_values=[-99.99]) / scale
    return saved(frame.reset_index(names="Date").to_csv())


def as_sheet():
    rows = [(line + ",,,,").split(",")[:5] for line in WHOLE.splitlines()]
    pd.DataFrame(rows).to_excel("factors.xlsx", header=False, index=False)
    return Path("factors.xlsx")


@pytest.mark.parametrize(
    "source",
    [
        lambda: saved(WHOLE),
        lambda: zipped(WHOLE),
        lambda: saved(MONTHS),
        lambda: saved(MONTHS.replace("\r", ",\r")),
        lambda: saved(f"{MONTHS}\r\n{YEARS}"),
        lambda: saved(WHOLE.replace(",", ";").replace(".", ",")),
        lambda: through_pandas(1),
        lambda: through_pandas(100),
        as_sheet,
    ],
)
def test_every_form_gives_the_months_as_decimals(source):
    frame = french.read([source()])
    assert frame["month"].to_list() == [12 * 1990, 12 * 1990 + 1]
    assert_allclose(
        frame["Mkt-RF", "SMB", "HML"], [[-0.075, 0.0125, float("nan")], [0.005, -0.02, 0.03]]
    )


def test_smb_comes_from_the_file_of_five_factors_in_either_order():
    five = saved(",Mkt-RF,SMB,HML,RMW,CMA,RF\n199002,0.5,4,3,2,1,0.5\n", "five.csv")
    for sources in ([five, saved(WHOLE)], [saved(WHOLE), five], [Path()]):
        assert french.read(sources)["SMB"].drop_nulls().to_list() == [0.04]
        assert french.read(sources)["Mkt-RF"].count() == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",Mom\n19900102,1.5\n19900103,2.5\n", "one row for each month"),
        (",Mom\n199001,1.5\n199002,n.a.\n", "row 3, column Mom"),
        (MONTHS[:-20], "cut off"),
        ("date,Lo 30,Hi 30\n199001,1,2\n", "lacks a column: mkt-rf"),
    ],
)
def test_other_files_are_refused(text, message):
    with pytest.raises(GkxError, match=message):
        french.read([saved(text)])


@pytest.mark.realdata
def test_the_real_files_equal_a_plain_reading():
    folder = REAL_DATA / "ken_french"
    found = french.read(list(folder.glob("*.zip"))).to_pandas().set_index("month")
    assert set(found.columns) == set(french.FACTORS) == set(french.read([folder]).columns[1:])
    for path in folder.glob("*.zip"):
        with zipfile.ZipFile(path) as archive:
            lines = [
                line.split(",")
                for line in archive.read(archive.namelist()[0]).decode().splitlines()
            ]
        name = next(line[1] for line in lines if len(line) > 1 and not line[0]).strip()
        rows = [line for line in lines if len(line[0]) == 6 and line[0].isdigit()]
        months = [12 * int(row[0][:4]) + int(row[0][4:]) - 1 for row in rows]
        assert_allclose(found.loc[months, name], [float(row[1]) / 100 for row in rows])
        assert found[name].count() == len(rows) > 700
