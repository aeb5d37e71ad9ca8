"""safetensors files, read and written one tensor at a time, with a checksum for each.

The safetensors library maps the file, so whoever overwrites it changes a loaded model or kills
its process. It also needs every tensor in memory to write one file.
"""

import json
import math
import os
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest, xxh3_128_hexdigest

from nmt_cli.model.architecture import Weights
from nmt_cli.store import manifest

_TYPES = {
    "F64": ("float64", 8),
    "F32": ("float32", 4),
    "F16": ("float16", 2),
    "BF16": ("bfloat16", 2),
    "I64": ("int64", 8),
    "I32": ("int32", 4),
    "I16": ("int16", 2),
    "I8": ("int8", 1),
    "U64": ("uint64", 8),
    "U32": ("uint32", 4),
    "U16": ("uint16", 2),
    "U8": ("uint8", 1),
    "BOOL": ("bool", 1),
}
_CODES = {name: code for code, (name, _) in _TYPES.items()}
_METADATA = "__metadata__"
_CHECKSUMS = "xxh3"  # In the metadata: a checksum for each tensor, and one for the other metadata.
_MAX_HEADER_BYTES = 100_000_000  # The format's limit.
_ENTRY_BYTES = 160  # Room in the header for a tensor's type, shape, offsets and checksum.


class _Entry(NamedTuple):
    start: int
    end: int
    code: str
    shape: tuple[int, ...]


class TensorFile(Mapping[str, NDArray[Any]]):
    """Each lookup reads a new array and verifies it. A fault is a DamagedError with `remedy`."""

    def __init__(self, path: Path, remedy: str) -> None:
        self.path, self._remedy = path, remedy
        self._lock = threading.Lock()
        with manifest.reading(path, remedy):
            self._file = path.open("rb")  # Stays the same file if training replaces the name.
            try:
                self._read_header()
            except BaseException:
                self._file.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __getitem__(self, name: str) -> NDArray[Any]:
        entry = self._entries[name]
        if entry.code == "BF16":
            import ml_dtypes  # noqa: F401  Importing it gives numpy its bfloat16.
        with manifest.reading(self.path, self._remedy):
            content = self._read(entry.start, entry.end)
            if self.checksums and xxh3_64_hexdigest(content.data) != self.checksums[name]:
                raise ValueError(f"{name} does not match its checksum")
            return content.view(_TYPES[entry.code][0]).reshape(entry.shape)

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: entry.shape for name, entry in self._entries.items()}

    @property
    def fingerprint(self) -> str:
        """Equal for equal tensors. Only a file without checksums has to be read for it."""
        checksums = self.checksums or {name: xxh3_64_hexdigest(_bytes(self[name])) for name in self}
        rows = [(name, e.code, e.shape, checksums[name]) for name, e in self._entries.items()]
        return xxh3_128_hexdigest(json.dumps(sorted(rows)).encode())

    def ends_in_zeros(self) -> bool:
        """Whether the last 1% is zeros, as after a copy that reserved its space and broke off."""
        with manifest.reading(self.path, self._remedy):
            return not self._read(self._size - math.ceil(self._size / 100), self._size).any()

    def _read(self, start: int, end: int) -> NDArray[np.uint8]:
        content = np.empty(end - start, np.uint8)
        with self._lock:
            self._file.seek(self._offset + start)
            if self._file.readinto(content.data) != len(content):
                raise ValueError("it was cut short while it was being read")
        return content

    def _read_header(self) -> None:
        length = int.from_bytes(self._file.read(8), "little")
        self._offset = 8 + length
        self._size = os.fstat(self._file.fileno()).st_size - self._offset
        if not 0 < length <= _MAX_HEADER_BYTES or self._size < 0:
            raise ValueError("it has no safetensors header")
        header = manifest.parse(self._file.read(length))
        self.metadata: dict[str, str] = dict(header.pop(_METADATA, None) or {})
        self.checksums: dict[str, str] = manifest.parse(self.metadata.pop(_CHECKSUMS, "{}"))
        if self.checksums and self.checksums[_METADATA] != _checksum_of(self.metadata):
            raise ValueError("its header does not match its checksum")
        if self.checksums and (unlisted := header.keys() - self.checksums.keys()):
            raise ValueError(f"{min(unlisted)} has no checksum")
        entries = {name: _entry(name, fields) for name, fields in header.items()}
        self._entries = dict(sorted(entries.items(), key=lambda item: item[1]))
        starts = [entry.start for entry in self._entries.values()]
        if [*starts, self._size] != [0, *(entry.end for entry in self._entries.values())]:
            raise ValueError("it is not as long as its header says")


def write_safetensors(path: Path, tensors: Weights, metadata: Mapping[str, str]) -> None:
    """Looks up each of `tensors` once and lets it go, so they may be made on demand."""
    # The header comes first in the file but is known last. The format lets spaces pad it.
    room = len(json.dumps([metadata, *tensors, *tensors])) + _ENTRY_BYTES * (len(tensors) + 1)
    room += -room % 8
    header: dict[str, Any] = {}
    checksums = {_METADATA: _checksum_of(metadata)}
    with path.open("wb") as file:
        offset = file.seek(8 + room)
        for name, array in _aligned(tensors):
            start, content = file.tell() - offset, _bytes(array)
            file.write(content)
            checksums[name] = xxh3_64_hexdigest(content)
            header[name] = {
                "dtype": _CODES[array.dtype.name],
                "shape": array.shape,
                "data_offsets": (start, start + len(content)),
            }
        header[_METADATA] = {**metadata, _CHECKSUMS: json.dumps(checksums)}
        text = json.dumps(header, separators=(",", ":")).encode()
        assert len(text) <= room
        file.seek(0)
        file.write(room.to_bytes(8, "little") + text.ljust(room))


def _aligned(tensors: Weights) -> Iterator[tuple[str, NDArray[Any]]]:
    """An order in which each tensor starts at a multiple of its item size, for other readers."""
    uneven = []
    for name in tensors:
        array = np.asarray(tensors[name])
        if array.nbytes % 8:
            uneven.append((name, array))
        else:
            yield name, array
    yield from sorted(uneven, key=lambda item: -item[1].itemsize)


def _bytes(array: NDArray[Any]) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _checksum_of(metadata: Mapping[str, str]) -> str:
    return xxh3_64_hexdigest(json.dumps(metadata, sort_keys=True).encode())


def _entry(name: str, fields: Mapping[str, Any]) -> _Entry:
    (start, end), code, shape = fields["data_offsets"], fields["dtype"], tuple(fields["shape"])
    counts = all(type(number) is int and number >= 0 for number in (start, end, *shape))
    if not counts or code not in _TYPES or end - start != math.prod(shape) * _TYPES[code][1]:
        raise ValueError(f"its header is wrong about {name}")
    return _Entry(start, end, code, shape)
