import random
import tracemalloc
from collections import UserDict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from nmt_cli.errors import DamagedError
from nmt_cli.store.tensor_file import TensorFile, write_safetensors

FILE = Path("tensors")
NUMBERS = np.random.default_rng(0).normal(size=(3, 5)) * 9
TENSORS = {
    "bytes": np.arange(3, dtype=np.uint8),
    "half": NUMBERS.astype(np.float16),
    "brain": NUMBERS.astype(ml_dtypes.bfloat16),
    'a "name" ä': NUMBERS.astype(np.float32),
    "scalar": np.array(7),
    "empty": np.zeros((0, 4), np.int32),
}


def read(path=FILE):
    with TensorFile(path, "") as file:
        return dict(file), file.metadata, file.fingerprint


def plain(tensors):
    return {name: (a.dtype, a.shape, a.tolist()) for name, a in tensors.items()}


def test_we_and_the_safetensors_library_read_each_other():
    write_safetensors(FILE, TENSORS, {"key": "value"})
    save_file(TENSORS, "theirs", {"key": "value"})
    ours, theirs = read(), read(Path("theirs"))
    assert plain(load_file(FILE)) == plain(ours[0]) == plain(theirs[0]) == plain(TENSORS)
    assert ours[1:] == theirs[1:]
    content = FILE.read_bytes()
    for name in ("half", "brain", 'a "name" ä'):
        assert content.index(TENSORS[name].tobytes()) % TENSORS[name].itemsize == 0


def test_the_fingerprint_follows_the_tensors_alone():
    def fingerprint(tensor, **metadata):
        write_safetensors(FILE, {"a": tensor}, metadata)
        return read()[2]

    first = fingerprint(NUMBERS)
    assert fingerprint(np.asfortranarray(NUMBERS), step="2") == first
    others = NUMBERS + 1e-9, NUMBERS.reshape(5, 3), NUMBERS.view(np.int64)
    assert first not in map(fingerprint, others)


def test_one_tensor_at_a_time_is_in_memory():
    class Generated(UserDict):
        def __getitem__(self, name):
            return np.ones(1 << 20, np.uint8)

    tracemalloc.start()
    write_safetensors(FILE, Generated(dict.fromkeys("abcdefghijkl")), {})
    with TensorFile(FILE, "") as file:
        write_safetensors(Path("copy"), file, {})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 << 20
    assert Path("copy").stat().st_size > 12 << 20


def test_any_changed_byte_is_noticed_or_harmless():
    write_safetensors(FILE, TENSORS, {"facts": "12345"})
    content, draw = FILE.read_bytes(), random.Random(0)
    for place in range(len(content)):
        if content[place : place + 2] == b"  ":
            continue
        byte = draw.choice(b'0123456789-e"[{\0\xff'.replace(content[place : place + 1], b""))
        FILE.write_bytes(content[:place] + bytes([byte]) + content[place + 1 :])
        try:
            again, metadata, _ = read()
        except DamagedError:
            continue
        assert metadata["facts"] == "12345", place
        assert plain(again) == plain(TENSORS), place


def test_a_file_cut_short_while_open_is_an_error_and_what_was_read_stays():
    ones = np.ones(1 << 16)
    write_safetensors(FILE, {"a": ones, "b": ones}, {})
    with TensorFile(FILE, "") as file:
        first = file["a"]
        FILE.write_bytes(b"")
        with pytest.raises(DamagedError, match="tensors is damaged"):
            file["b"]
    assert (first == 1).all()


def test_threads_go_on_reading_the_file_that_was_opened_after_it_is_replaced():
    tensors = {str(n): np.full(1 << 12, n) for n in range(64)}
    write_safetensors(FILE, tensors, {})
    with TensorFile(FILE, "") as file, ThreadPoolExecutor(4) as pool:
        write_safetensors(Path("new"), TENSORS, {})
        Path("new").replace(FILE)
        assert plain(dict(zip(file, pool.map(file.get, file), strict=True))) == plain(tensors)


def test_a_type_that_numpy_lacks_is_named():
    header = b'{"a":{"dtype":"F8_E4M3","shape":[2],"data_offsets":[0,2]}}'
    FILE.write_bytes(len(header).to_bytes(8, "little") + header + bytes(2))
    with pytest.raises(DamagedError, match="F8_E4M3"):
        read()
