"""The index finds what comparing with every source finds, and its cache costs at most time."""

import os
import pickle
import random
from pathlib import Path

import pytest
from rapidfuzz.distance import Indel

from nmt_cli import Memory
from nmt_cli.memory import cache, index
from nmt_cli.store import writer


@pytest.fixture
def cached(monkeypatch, tmp_path):
    """Every file counts as large. Return the folder of indices."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "LARGE_BYTES", 0)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    return tmp_path / "cache" / "nmt" / "memories"


def target_of(name="m.tsv"):
    memory = Memory.load(name, "en-de")
    (match,) = memory.close("The dog sleeps", 4, 0.5)
    assert memory.exact(["The dog runs"]).pieces == [match.target]
    return match.target


def save(target, name="m.tsv"):
    Path(name).write_text(f"The dog runs\t{target}\n")


def test_a_match_is_bare_and_a_sentence_is_found_alone():
    memory = Memory()
    memory.add("Say <b>“hi”</b> &amp; go. It is late.", "Sag\xa0<b>hallo</b>. Es ist spät.")
    assert memory.close('say "HI" &amp; go.', 1, 0.35) == [("Say “hi” & go.", "Sag hallo.", 1)]
    assert memory.close("It is early.", 4, 0.7) == [("It is late.", "Es ist spät.", 0.75)]
    assert memory.close("", 4, 0) == Memory().close("It is late.", 4, 0) == []


@pytest.mark.parametrize("is_stored", [False, True])
def test_the_best_match_is_that_of_brute_force(is_stored, request, monkeypatch):
    if is_stored:
        request.getfixturevalue("cached")
    monkeypatch.setattr(index, "_POSTINGS", 300)
    chance = random.Random(0)

    def words(count):
        return [f"w{int(2000 ** chance.random())}" for _ in range(count)]

    sources = [words(chance.randrange(6, 20)) for _ in range(1000)]
    Path("m.tsv").write_text("".join(f"{' '.join(each)}\tx\n" for each in sources))
    memory = pickle.loads(pickle.dumps(Memory.load("m.tsv", "en-de")))
    for source in sources[:50]:
        text = [words(1)[0] if place % 4 == 1 else word for place, word in enumerate(source)]
        best = max(Indel.normalized_similarity(text, each) for each in sources)
        assert memory.close(" ".join(text), 4, 0.35)[0].similarity == best


def test_an_index_is_private_and_is_built_once_for_each_content(cached, monkeypatch):
    save("eins")
    assert target_of() == "eins"
    assert cached.stat().st_mode & 0o077 == 0
    with monkeypatch.context() as patch:
        patch.delattr("nmt_cli.memory.reading.entries_of")
        assert target_of() == "eins"
    status = Path("m.tsv").stat()
    save("zwei")
    os.utime("m.tsv", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert target_of() == "zwei"
    assert len(list(cached.iterdir())) == 1


def test_the_least_recently_used_index_goes(cached, monkeypatch):
    monkeypatch.setattr(cache, "KEPT_INDICES", 2)
    for name in ("a.tsv", "b.tsv", "c.tsv"):
        save("eins", name)
        target_of(name)
    assert len(list(cached.iterdir())) == 2


def test_a_damaged_index_is_built_again(cached):
    save("eins")
    target_of()
    (folder,) = cached.iterdir()
    for pattern in ("*.store", "*.term", "meta.json", ".checksum"):
        path = next(folder.glob(pattern))
        damaged = path.read_bytes()[::-1]
        path.write_bytes(damaged)
        assert target_of() == "eins"
        assert not path.exists() or path.read_bytes() != damaged


def test_a_cache_that_is_busy_or_cannot_be_written_is_left_alone(cached, monkeypatch):
    save("eins")
    target_of()
    (folder,) = cached.iterdir()
    writer.remove(folder)
    with writer.locked(cached / f".{folder.name}.lock{writer.PARTIAL}"):
        assert target_of() == "eins"
    assert not folder.exists()
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null")
    assert target_of() == "eins"
