import random
import re
from pathlib import Path

import lxml.html
import pytest
import sacrebleu

from tests.evaluation.helpers import scored, write
from tests.evaluation.test_inputs import dataset, doc, ref, src
from tests.helpers import nmt, refused


def report(*arguments):
    nmt("bleu", *arguments, "--report", "report.html")
    return lxml.html.parse("report.html").getroot()


def tables(page, section):
    """Each table's rows, as the texts of their cells."""
    return [
        [[cell.text_content() for cell in row] for row in table.xpath(".//tr[td]")]
        for table in page.xpath(f"//section[@id='{section}']//table")
    ]


def examples(page, section):
    """For each list of lines, a map from their numbers to their texts."""
    return [
        {
            int(each.findtext("h3").split()[1]): [dd.text_content() for dd in each.iter("dd")]
            for each in group.iter("article")
        }
        for group in page.xpath(f"//section[@id='{section}']/details")
    ]


def in_range(value, label):
    first, *last = map(int, re.findall(r"\d+", label))
    return first <= value and ("+" in label or value <= max([first, *last]))


def bars(*scores):
    return "".join(f"{letter}{score:.1f}" for letter, score in zip("ABC", scores, strict=False))


@pytest.fixture
def texts():
    """Two references and three systems, which are noisy copies of lines of many lengths."""
    draw = random.Random(0)
    words = [f"w{n}" for n in range(150)]
    weights = [1 / rank for rank in range(1, 151)]
    lines = [draw.choices(words, weights, k=k) for k in (1, 2, 9, 10, 19, 20, 45, 60, *[7] * 12)]
    texts = {}
    for name, noise in {"ref": 0, "ref2": 0.2, "a": 0.3, "b": 0.3, "c": 0.5}.items():
        texts[name] = [
            " ".join(draw.choice([*words, ""]) if draw.random() < noise else w for w in line)
            for line in lines
        ]
        write(name, *texts[name])
    return texts


SYSTEMS = "--hyp", "a", "--hyp", "b", "--hyp", "c"


def test_the_scores_are_those_of_the_terminal(texts):
    page = report("ref", *SYSTEMS, "--seed", 3)
    (rows,) = tables(page, "scores")
    for row, result in zip(rows, scored("ref", *SYSTEMS, "--seed", 3), strict=True):
        for cell, metric in zip(row[1:], ("bleu", "chrf"), strict=False):
            test = result["bootstrap"][metric]
            assert cell.startswith(f"{result[metric]:.2f} ±\xa0{test['ci']:.2f}")
            assert test["p_value"] is None or cell.endswith(f"p = {test['p_value']:.4f}")
            assert result["signatures"][metric] in page.text_content()
    assert "worse" in rows[2][1]
    assert "fewer than 100 lines" in page.text_content()


def test_one_system_gets_sacrebleus_interval(texts, monkeypatch):
    monkeypatch.delenv("SACREBLEU_SEED", raising=False)
    expected = sacrebleu.BLEU().corpus_score(texts["a"], [texts["ref"]], n_bootstrap=1000)
    page = report("ref", "--hyp", "a")
    assert tables(page, "scores")[0][0][1] == f"{expected.score:.2f} ±\xa0{expected._ci:.2f}"
    assert not examples(page, "largest-differences")


def test_each_length_is_scored_as_a_corpus(texts):
    charts = tables(report("ref", "ref2", *SYSTEMS), "sentence-length")
    for rows, score in zip(charts, (sacrebleu.corpus_bleu, sacrebleu.corpus_chrf), strict=True):
        assert [row[0] for row in rows] == ["1–9", "10–19", "20–29", "40–59", "60+"]
        for label, size, shown in rows:
            lines = [n for n, line in enumerate(texts["ref"]) if in_range(len(line.split()), label)]
            part = {name: [text[n] for n in lines] for name, text in texts.items()}
            assert int(size) == len(lines)
            assert shown == bars(
                *(score(part[x], [part["ref"], part["ref2"]]).score for x in "abc")
            )


def test_the_f_measure_by_frequency_equals_a_brute_force_count(texts):
    (rows,) = tables(report("ref", "--hyp", "a"), "word-frequency")
    wanted, written = (" ".join(texts[name]).split() for name in ("ref", "a"))
    matched = []
    for reference, hypothesis in zip(texts["ref"], texts["a"], strict=True):
        unused = reference.split()
        for word in hypothesis.split():
            if word in unused:
                unused.remove(word)
                matched.append(word)
    assert sum(int(size) for _, size, _ in rows) == len(wanted)
    for label, _, shown in rows:
        both, ours, theirs = (
            sum(in_range(wanted.count(word), label) for word in words)
            for words in (matched, written, wanted)
        )
        assert shown == bars(200 * both / (ours + theirs))


def test_a_word_is_wrong_only_if_all_references_say_so():
    write("ref", "the big cat", "the cat and the cat", "the cat", "the end")
    write("ref2", "the large cat", "the cat or the cat", "", "the end")
    write("hyp", "a large Cat", "the dog and the dog", "the dog", "the end")
    page = report("ref", "ref2", "--hyp", "hyp", "--lowercase")
    missed, added, usually_missed, usually_added = tables(page, "missed-and-added-words")
    assert missed == [["cat", "3 of 4"], ["the", "1 of 5"]]
    assert usually_missed == missed[:1]
    assert added == usually_added == [["dog", "3 of 3"], ["a", "1 of 1"]]


