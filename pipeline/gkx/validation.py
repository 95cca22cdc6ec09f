"""Between plain values and the dataclasses of settings, with errors that name the setting."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from gkx.errors import GkxError

T = TypeVar("T")


def plain(settings: Any) -> dict[str, Any]:
    """A dataclass as JSON gives it back: dictionaries and lists."""
    return json.loads(json.dumps(asdict(settings)))


_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def validated(kind: type[T], content: Any, prefix: str) -> T:
    content = json.loads(json.dumps(content))
    while True:
        try:
            return _adapter(kind).validate_json(json.dumps(content), strict=True)
        except ValidationError as error:
            first = error.errors()[0]
        if first["type"] != "tuple_type" or not isinstance(first["input"], str | int | float):
            raise GkxError(_message(first, prefix))
        # A single value stands for a list of one.
        holder = content
        for step in first["loc"][:-1]:
            holder = holder[step]
        holder[first["loc"][-1]] = [first["input"]]


def _message(error: Mapping[str, Any], prefix: str) -> str:
    # A location also holds list positions and, for a union, the type that was tried.
    steps = (step for step in error["loc"] if isinstance(step, str) and step not in ("str", "int"))
    name = prefix + "".join(f"{step}." for step in steps)
    if error["type"] == "value_error":
        return f"{name}{error['ctx']['error']}."
    if error["type"] == "unexpected_keyword_argument":
        return f"There is no setting {name[:-1]}."
    if error["type"] == "missing":
        return f"The setting {name[:-1]} is missing."
    expected = error["msg"].replace("Input should", "It should").replace("valid array", "list")
    return f"{name[:-1]} cannot be {json.dumps(error['input'])}. {expected}."
