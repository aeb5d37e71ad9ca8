import gzip
import random
import shutil
from contextlib import suppress
from pathlib import Path
from xml.sax.saxutils import escape

import pytest
import sacrebleu
from sacrebleu.dataset.wmt_xml import WMTXMLDataset

from nmt_cli import NmtError
from nmt_cli.corpus.formats import wmt_xml
from nmt_cli.evaluation.inputs import Reader
from nmt_cli.reporting import Reporter
from nmt_cli.text.lines import read_bytes
from tests.evaluation.helpers import scored, write
from tests.helpers import nmt, refused

A = ["Q&A am 3. Mai in Ulm.", "Es regnet heute sehr stark.", "Wir fahren morgen nach Bonn."]
B = ["Fragen am 3. Mai in Ulm.", "Heute regnet es sehr stark.", "Morgen fahren wir nach Bonn."]
OURS = ["Q&A am 3. Mai.", "Heute regnet es sehr.", "Wir fahren morgen nach Ulm."]
# One Hindi letter, as one character and as NFC spells it.
COMPOSED, DECOMPOSED = (f"वह रो{letter} घर जाता है" for letter in ("\u095b", "\u091c\u093c"))


def figures(*arguments):
    return [(result["bleu"], result["chrf"]) for result in scored(*arguments)]


def expected(hypotheses, *references):
    metrics = sacrebleu.corpus_bleu, sacrebleu.corpus_chrf
    return tuple(metric(hypotheses, references).score for metric in metrics)


def part(tag, attributes, *lines):
    """A line that is None is left out."""
    segs = (f'<seg id="{n}">{escape(s)}</seg>' for n, s in enumerate(lines, 1) if s is not None)
    return f"<{tag} {attributes}><p>{''.join(segs)}</p></{tag}>"


def src(count):
    return part("src", 'lang="en"', *(f"Source {n}." for n in range(count)))


def ref(translator, *lines, language="de"):
    return part("ref", f'lang="{language}" translator="{translator}"', *lines)


def hyp(system, *lines):
    return part("hyp", f'language="de" system="{system}"', *lines)


def doc(name, *parts, attributes=""):
    return "\n".join([f'<doc id="{name}" origlang="en" {attributes}>', *parts, "</doc>"])


def dataset(name, *docs):
    start = "<?xml version='1.0' encoding='utf-8'?>", '<dataset id="t"><collection id="general">'
    return write(name, *start, *docs, "</collection></dataset>")


SUITE = doc("suite", src(1), attributes='testsuite="terms"')


@pytest.fixture
def xml():
    """Three segments to score, after a test suite. B left one out, and nobody translated one."""
    first = doc("a", src(3), ref("A", A[0], None, A[1]), ref("B", None, None, B[1]))
    return dataset("ref.xml", SUITE, first, doc("b", src(1), ref("B", B[2]), ref("A", A[2])))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: write("ref", text),
        lambda text: write("ref.csv", f'"{text}"'),
        lambda text: write("ref.sgm", f'<doc docid="a"><seg id="1">{text}</seg></doc>'),
        lambda text: dataset("ref.xml", doc("a", src(1), ref("A", text))),
    ],
    ids=["text", "csv", "sgml", "xml"],
)
def test_text_is_not_normalised(save):
    for reference, output in ((COMPOSED, DECOMPOSED), (DECOMPOSED, COMPOSED)):
        (result,) = figures(save(reference), "--hyp", write("hyp", output))
        assert result == expected([output], [reference])
        assert result[0] < 50
        assert "another Unicode form" in nmt("bleu", save(reference), "--hyp", "hyp").stderr
        assert nmt("bleu", save(output), "--hyp", "hyp").stderr == ""


def test_hypotheses_are_normalised_to_meet_the_stored_test_set(corpus):
    for language, line in (("en", "He goes home daily."), ("hi", COMPOSED)):
        write(f"test.{language}", line)
    for split in ("train", "valid"):
        shutil.copy(corpus / "test.en", f"{split}.en")
        shutil.copy(corpus / "test.de", f"{split}.hi")
    nmt("preprocess", "--langs", "en-hi")
    result = nmt("bleu", "--hyp", "test.hi")
    assert result.stdout.startswith("BLEU 100.00")
    assert "name the reference file" in result.stderr
    assert nmt("bleu", "--hyp", write("hyp", DECOMPOSED)).stderr == ""


