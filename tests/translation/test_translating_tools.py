"""Paragraphs, the trace, the prompt, and `Translator` in other people's programs."""

import itertools
import os
import pty
import random
import select
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from nmt_cli import LineError, NmtError
from nmt_cli.translation.source.sentences import find_sentences, gap_after
from tests.helpers import NMT, nmt


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("en", ["Dr. Lee paid $3.50 for it.", "Was it good?", "yes."]),
        ("de-CH", ["Am 3. Mai kam er z. B. zu spät.", "Gut."]),
        ("zh", ["他来了。", "你呢？", "好"]),
        ("hi", ["वह आया।", "वह गया।"]),
        ("src", ["One came.", "Two left."]),
    ],
)
def test_sentences_are_found_and_joined_again(language, sentences):
    text = ("" if language == "zh" else " ").join(sentences)
    assert [text[a:b] for a, b in find_sentences(text, language)] == sentences
    assert "".join(s + gap_after(s) for s in sentences).strip() == text


def test_splitting_into_sentences_loses_nothing():
    rng = random.Random(0)
    pieces = [*'.!?…。"“”()[]1', " ", " ", "Mr", "word", "Word", "字", "🦊", "a@b.c"]
    for _ in range(500):
        text, language = "".join(rng.choices(pieces, k=25)), rng.choice(["en", "de", "zh", "ar"])
        sentences = [text[a:b] for a, b in find_sentences(text, language)]
        assert "".join(sentences).replace(" ", "") == text.replace(" ", "")


def test_paragraphs_keep_their_lines(model, translator, sources):
    alone = [result.text for result in translator.translate(sources[:4])]
    Path("in").write_text(f"{' '.join(sources[:3])}\n\n{sources[3]}\n")
    result = nmt("translate", "in", "-m", model, "--split-sentences")
    assert result.stdout == f"{' '.join(alone[:3])}\n\n{alone[3]}\n"
    assert "too long" not in result.stderr


def test_the_trace_is_of_the_real_search(translator, sources):
    (expected,) = translator.translate(sources[:1], 4, nbest=4)
    result, (trace,) = translator.trace(sources[0], 4, nbest=4)
    assert [h.text for h in result.hypotheses] == [h.text for h in expected.hypotheses]
    assert trace.hypotheses == result.hypotheses
    ended = {}
    for step in trace.steps:
        assert len(step.kept) == 4 - len(ended)
        totals = [extension.logprob for extension in step.kept + step.pruned]
        assert len(step.pruned) == 3
        assert totals == sorted(totals, reverse=True)
        ended |= {e.logprob: e.prefix for e in step.kept if e.ended}
    assert ended == {h.logprob: h.text for h in trace.hypotheses}
    # At the first step, a wider beam keeps what this one pruned.
    _, (wider,) = translator.trace(sources[0], 7)
    first = trace.steps[0]
    assert [e.token for e in first.kept + first.pruned] == [e.token for e in wider.steps[0].kept]


def test_the_trace_leaves_the_output_alone_and_text_as_text(model, sources):
    Path("in").write_text(f"{sources[0]}\n\n[/red] \x1b[2J dog\n")
    plain, traced = (
        nmt("translate", "in", "-m", model, "--raw", *more) for more in ([], ["--trace"])
    )
    assert traced.stdout == plain.stdout
    assert "pruned" not in plain.stderr
    assert traced.stderr.count("Raw rank") == 2
    assert "[/red] \ufffd[2J dog" in traced.stderr


def test_a_terminal_gets_a_prompt_with_editing(model, translator, sources):
    ours, theirs = pty.openpty()
    command, environment = [*NMT, "translate", "-m", model], os.environ | {"TERM": "xterm"}

    def answer(keys):
        os.write(ours, keys.encode())
        shown = b""
        while not shown.endswith(b"en> "):
            assert select.select([ours], [], [], 120)[0], shown
            shown += os.read(ours, 4096)
        return shown.decode()

    expected = translator.translate(sources[:1])[0].text
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
    try:
        assert "from en to de" in answer("")
        assert expected in answer(
            f"{sources[0][5:]}\x01{sources[0][:5]}\r"
        )  # Ctrl-A: to the start.
        assert expected in answer("\x10\r")  # Ctrl-P: the line before.
        os.write(ours, b"\x04")
        assert process.wait(60) == 0
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)


def test_a_stream_reads_only_as_far_as_it_must(translator, sources):
    taken = []
    endless = (taken.append(line) or line for line in itertools.cycle(sources))
    results = translator.stream(endless, 2, read_ahead=4)
    assert not taken
    first = [result.text for result in itertools.islice(results, 6)]
    assert first == [result.text for result in translator.translate(sources[:6], 2)]
    assert len(taken) == 8


def test_a_stream_counts_lines_from_its_start(translator):
    with pytest.raises(LineError, match="Line 4: a line must be a string, not bytes"):
        list(translator.stream(["a", "b", "c", b"d"], read_ahead=2))


def test_a_misspelt_keyword_is_refused_with_the_nearest(translator):
    with pytest.raises(NmtError, match=r"no keyword glosary .* mean glossary"):
        translator.translate(["a"], glosary={})


def test_threads_share_one_translator(translator, sources):
    def work(job):
        lines = sources[job : job + 12]
        texts = [r.text for r in translator.translate(lines, 1 + job % 4, batch_size=5)]
        return texts, [round(s.logprob, 2) for s in translator.score(lines, texts)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [work(job) for job in range(8)]


@pytest.mark.parametrize(
    "call",
    [
        lambda t: t.translate(None),
        lambda t: t.translate([None]),
        lambda t: t.translate(["a"], beam=2.5),
        lambda t: t.translate(["\ud800. A"], split_sentences=True),
        lambda t: t.score(["a"], [3]),
        lambda t: t.translate(["a"], alpha="1"),
        lambda t: t.load(None),
        lambda t: t.trace(["a"]),
        lambda t: next(t.stream(["a"], read_ahead=0)),
    ],
)
def test_wrong_types_raise_the_librarys_error(translator, call):
    with pytest.raises(NmtError):
        call(translator)
