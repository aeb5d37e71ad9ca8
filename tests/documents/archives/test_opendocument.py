from pathlib import Path

import pytest

from nmt_cli import NmtError
from tests.documents.archives.helpers import edit, found, members, replaced, zipped
from tests.documents.helpers import SAMPLES, Fake, shout, translate_content, translated
from tests.documents.updating.helpers import run

GARDEN = (SAMPLES / "garden.odt").read_bytes()  # LibreOffice saved these two.
SLIDES = (SAMPLES / "slides.odp").read_bytes()


def with_paragraph(content):
    return replaced(GARDEN, "</office:text>", f"<text:p>{content}</text:p></office:text>")


@pytest.mark.parametrize(
    ("name", "part"),
    [("garden.odt", "content"), ("garden.odt", "styles"), ("slides.odp", "content")],
)
def test_all_text_is_translated(name, part):
    content = (SAMPLES / name).read_bytes()
    before, after = (
        "".join(found(each, f"{part}.xml", "//text:p//text() | //text:h//text()"))
        for each in (content, translated(name, content))
    )
    assert after == before.upper().replace("<NUMBER>", "<number>") != before  # That is a field.


def test_formatting_and_links_follow_their_words_and_fields_stay():
    content = with_paragraph(
        'Re<text:span>ad</text:span> <text:a xlink:href="b"><text:span text:style-name="T2">this'
        "</text:span></text:a> on page <text:page-number>one</text:page-number>."
    )
    source = 'Read <g id="1">this</g> on page <ph id="5"></ph>.'
    translator = Fake({source: 'Seite <ph id="5"></ph> &amp; <g id="1">das</g>'})
    (last,) = found(
        translate_content(translator, "a.odt", content),
        "content.xml",
        "//office:text/text:p[last()]",
    )
    assert list(last.itertext()) == ["Seite ", "one", " & ", "das"]
    assert [list(each.attrib.values()) for each in last[1].iter()] == [["b"], ["T2"]]


def test_the_language_and_its_direction_are_set():
    default = "//style:default-style[@style:family='paragraph']/*/@"
    assert found(translated("a.odt", GARDEN), "styles.xml", default + "fo:language") == ["de"]
    hebrew = translated("a.odt", GARDEN, langs="en-he")
    assert found(hebrew, "styles.xml", default + "style:language-complex") == ["he"]
    assert found(hebrew, "styles.xml", default + "style:writing-mode") == ["rl-tb"]


def test_a_slides_text_shrinks_to_fit():
    style = "//style:style[@style:name = //draw:custom-shape/@draw:style-name]"
    path = f"{style}/*/@style:shrink-to-fit"
    assert "true" not in found(SLIDES, "content.xml", path)
    assert set(found(translated("a.odp", SLIDES), "content.xml", path)) == {"true"}


def test_an_edit_keeps_its_formatting_when_a_save_renames_the_styles(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.odt").write_bytes(with_paragraph("Last words"))
    run("a.odt", table=shout)
    edit("de/a.odt", "LAST WORDS", 'Das <text:span text:style-name="T2">Ende</text:span>')
    edit("de/a.odt", '"T2"', '"T99"')
    edit("a.odt", "Month", "Week")
    assert run("a.odt").asked == ["Week"]
    path = "//text:span[. = 'Ende']/@text:style-name"
    assert found(Path("de/a.odt").read_bytes(), "content.xml", path) == ["T2"]


def test_an_encrypted_file_is_refused():
    manifest = {"META-INF/manifest.xml": "<manifest:encryption-data/>"}
    with pytest.raises(NmtError, match=r"encrypted.*without a password"):
        translated("a.odt", zipped(members(GARDEN) | manifest))
