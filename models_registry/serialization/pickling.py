"""Read and write joblib files that use `STORED_CLASSES` names instead of Python names."""

import io
import pickle
import zlib
from collections.abc import Callable
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

from joblib.numpy_pickle import NumpyPickler, NumpyUnpickler

from models_registry.learning.predictor import Predictor
from models_registry.serialization.stored_names import (
    PACKAGE,
    STORED_CLASSES,
    STORED_PACKAGE,
    StoredClass,
)

PROTOCOL = 5
COMPRESSION_LEVEL = 3
_BY_PATH = {f"{PACKAGE}.{entry.path}": entry for entry in STORED_CLASSES}
_BY_STORED_PATH = {f"{STORED_PACKAGE}.{entry.stored_path}": entry for entry in STORED_CLASSES}


def dump_predictor(predictor: Predictor) -> bytes:
    """Return `predictor` as a zlib-compressed joblib file.

    Raises `pickle.PicklingError` if it has a project class or attribute without a stored name.
    """
    buffer = io.BytesIO()
    _StoredNamePickler(buffer, PROTOCOL).dump(predictor)
    return zlib.compress(buffer.getvalue(), COMPRESSION_LEVEL)


def load_predictor(content: bytes) -> Predictor:
    """Return the predictor in `content`, which must be trusted: unpickling can execute code."""
    stream = io.BytesIO(zlib.decompress(content))
    return _StoredNameUnpickler("", stream, ensure_native_byte_order=True).load()


class _StoredNamePickler(NumpyPickler):
    """Writes the stored names of the project's classes and their attributes."""

    def save_global(self, obj: Any, name: str | None = None) -> None:
        if entry := _find_stored_class(obj):
            module_name, _, class_name = f"{STORED_PACKAGE}.{entry.stored_path}".partition(":")
            self.save(module_name)
            self.save(class_name)
            self.write(pickle.STACK_GLOBAL)
            self.memoize(obj)
        else:
            super().save_global(obj, name)

    def reducer_override(self, obj: Any) -> Any:
        cls = type(obj)
        if not (entry := _find_stored_class(cls)):
            return NotImplemented
        if isinstance(obj, tuple):
            # A named tuple is pickled by position, so the order of its fields is the format.
            if cls._fields != tuple(entry.stored_names):
                raise pickle.PicklingError(f"The fields of {entry.path} differ from its entry.")
            return NotImplemented

        def get_stored_name(name: str) -> str | None:
            if isinstance(getattr(cls, name, None), cached_property):
                return None
            if name not in entry.stored_names:
                raise pickle.PicklingError(f"{entry.path}.{name} is not in STORED_CLASSES.")
            return entry.stored_names[name]

        constructor, arguments, state, *_ = obj.__reduce_ex__(PROTOCOL)
        return constructor, arguments, _rename_state(state, get_stored_name)


class _StoredNameUnpickler(NumpyUnpickler):
    """Maps stored names to the current classes and attributes."""

    def find_class(self, module: str, name: str) -> Any:
        if entry := _BY_STORED_PATH.get(f"{module}:{name}"):
            return resolve_name(f"{PACKAGE}.{entry.path}")
        return super().find_class(module, name)

    def load_build(self) -> None:
        instance, state = self.stack[-2:]
        if entry := _find_stored_class(type(instance)):
            self.stack[-1] = _rename_state(state, entry.current_names.__getitem__)
        super().load_build()

    dispatch = NumpyUnpickler.dispatch | {pickle.BUILD[0]: load_build}


def _find_stored_class(cls: Any) -> StoredClass | None:
    """Return the entry of a project class, or None for a library's. Raises if it is missing."""
    path = f"{getattr(cls, '__module__', '')}:{getattr(cls, '__qualname__', '')}"
    if path.startswith(f"{PACKAGE}.") and path not in _BY_PATH:
        raise pickle.PicklingError(f"{path} is not in STORED_CLASSES.")
    return _BY_PATH.get(path)


def _rename_state(state: Any, get_name: Callable[[str], str | None]) -> Any:
    """Map the keys of a pickled `state` through `get_name`, omitting those that map to None."""
    if isinstance(state, tuple):  # (instance dict, slots dict)
        return tuple(_rename_state(part, get_name) for part in state)
    return state and {name: value for key, value in state.items() if (name := get_name(key))}
