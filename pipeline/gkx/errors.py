"""Errors that a user can act on."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches


class GkxError(Exception):
    """A fault in the settings, the input or a fit. The message names the cause and the fix."""


def is_full_disk(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name closest to `name`, or nothing if none is close."""
    close = get_close_matches(name.lower(), list(known), n=1)
    return f" Did you mean {close[0]}?" if close else ""
