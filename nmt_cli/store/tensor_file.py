"""safetensors files, read and written one tensor at a time, with a checksum for each.

The library parses and checks the header. numpy holds the bytes, because it asks for huge pages and
so reads twice as fast. The writer is ours, because the library's needs every tensor at once.
"""

import json
import math
import os
import threading
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from xxhash import xxh3_64_hexdigest, xxh3_128_hexdigest

from nmt_cli.model.architecture import Weights
from nmt_cli.store import manifest

# These are the format's names for numpy's types. The digits count the bits.
_TYPES = {"BF16": "bfloat16", "F16": "float16", "F32": "float32", "F64": "float64"}
_TYPES |= {"I8": "int8", "I16": "int16", "I32": "int32", "I64": "int64"}
_TYPES |= {"U8": "uint8", "U16": "uint16", "U32": "uint32", "U64": "uint64", "BOOL": "bool"}
_CODES = {name: code for code, name in _TYPES.items()}
_METADATA = "__metadata__"
_CHECKSUMS = "xxh3"  # This metadata key has a checksum for each tensor and for the other metadata.
_HEADER_BYTES_PER_TENSOR = 160  # They hold its type, shape, offsets and checksum.


class TensorFile(Mapping[str, NDArray[Any]]):
    """Each lookup reads a new array and verifies it. A fault is a DamagedError with `remedy`."""

    def __init__(self, path: Path, remedy: str) -> None:
        self.path = path
        self._remedy = remedy
        self._lock = threading.Lock()
        with manifest.reading(path, remedy):
            header = self._open()
            self.metadata: dict[str, str] = header.metadata() or {}
            self.checksums: dict[str, str] = manifest.parse(self.metadata.pop(_CHECKSUMS, "{}"))
            if self.checksums and self.checksums[_METADATA] != _checksum_of(self.metadata):
                raise ValueError("its header does not match its checksum")
            slices = {name: header.get_slice(name) for name in header.offset_keys()}
            if self.checksums and (unlisted := slices.keys() - self.checksums.keys()):
                raise ValueError(f"{min(unlisted)} has no checksum")
            self.shapes = {name: tuple(tensor.get_shape()) for name, tensor in slices.items()}
            self._codes = {name: tensor.get_dtype() for name, tensor in slices.items()}
            # The tensors lie end to end, up to the end of the file.
            self._spans, end = {}, os.fstat(self._file.fileno()).st_size
            for name in reversed(slices):
                size = math.prod(self.shapes[name]) * _item_size(self._codes[name])
                end -= size
                self._spans[name] = end, size

    def _open(self) -> Any:
        """Open the file, and return the library's view of its header."""
        while True:
            self._file = self.path.open("rb")
            weakref.finalize(self, self._file.close)
            header = safe_open(self.path, "numpy", backend="pread")
            if os.path.samestat(os.fstat(self._file.fileno()), self.path.stat()):
                return header  # Otherwise training has just replaced the file.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __iter__(self) -> Iterator[str]:
        return iter(self.shapes)

    def __len__(self) -> int:
        return len(self.shapes)

    def __contains__(self, name: object) -> bool:
        return name in self.shapes

    def __getitem__(self, name: str) -> NDArray[Any]:
        if (code := self._codes[name]) == "BF16":
            import ml_dtypes  # noqa: F401  Importing it gives numpy its bfloat16.
        start, size = self._spans[name]
        content = np.empty(size, np.uint8)
        with manifest.reading(self.path, self._remedy):
            with self._lock:
                self._file.seek(start)
                if self._file.readinto(content.data) != size:
                    raise ValueError("it was cut short while it was being read")
            if self.checksums and xxh3_64_hexdigest(content.data) != self.checksums[name]:
                raise ValueError(f"{name} does not match its checksum")
        return content.view(_TYPES[code]).reshape(self.shapes[name])

    @property
    def fingerprint(self) -> str:
        """Hash the tensors. Only a file without checksums has to be read for that."""
        checksums = self.checksums or {name: xxh3_64_hexdigest(_bytes(self[name])) for name in self}
        rows = [(name, self._codes[name], self.shapes[name], checksums[name]) for name in self]
        return xxh3_128_hexdigest(json.dumps(sorted(rows)).encode())


def write_safetensors(path: Path, tensors: Weights, metadata: Mapping[str, str]) -> None:
    """Look up each of `tensors` once and let it go, so that they can be made on demand."""
    # The header comes first in the file but is known last. The format lets spaces pad it.
    room = len(json.dumps([metadata, *tensors, *tensors]))
    room += _HEADER_BYTES_PER_TENSOR * (len(tensors) + 1)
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
    """Order the tensors so that each starts at a multiple of its item size, for other readers."""
    uneven = []
    for name in tensors:
        array = np.asarray(tensors[name])
        if array.nbytes % 8:
            uneven.append((name, array))
        else:
            yield name, array
    yield from sorted(uneven, key=lambda item: -item[1].itemsize)


def _item_size(code: str) -> int:
    if code not in _TYPES:
        raise ValueError(f"it has the type {code}, which nmt cannot read")
    return 1 if code == "BOOL" else int(code.lstrip("BFIU")) // 8


def _bytes(array: NDArray[Any]) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _checksum_of(metadata: Mapping[str, str]) -> str:
    return xxh3_64_hexdigest(json.dumps(metadata, sort_keys=True).encode())
