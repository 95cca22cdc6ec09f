"""What each source calls its columns, and which of them are characteristics.

The timing and units of each source are in conf/data/.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from gkx import published
from gkx.inputs.headings import Columns, normalised
from gkx.inputs.table import STAMP

MARKET_CAP = "mvel1"
SIZES = (MARKET_CAP, "market_equity", "size")
# The roles whose column may be a characteristic as well.
MEASURES = ("market_cap", "price", "shares")

# The legacy layout's names come before those of the CIZ layout.
CRSP = {
    "id": ["permno"],
    "date": ["date", "mthcaldt", "yyyymm"],
    "return": ["ret", "mthret"],
    "delisting": ["dlret"],
    "market_cap": ["mthcap"],
    "price": ["prc", "mthprc", "altprc"],
    "shares": ["shrout"],
    "exchange": ["exchcd", "primaryexch"],
    "share_code": ["shrcd"],
}
ANY_TABLE = {
    "id": ["permno", "id", "ticker", "symbol", "gvkey"],
    "date": ["date", "mthcaldt", "yyyymm", "eom", "month"],
    "return": ["ret", "return", "mthret"],
    "delisting": ["dlret"],
    "market_cap": ["market_cap", "mktcap", "mvel1", "me", "mthcap"],
    "industry": ["industry", "sic2", "ff49", "sector"],
    "price": ["prc", "mthprc", "price"],
    "shares": ["shrout", "shares"],
    "exchange": ["exchcd", "primaryexch", "exchange"],
    "share_code": ["shrcd", "share_code"],
    "country": ["country", "excntry"],
}
RETURNS = ("ret", "mthret", "dlret", "ret_exc", "ret_local", "ret_exc_lead1m")
# Unless asked for, no file's characteristics include these.
_OTHERS = (
    *(name for role in ("id", "date", "industry", "return") for name in ANY_TABLE[role]),
    *(name for role in ("exchange", "share_code", "country") for name in ANY_TABLE[role]),
    *("permco", "cusip", "isin", "name", "comnam", "year", "siccd", "prc", "mthprc", "shrout"),
    *(*RETURNS, "retx", "mthretx", "ret_excess", "exret", "target"),
)
# The identifiers, flags and raw market data of the global factor data.
_JKP_OTHERS = (
    *("iid", "obs_main", "exch_main", "common", "primary_sec", "source_crsp", "size_grp"),
    *("crsp_shrcd", "crsp_exchcd", "comp_tpci", "comp_exchg", "gics", "sic", "naics", "conm"),
    *("curcd", "fx", "adjfct", "bidask", "shares", "me_company", "me_lag1", "dolvol", "tvol"),
    *("prc_local", "prc_high", "prc_low", "ret_lag_dif", "ret_lead1m", "ret_local_lead1m"),
)


@dataclass(frozen=True)
class Layout:
    """Attributes
    ----------
    columns : the names in the main file of each role, best first
    returns : the same in data.returns; None if the main file has to hold the returns
    others : the columns that are no characteristics; None to read the paper's 94 alone
    any_ids : whether ids and industries may be text
    any_macro : whether data.macro is by default any table or none, and not Welch and Goyal's
    """

    columns: Columns
    returns: Columns | None
    others: Collection[str] | None
    any_ids: bool
    any_macro: bool = False


LAYOUTS = {
    "gkx": Layout(CRSP | {"market_cap": [MARKET_CAP], "industry": ["sic2"]}, CRSP, None, False),
    "osap": Layout(CRSP | {"date": ["yyyymm", "date"], "industry": ["sic2"]}, CRSP, _OTHERS, False),
    "jkp": Layout(
        {
            "id": ["id", "permno"],
            "date": ["eom", "date"],
            "return": ["ret_exc_lead1m"],
            "market_cap": ["me", "market_equity"],
            "industry": ["ff49"],
            "price": ["prc"],
            "exchange": ["crsp_exchcd"],
            "share_code": ["crsp_shrcd"],
            "country": ["excntry"],
        },
        None,
        {*_OTHERS, *_JKP_OTHERS} - {"prc"},
        True,
    ),
    "table": Layout(ANY_TABLE, ANY_TABLE, _OTHERS, True, any_macro=True),
}
# The monthly table that is made of a file of prices.
LAYOUTS["prices"] = Layout({role: [role] for role in ANY_TABLE}, None, None, True, any_macro=True)
SIGNALS = Layout(ANY_TABLE, None, _OTHERS, True)

_RESERVED = ("permno", "date", "yyyymm", "sic2", STAMP, "row", "id", "month", "industry", "target")


def name_fault(name: str) -> str | None:
    """Why no characteristic can have this normalised name."""
    if name in RETURNS:
        return "is the return to be forecast. If it is lagged, rename it"
    if name in _RESERVED:
        return "is reserved. If it is a characteristic, rename the column"
    # Polars would read these as patterns.
    if not name or not name.isprintable() or name[0] in "^*":
        return "must be one line of text that does not begin with ^ or *. Rename the column"
    return None


def check_extra(extra: Sequence[str], source: str) -> None:
    """Raise a ValueError for a name that cannot be that of a further characteristic."""
    usual = published.characteristics() if extra and source == "gkx" else ()
    taken = dict.fromkeys(usual, "is one of the paper's, and is read anyway")
    for written in extra:
        name = normalised(written)
        if fault := taken.get(name) or name_fault(name):
            raise ValueError(f"extra_characteristics names {written!r}, which {fault}")
        taken[name] = "is in the list twice; letter case makes no difference"
