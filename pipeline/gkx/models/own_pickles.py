"""Pickles that carry a user's code, and a fingerprint of what such a pickle will run."""

import hashlib
from io import BytesIO
from types import CodeType, ModuleType
from typing import Any

import cloudpickle
from numba.core.dispatcher import Dispatcher


def dumps(objects: Any) -> bytes:
    file = BytesIO()
    _Pickler(file).dump(objects)
    return file.getvalue()


def fingerprint(objects: Any) -> str:
    """Of the code and of the values of the globals that it reads. Unlike the pickle's own bytes,
    it is the same in another process or folder."""
    file = BytesIO()
    hasher = _Hasher(file)
    hasher.dump(objects)
    return hashlib.sha256(hasher.texts.digest() + file.getvalue()).hexdigest()


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A class loses its tracking id. With it, loading would overwrite the methods of the user's
        own class with copies that no longer see a change of their globals."""
        reduced = super().reducer_override(value)
        if isinstance(value, type) and reduced is not NotImplemented and len(reduced) > 2:
            make, (*arguments, _, extra), *state = reduced
            return make, (*arguments, None, extra), *state
        return reduced


class _Hasher(_Pickler):
    def __init__(self, file: BytesIO) -> None:
        super().__init__(file, protocol=4)  # which writes arrays as plain bytes
        self.texts = hashlib.sha256()

    def persistent_id(self, value: Any) -> Any:
        """What stands for a value whose pickle would vary."""
        if isinstance(value, str | bytes):  # written once or twice, as they happen to be shared
            text = value if isinstance(value, bytes) else value.encode(errors="surrogatepass")
            counted = b"" if text.endswith((b".py", b".pyc")) else text
            self.texts.update(counted)
            return len(counted)
        if isinstance(value, CodeType):
            return [value.co_code, *value.co_names, *value.co_consts]
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        if isinstance(value, Dispatcher):
            return [value.py_func]
        if type(value) is list and all(isinstance(item, ModuleType) for item in value):
            return 0  # a function's list of the submodules that have been imported so far
        return None
