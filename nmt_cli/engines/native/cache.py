"""Packed int8 weights on disk, so that a second start does not quantise again."""

from contextlib import suppress
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from nmt_cli.engines.native.int8 import Array
from nmt_cli.engines.native.memory import Arena
from nmt_cli.engines.native.packing import pack
from nmt_cli.errors import NmtError
from nmt_cli.store import writer
from nmt_cli.store.cache import cache_folder
from nmt_cli.store.checkpoint import Checkpoint
from nmt_cli.store.tensor_file import TensorFile, write_safetensors

KEPT_FILES = 8  # The cache keeps this many of the most recently used files.
_PACKERS = [
    Path(__file__).with_name(f"{name}.py") for name in ("packing", "tokens", "int8", "structures")
]


def packed_weights(loaded: Checkpoint, int8: bool, short_sum_words: int) -> dict[str, Array]:
    """A cache that is missing, damaged, in use or read-only costs time and nothing else."""
    shape, weights, path = loaded.config.architecture, loaded.weights, None
    if int8 and isinstance(weights, TensorFile):
        # The times count too: a file that has been written to is read, and so verified, again.
        status = weights.path.stat()
        key = weights.fingerprint, status.st_mtime_ns, status.st_ctime_ns, shape, short_sum_words
        name = xxh3_128_hexdigest(repr(key).encode() + b"".join(map(Path.read_bytes, _PACKERS)))
        path = cache_folder() / "packed" / f"{name}.safetensors"
        with suppress(NmtError, OSError):
            return _read(path)
    arena = Arena()
    packed = {k: arena.copy(array) for k, array in pack(shape, weights, int8, short_sum_words)}
    if path:
        with suppress(NmtError, OSError):
            _write(path, packed)
    return packed


def _read(path: Path) -> dict[str, Array]:
    arena = Arena()
    with TensorFile(path, remedy="") as file:
        packed = {name: arena.copy(array) for name, array in file.items()}
    with suppress(OSError):
        path.touch()
    return packed


def _write(path: Path, packed: dict[str, Array]) -> None:
    with writer.staged(path) as aside:
        write_safetensors(aside, packed, {})
    files = sorted(path.parent.glob("*.safetensors"), key=lambda file: file.stat().st_mtime)
    for file in files[:-KEPT_FILES]:
        file.unlink()
