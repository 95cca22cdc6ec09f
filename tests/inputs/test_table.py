import gzip
import zipfile
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

from gkx import GkxError
from gkx.inputs import delimited, welch_goyal
from gkx.inputs.macro import Macro
from gkx.inputs.table import Table
from gkx.months import month_number
from support import REAL_DATA

CLEAN = "permno,DATE,value\n1,19900131,0.25\n2,19900131,\n1,19900228,-1234.5\n"
EXPECTED = [(1, 0.25, 23880), (2, None, 23880), (1, -1234.5, 23881)]


def read(source):
    table = Table(source, "data.test", {"id": ["permno"], "date": ["date"], "value": ["value"]})
    return table.read().select("id", "value", "month").rows()


def saved(content, name="table.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.upper(),
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("-1234.5", '"-1,234.5"'),
        CLEAN.replace("0.25", "25%").replace("-1234.5", "(1234.5)"),
        CLEAN.replace(",\n", ",NA\n"),
        CLEAN.replace(",\n", ",nan\n"),
        CLEAN.replace("\n", "\n\n,,\n  \n"),
        "Monthly values, by date\n\n" + CLEAN,
        "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.split())),
    ],
)
def test_files_as_people_save_them(text):
    assert read(saved(text)) == EXPECTED


def test_other_containers():
    frame = pl.read_csv(CLEAN.encode())
    frame.write_parquet("table.parquet")
    with zipfile.ZipFile("table.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("readme.txt", "About the data")
        archive.writestr("datashare.csv", CLEAN)
    with xlsxwriter.Workbook("table.xlsx") as book:
        book.add_worksheet("ReadMe").write("A1", "About the data")
        sheet = book.add_worksheet("Monthly")
        sheet.write("B2", "A title")
        for number, row in enumerate([frame.columns, *frame.rows()]):
            sheet.write_row(3 + number, 1, row)
    packed = saved(gzip.compress(CLEAN.encode()), "table[1].csv.gz")
    for source in (frame, packed, *(Path(f"table.{kind}") for kind in ("parquet", "zip", "xlsx"))):
        assert read(source) == EXPECTED


def test_a_formulas_error_is_no_missing_value():
    with xlsxwriter.Workbook("table.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([["permno", "date", "value"], *[[1, 199001, 0.5]] * 3]):
            sheet.write_row(number, 0, row)
        sheet.write_formula("C3", "=NA()", None, "#N/A")
        sheet.write_formula("C4", "=1/0", None, "#DIV/0!")
    with pytest.raises(GkxError, match="row 4, column value: '#DIV/0!'"):
        read(Path("table.xlsx"))


@pytest.mark.parametrize("kind", ["dta", "parquet"])
def test_a_cut_off_binary_file(kind):
    frame, path = pl.read_csv(CLEAN.encode()).to_pandas(), Path(f"table.{kind}")
    frame.to_stata(path) if kind == "dta" else frame.to_parquet(path)
    assert read(path) == EXPECTED
    with pytest.raises(GkxError, match="failed download"):
        read(saved(path.read_bytes()[:-9], path.name))


def test_a_column_that_starts_empty_is_read_across_batches(monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_BYTES", 1000)
    text = "permno,date,value\n" + "".join(f"{n},199001,\n" for n in range(500))
    assert read(saved(text + "9,199002,0.5\n"))[-1] == (9, 0.5, 23881)
    with pytest.raises(GkxError, match="row 502, column value"):
        read(saved(text + "9,199002,x\n"))


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (
            "Title\n\n" + CLEAN.replace("-1234.5", "12x"),
            "a.csv",
            "a.csv, row 6, column value: '12x'",
        ),
        (CLEAN + '3,19900228,"0,5"\n', "a.csv", "row 5, column value: '0,5'"),
        (CLEAN + "3,199", "a.csv", "row 5: 2 cells where the header has 3"),
        (CLEAN + "3,,1\n", "a.csv", "row 5, column DATE: the date is missing"),
        (CLEAN + "3,soon,1\n", "a.csv", "row 5, column DATE: 'soon' is not a date"),
        (CLEAN + "3.5,199001,1\n", "a.csv", "not a whole number"),
        (CLEAN.replace("value", "other"), "a.csv", "lacks a column: value"),
        ("permno,date,value,Value\n1,199001,1,2\n", "a.csv", "two columns named value"),
        ("permno,date,value\n\n", "a.csv", "no rows"),
        ("permno,date,value\n", "a.csv", "no rows"),
        ("", "a.csv", "no header"),
        (CLEAN.encode("utf-16"), "a.csv", "UTF-8"),
        ("<html>Sign in</html>", "a.xlsx", "failed download"),
        *(("<html>Sign in</html>", f"a.{k}", "failed download") for k in ("zip", "csv", "dta")),
        (gzip.compress(CLEAN.encode())[:-12], "a.csv.gz", "failed download"),
    ],
)
def test_bad_files_are_refused_with_the_place(content, name, message):
    with pytest.raises(GkxError, match=message):
        read(saved(content, name))


@pytest.mark.realdata
def test_all_welch_goyal_files_agree_up_to_revisions():
    years = pl.col("month").is_between(month_number(1957, 1), month_number(2016, 12))
    paths = sorted((REAL_DATA / "welch_goyal").iterdir())
    first, *others = (Macro.open(p).read().filter(years) for p in paths)
    assert len(others) == 4 and len(first) == 720
    for other in others:
        for name in (f"macro_{name}" for name in welch_goyal.PREDICTORS):
            # The authors have revised a few years of bm and ntis.
            gap = (other[name] - first[name]).abs() / first[name].std()
            assert not gap.has_nulls() and gap.median() < 0.001 and gap.mean() < 0.05, name


@pytest.mark.parametrize(
    "cell",
    [
        *(
            "1e3",
            "1E+3",
            "+1.5",
            "-.5",
            "5.",
            " 2 ",
            "\t2",
            "007",
            "-0",
            "1e400",
            "1e-400",
            "4e-324",
        ),
        *("0.1000000000000000055511151231257827", "9007199254740993", "inf", "-Infinity", "nan"),
        *("-nan", "nan(1)", "0x10", "1d3", "1f", "1_000", "1e", "e3", "+-1", "--1", "+", "-", " "),
        *("1 2", "1.2.3", "true", '"1.5"', '""', "١"),
    ],
)
def test_a_cell_means_the_same_in_a_block_of_plain_numbers_and_in_any_other(cell):
    def outcome(neighbour):
        try:
            return read(saved(f"permno,date,value\n1,199001,{cell}\n2,199001,{neighbour}\n"))
        except GkxError as error:
            return str(error)

    assert outcome("0.25") == outcome("25%")


def test_of_faults_in_several_blocks_the_first_is_reported(monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_BYTES", 100)
    lines = ["permno,date,value", *(f"{n},199001,0.5" for n in range(200))]
    lines[90], lines[100], lines[110] = "1,199001,x", "1,199001", "1,199001,y"
    with pytest.raises(GkxError, match="row 91, column value: 'x'"):
        read(saved("\n".join(lines)))
    with pytest.raises(GkxError, match="row 100: 2 cells"):
        read(saved("\n".join(lines[:90] + lines[91:])))