def test_lines_are_ranked_by_sentence_chrf(texts):
    page = report("ref", *SYSTEMS)
    a, b, c = (
        [sacrebleu.sentence_chrf(h, [r]).score for h, r in zip(texts[x], texts["ref"], strict=True)]
        for x in "abc"
    )

    def leads(ours, theirs):
        gaps = {n: x - y for n, (x, y) in enumerate(zip(ours, theirs, strict=True), 1) if x > y}
        return sorted(gaps, key=gaps.get, reverse=True)[:10]

    worst = [leads([100] * len(a), each) for each in (a, b, c)]
    assert list(map(list, examples(page, "worst-lines"))) == worst
    differences = [leads(b, a), leads(a, b), leads(c, a), leads(a, c)]
    assert list(map(list, examples(page, "largest-differences"))) == differences


def test_chinese_is_counted_by_character_and_shown_as_written():
    write("ref.zh", *["我喜欢猫。"] * 2)
    systems = "--hyp", write("a", *["我喜欢狗。"] * 2), "--hyp", write("b", *["我喜欢猫。"] * 2)
    page = report("ref.zh", *systems, "--source", write("src", *["I like cats."] * 2))
    assert tables(page, "missed-and-added-words")[0] == [["猫", "2 of 2"]]
    once = {1: ["I like cats.", "我喜欢猫。", "我喜欢猫。", "我喜欢狗。"]}
    assert examples(page, "largest-differences") == [once, {}]
    assert page.xpath("//dd/mark/text()") == ["猫", "狗"]


@pytest.mark.parametrize("options", [["--tokenize", "none"], ["--paper"]])
def test_text_stays_text(options):
    lines = [
        "<script>x</script> {style}",
        '" <img src=x> &amp; </dd>',
        "<!-- & <u>",
        "</table> <u>",
    ]
    names = [write(f"<u>{n}&lt;", line) for n, line in enumerate(lines)]
    source, reference, a, b = names
    page = report(reference, "--hyp", a, "--hyp", b, "--source", source, *options)
    assert not page.xpath("//script | //img | //u | //comment() | //*[@src]")
    assert all(link.startswith("#") for link in page.xpath("//@href"))
    assert examples(page, "worst-lines") == [{1: [*lines[:2], line]} for line in lines[2:]]
    assert all(name in page.text_content() for name in names[1:])
    assert tables(page, "missed-and-added-words")[0][0][0] == '"'


def test_blank_lines_are_neither_measured_nor_listed():
    write("ref", "a b", "", "c", "")
    page = report("ref", "--hyp", write("hyp", "", "x", "c", ""), "--source", write("src", *"123"))
    assert examples(page, "worst-lines") == [{1: ["1", "a b", ""]}]
    assert tables(page, "sentence-length")[0][0][:2] == ["1–9", "2"]


def test_an_xml_test_set_brings_its_source():
    suite = doc("suite", src(2), attributes='testsuite="terms"')
    xml = dataset("ref.xml", suite, doc("a", src(1), ref("A", "eins")))
    source = lxml.html.parse(xml).xpath("//doc[@id='a']/src//seg/text()")
    write("hyp", "x", "y", "zwei")
    for options, expected in (
        ([], source),
        (["--source", xml], source),
        (["--source", write("src", "x", "y", "one")], ["one"]),
    ):
        page = report(xml, "--hyp", "hyp", *options)
        assert examples(page, "worst-lines") == [{1: [*expected, "eins", "zwei"]}]


def test_the_stored_test_set_brings_its_source(data, corpus):
    sources, targets = ((corpus / f"test.{x}").read_text().splitlines() for x in ("en", "de"))
    page = report("--data", data, "--hyp", write("hyp", *targets[:-1], "?"))
    assert examples(page, "worst-lines") == [{len(sources): [sources[-1], targets[-1], "?"]}]


def test_the_models_own_translation_is_reported(data, model):
    (result,) = scored("--data", data, "-m", model, "--report", "report.html")
    ((row,),) = tables(lxml.html.parse("report.html"), "scores")
    assert str(model) in row[0]
    assert row[1].startswith(f"{result['bleu']:.2f} ±")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--report", "old.html", "--source", "missing"], "Cannot read missing"),
        (["--report", "old.html", "--source", "long"], "long has 3 lines, but ref has 2"),
        (["--report", "old.html", "--source", "old.html"], "old.html is the input"),
        (["--report", "long"], "must end in .html"),
        (["--report", "long/x.html", "--source", "missing"], "Cannot write long/x.html"),
    ],
)
def test_a_refusal_changes_no_file(options, message):
    write("long", *"abc")
    write("old.html", *"ab")
    write("ref", *"ab")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in refused("bleu", "ref", "--hyp", "ref", *options)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_each_line_has_sacrebleus_sentence_scores(texts):
    arguments = "ref", "ref2", *SYSTEMS, "--per-line", "--chrf-word-order", 2
    expected = [
        {
            "line": n + 1,
            "system": name,
            "bleu": sacrebleu.sentence_bleu(texts[name][n], references).score,
            "chrf": sacrebleu.sentence_chrf(texts[name][n], references, word_order=2).score,
        }
        for n, references in enumerate(zip(texts["ref"], texts["ref2"], strict=True))
        for name in "abc"
    ]
    assert scored(*arguments) == expected
    rows = ["{line}\t{system}\t{bleu:.4f}\t{chrf:.4f}".format(**each) for each in expected]
    assert nmt("bleu", *arguments).stdout.splitlines() == rows


def test_the_papers_bleu_is_smoothed_for_a_line():
    arguments = write("ref", "a b-c d"), "--hyp", write("hyp", "a b-x d"), "--paper", "--per-line"
    (line,) = scored(*arguments)
    assert line["bleu"] == sacrebleu.sentence_bleu("a b + x d", ["a b + c d"]).score > 0