def test_references_side_by_side():
    files = write("ref", *map("\t".join, zip(A, B, strict=True))), "--hyp", write("hyp", *OURS)
    assert figures(*files, "--num-refs", 2) == [expected(OURS, A, B)]
    assert "add --num-refs 2" in refused("bleu", *files)
    assert "No line of ref has 3" in refused("bleu", *files, "--num-refs", 3)
    joined = list(map(" ".join, zip(A, B, strict=True)))
    assert figures(*files, "--num-refs", 1) == [expected(OURS, joined)]
    assert "have a tab" in nmt("bleu", "hyp", "--hyp", "ref").stderr


def test_a_missing_or_surplus_column():
    arguments = "ref", "--hyp", write("hyp", *OURS), "--num-refs", 2
    write("ref", f"{A[0]}\t\r", f"\t{B[1]}\t", A[2])
    assert figures(*arguments) == [expected(OURS, [A[0], B[1], A[2]])]
    write("ref", "a\tb", "a\tb\tc", "a\tb")
    assert "ref, line 2: there are 3" in refused("bleu", *arguments)


@pytest.mark.parametrize(
    "lines", [[A[0].replace(" ", "\t"), *A[1:]], [f"{line}\t" for line in A]], ids=["stray", "end"]
)
def test_other_tabs_are_white_space(lines):
    assert figures(write("ref", *lines), "--hyp", write("hyp", *OURS)) == [expected(OURS, A)]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.tmx", "<tmx><body/></tmx>", "is a TMX memory"),
        ("a.xml", "<html><p>Hallo</p></html>", "starts with <html>"),
        ("a", '{"source": "Hi.", "hypotheses": []}', "is JSON lines"),
    ],
)
def test_other_formats_are_not_scored_as_text(name, text, message):
    assert message in refused("bleu", write(name, text), "--hyp", name)


def test_xml_is_scored_on_the_segments_that_sacrebleu_takes(xml):
    fields = WMTXMLDataset._unwrap_wmt21_or_later(xml)
    references = [[line or None for line in fields[f"ref:{name}"]] for name in "AB"]
    assert references == [A, [None, *B[1:]]]
    right = [expected(OURS, *references)]
    assert figures(xml, "--hyp", write("scored", *OURS)) == right
    assert figures(xml, "--hyp", write("all", "suite", OURS[0], "unscored", *OURS[1:])) == right
    last, first = doc("b", src(1), hyp("X", OURS[2])), hyp("X", OURS[0], "unscored", OURS[1])
    assert figures(xml, "--hyp", dataset("no-suffix", last, doc("a", src(3), first))) == right
    assert "Leaving out 2 of the 5 segments" in nmt("bleu", xml, "--hyp", "all").stderr
    assert "has 4 lines" in refused("bleu", xml, "--hyp", write("hyp", *OURS, "more"))


def test_xml_markup_earns_nothing():
    reference = dataset("ref.xml", doc("a", src(3), ref("A", *A)))
    output = dataset("hyp.xml", doc("a", src(3), hyp("X", *["xyz"] * 3)))
    assert figures(reference, "--hyp", output) == [expected(["xyz"] * 3, A)] == [(0, 0)]


def test_one_xml_file_holds_references_and_systems():
    path = dataset("all.xml", doc("a", src(3), ref("A", *A), hyp("X", *OURS), hyp("Y", *B)))
    assert [result["system"] for result in scored(path)] == ["all.xml:X", "all.xml:Y"]
    assert figures(path) == figures(path, "--hyp", path) == [expected(OURS, A), expected(B, A)]


def test_xml_gives_the_target_language():
    path = dataset("ref.xml", doc("a", src(1), ref("A", "今天天气很好", language="zh")))
    assert "tok:zh|" in nmt("bleu", path, "--hyp", write("hyp", "今天")).stdout


def test_xml_as_windows_saves_it(xml):
    text = Path(xml).read_text().replace("utf-8", "utf-16").replace("\n", "\r\n")
    Path("REF.XML.gz").write_bytes(gzip.compress(text.encode("utf-16")))
    assert figures("REF.XML.gz", "--hyp", write("hyp", *OURS)) == figures(xml, "--hyp", "hyp")


@pytest.mark.parametrize(
    ("docs", "message"),
    [
        ([doc("a", src(3))], "bad.xml has no system's output"),
        ([doc("z", src(1), hyp("X", "x"))], "none of the segments"),
        ([doc("a", src(3), hyp("X", "x", "y", "z"))], "segment 1 in document b"),
        ([doc("a", src(1), hyp("X", "x", "y"))], "line 5: segment 2 of document a has no source"),
        ([doc("a", src(1)), doc("a", src(1))], "line 7: segment 1 of document a is there twice"),
        ([doc("a", src(1), ref("A", "x"), ref("B", "x", language="fr"))], "is in fr, but"),
        ([src(1)], "outside every <doc>"),
        (["<row>1</row>"], "not a test set"),
        (["<doc>"], "not well-formed"),
    ],
)
def test_faulty_xml_is_named(xml, docs, message):
    assert message in refused("bleu", xml, "--hyp", dataset("bad.xml", *docs))


