"""safetensors files, read and written one tensor at a time, with a checksum for each.

The writer is our own, because the library's needs every tensor in memory at once.
"""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from xxhash import xxh3_64_hexdigest, xxh3_128_hexdigest

from nmt_cli.model.architecture import Weights
from nmt_cli.store import manifest

# These are the format's names for numpy's types.
_CODES = {"bool": "BOOL", "bfloat16": "BF16", "float16": "F16", "float32": "F32", "float64": "F64"}
_CODES |= {"int8": "I8", "int16": "I16", "int32": "I32", "int64": "I64"}
_CODES |= {"uint8": "U8", "uint16": "U16", "uint32": "U32", "uint64": "U64"}
_METADATA = "__metadata__"
_CHECKSUMS = "xxh3"  # This metadata key has a checksum for each tensor and for the other metadata.
_HEADER_BYTES_PER_TENSOR = 160  # They hold its type, shape, offsets and checksum.


class TensorFile(Mapping[str, NDArray[Any]]):
    """Each lookup reads a new array and verifies it. A fault is a DamagedError with `remedy`."""

    def __init__(self, path: Path, remedy: str) -> None:
        self.path = path
        self._remedy = remedy
        with manifest.reading(path, remedy):
            path.open("rb").close()  # The library would call an unreadable file missing.
            # With a mapping, whoever overwrote the file would change the model or kill the process.
            self._file: Any = safe_open(path, "numpy", backend="pread")
            self.metadata: dict[str, str] = self._file.metadata() or {}
            self.checksums: dict[str, str] = manifest.parse(self.metadata.pop(_CHECKSUMS, "{}"))
            if self.checksums and self.checksums[_METADATA] != _checksum_of(self.metadata):
                raise ValueError("its header does not match its checksum")
            slices = {name: self._file.get_slice(name) for name in self._file.offset_keys()}
            if self.checksums and (unlisted := slices.keys() - self.checksums.keys()):
                raise ValueError(f"{min(unlisted)} has no checksum")
        self.shapes = {name: tuple(tensor.get_shape()) for name, tensor in slices.items()}
        self._codes = {name: tensor.get_dtype() for name, tensor in slices.items()}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._file.__exit__(*error)

    def __iter__(self) -> Iterator[str]:
        return iter(self.shapes)

    def __len__(self) -> int:
        return len(self.shapes)

    def __contains__(self, name: object) -> bool:
        return name in self.shapes

    def __getitem__(self, name: str) -> NDArray[Any]:
        if (code := self._codes[name]) == "BF16":
            import ml_dtypes  # noqa: F401  Importing it gives numpy its bfloat16.
        with manifest.reading(self.path, self._remedy):
            if code not in _CODES.values():
                raise ValueError(f"{name} has the type {code}, which nmt cannot read")
            array: NDArray[Any] = self._file.get_tensor(name)
            if self.checksums and xxh3_64_hexdigest(_bytes(array)) != self.checksums[name]:
                raise ValueError(f"{name} does not match its checksum")
        return array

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


def _bytes(array: NDArray[Any]) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _checksum_of(metadata: Mapping[str, str]) -> str:
    return xxh3_64_hexdigest(json.dumps(metadata, sort_keys=True).encode())
