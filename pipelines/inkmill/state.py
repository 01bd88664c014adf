"""What one stage hands to the next in `Page.state`, and its packing as JSON and raw bytes.

A state is made of dataclasses, named tuples, lists, tuples, dicts with text keys, arrays, bytes and JSON values.
Nothing is pickled, and unpacking runs no code of the classes that it names.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import reduce
from typing import Any, Generic, TypeVar

import numpy as np

from inkmill.errors import SetupError

T = TypeVar("T")


class Lazy(Generic[T]):
    """A large part of a state, such as pixels. A stage that does not call `get` neither fetches nor stores it."""

    def __init__(self, value: T) -> None:
        self._value = value

    def get(self) -> T:
        return self._value


class _PackedLazy(Lazy[Any]):
    def __init__(self, packed: Any, unpack: Callable[[Any], Any]) -> None:
        self.packed, self._unpack, self.fetched = packed, unpack, False

    def get(self) -> Any:
        if not self.fetched:
            self._value, self.fetched = self._unpack(self.packed), True
        return self._value


class Packer:
    """Packs one page's values. What it unpacked, and gets back unchanged, is not written again.

    `put` keeps some bytes and gives their address, which is any JSON value. `get` gives them back.
    """

    def __init__(self, put: Callable[[memoryview], Any], get: Callable[[Any], memoryview]) -> None:
        self._put, self._get = put, get
        self._unpacked: dict[int, tuple[Any, memoryview, Any]] = {}
        """By `id`: an array or bytes, the bytes that it came from, and their address."""

    def pack(self, value: Any) -> Any:
        """As a JSON value. Raises `TypeError` for what a state cannot hold."""
        if isinstance(value, _PackedLazy) and not value.fetched:
            return {"lazy": value.packed}
        if isinstance(value, Lazy):
            return {"lazy": self.pack(value.get())}
        if isinstance(value, np.ndarray | np.generic):
            return self._pack_array(value)
        if isinstance(value, bytes):
            return {"bytes": self._address(value, memoryview(value))}
        if isinstance(value, Enum):
            return {"enum": _name_of(type(value)), "name": value.name}
        if value is None or isinstance(value, str | int | float):
            return value
        if is_dataclass(value) and not isinstance(value, type):
            parts = {field.name: self.pack(getattr(value, field.name)) for field in fields(value)}
            return {"dataclass": _name_of(type(value)), "fields": parts}
        if isinstance(value, tuple):
            return {"tuple": _name_of(type(value)), "items": list(map(self.pack, value))}
        if isinstance(value, list):
            return list(map(self.pack, value))
        if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
            return {"dict": {key: self.pack(part) for key, part in value.items()}}
        raise TypeError(f"a page's state cannot hold this {type(value).__name__}")

    def unpack(self, packed: Any) -> Any:
        match packed:
            case list():
                return list(map(self.unpack, packed))
            case {"lazy": inner}:
                return _PackedLazy(inner, self.unpack)
            case {"array": address, "dtype": dtype, "shape": shape}:
                return self._fetched(address, lambda data: np.frombuffer(data, dtype).reshape(shape).copy())
            case {"scalar": number, "dtype": dtype}:
                return np.dtype(dtype).type(number)
            case {"bytes": address}:
                return self._fetched(address, bytes)
            case {"enum": name, "name": member}:
                return _class_named(name, lambda found: issubclass(found, Enum))[member]
            case {"dataclass": name, "fields": parts}:
                value: object = object.__new__(_class_named(name, is_dataclass))
                for field, part in parts.items():
                    object.__setattr__(value, field, self.unpack(part))
                return value
            case {"tuple": name, "items": items}:
                return tuple.__new__(_class_named(name, lambda found: issubclass(found, tuple)), self.unpack(items))
            case {"dict": parts}:
                return {key: self.unpack(part) for key, part in parts.items()}
        return packed

    def _pack_array(self, array: np.ndarray[Any, Any] | np.generic) -> Any:
        if isinstance(array, np.generic):
            return {"scalar": self.pack(array.item()), "dtype": array.dtype.str}
        if array.dtype.hasobject or array.dtype.names:
            raise TypeError(f"a page's state cannot hold an array of {array.dtype}")
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        return {"array": self._address(array, data), "dtype": array.dtype.str, "shape": array.shape}

    def _address(self, value: Any, data: memoryview) -> Any:
        if id(value) in self._unpacked:
            _, original, address = self._unpacked[id(value)]
            # A stage may have changed the array in place.
            if data.tobytes() == original.tobytes():
                return address
        return self._put(data)

    def _fetched(self, address: Any, make: Callable[[memoryview], Any]) -> Any:
        value = make(data := self._get(address))
        self._unpacked[id(value)] = value, data, address
        return value


def _name_of(kind: type) -> str:
    if "<locals>" in kind.__qualname__:
        raise TypeError(f"a page's state cannot hold {kind.__name__}, which is defined inside a function")
    return f"{kind.__module__}:{kind.__qualname__}"


def _class_named(name: str, fits: Callable[[type], bool]) -> Any:
    """Only from modules that are loaded, so that a stored file cannot cause an import."""
    module, _, path = name.partition(":")
    found = reduce(lambda owner, part: getattr(owner, part, None), path.split("."), sys.modules.get(module))
    if not (isinstance(found, type) and fits(found)):
        raise SetupError(f"A page's state holds {name}, which the pipeline's module does not import.")
    return found