def test_xml_without_references_is_no_reference():
    assert "no reference" in refused("bleu", dataset("a.xml", doc("a", src(1))), "--hyp", "a.xml")


def test_xml_as_a_corpus(xml):
    path = Path(xml)
    units = list(wmt_xml.read_units(path, read_bytes(path), "utf-8"))
    assert {unit[3:5] for unit in units} == {("en", "de")}
    pairs = [unit[:3] for unit in units]
    assert pairs == [(7, "Source 0.", A[0]), (7, "Source 2.", A[1]), (12, "Source 0.", A[2])]
    sides = (
        wmt_xml.read_side(path, read_bytes(path), "utf-8", side) for side in ("source", "target")
    )
    sources, targets = map(list, sides)
    assert (len(sources), targets) == (5, ["", A[0], "", *A[1:]])


def test_sgml_scores_as_its_plain_text_does():
    def document(system, *lines):
        segments = (f'<seg id="{n}">{line}</seg>' for n, line in enumerate(lines, 1))
        return [f'<doc sysid="{system}" docid="news">', *segments, "</doc>"]

    a, b = ["Q&A am 3. Mai in Ulm.", "Es regnet."], ["Fragen am 3. Mai.", "Es regnet sehr."]
    ours = ["Q&A am 3. Mai.", "Es regnet sehr."]
    write("ref.de.sgm", "<refset>", *document("A", *a), *document("B", *b), "</refset>")
    write("hyp.sgm", "<tstset>", *document("ours", *ours), "</tstset>")
    (plain,) = scored(write("a.de", *a), write("b", *b), "--hyp", write("hyp", *ours), "--paper")
    assert scored("ref.de.sgm", "--hyp", "hyp.sgm", "--paper") == [plain | {"system": "hyp.sgm"}]


def test_sgml_documents_are_paired_by_id():
    texts = {"a": "Es regnet heute sehr stark.", "b": "Wir fahren morgen nach Ulm."}

    def documents(name, order, prefix=""):
        lines = (f'<doc docid="{prefix}{d}"><seg id="1">{texts[d]}</seg></doc>' for d in order)
        return write(name, *lines)

    ab, ba = documents("ab.sgm", "ab"), documents("ba.sgm", "ba")
    assert scored(ab, "--hyp", ba)[0]["bleu"] == pytest.approx(100)
    crossed = write("crossed", texts["b"], texts["a"])
    assert scored(ab, ba, "--hyp", crossed)[0]["bleu"] < 20
    assert "by position" in nmt("bleu", ab, "--hyp", documents("x.sgm", "ab", "x")).stderr


def test_sgml_text_may_stand_on_its_own_line():
    segments = (f'<seg\xa0id="{n}">\n{line}\n</seg>' for n, line in enumerate(A, 1))
    path = write("ref", '<refset><doc docid="a">', *segments)
    assert figures(path, "--hyp", write("hyp", *OURS)) == [expected(OURS, A)]


def test_a_segment_without_its_start_tag_is_named():
    path = write("ref.sgm", '<seg id="1">One</seg>', "Two</seg>")
    assert "ref.sgm, line 2: add the <seg>" in refused("bleu", path, "--hyp", path)


@pytest.mark.parametrize("kind", ["xml", "sgml"])
def test_mangled_markup_is_read_or_refused(xml, kind):
    segments = "".join(f'<seg id="{n}">{line} &#228;</seg>\n' for n, line in enumerate(A))
    sample = f'<refset>\n<doc docid="a" sysid="A">\n{segments}</doc>\n</refset>\n'.encode()
    sample = Path(xml).read_bytes() if kind == "xml" else sample
    pieces = [b"", b"<", b">", b'"', b"&#", b"<![", b"<!--", b"\xff", b"\0", b"<seg>", b"</doc>"]
    draw, read = random.Random(0), 0
    for _ in range(300):
        content = bytearray(sample)
        for _ in range(draw.randint(1, 3)):
            start, other = draw.randrange(len(content)), draw.randrange(len(sample))
            piece = draw.choice([*pieces, sample[other : other + 60]])
            content[start : start + draw.choice([0, 1, 8])] = piece
        path = Path("mangled.xml" if kind == "xml" else "mangled.sgm")
        path.write_bytes(content)
        with suppress(NmtError):
            read += len(Reader("utf-8", Reporter()).references([path])) > 0
    assert 0 < read < 300
