import io
import zipfile

import docx
from lxml import etree

from nmt_cli.documents.formats.archives.office import layout_of
from tests.documents.archives.helpers import members
from tests.documents.helpers import SAMPLES, Fake, saying, shout, translate_content, translated

REPORT = (SAMPLES / "report.docx").read_bytes()  # As LibreOffice saved it.
W = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def run(content, properties=""):
    content = content if content.startswith("<") else f"<w:t>{content}</w:t>"
    return f'<w:r w:rsidR="{len(content)}"><w:rPr>{properties}</w:rPr>{content}</w:r>'


def edge(kind):
    return run(f'<w:fldChar w:fldCharType="{kind}"/>')


def field(instruction, result):
    start = edge("begin") + run(f"<w:instrText>{instruction}</w:instrText>") + edge("separate")
    return start + run(result) + edge("end")


def paragraph(content, translator):
    """What it holds after translation: each text, and the tag of everything else."""
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(
            "word/document.xml", f'<w:body xmlns:w="{W}"><w:p>{content}</w:p></w:body>'
        )
    result = members(translate_content(translator, "a.docx", file.getvalue()))
    elements = etree.fromstring(result["word/document.xml"])[0].iterdescendants()
    found = (element.text or etree.QName(element).localname for element in elements)
    return [each for each in found if each not in ("r", "rPr", "lang")]


def test_all_text_is_translated_and_the_rest_stays():
    before, after = members(REPORT), members(translated("a.docx", REPORT))
    assert list(after) == list(before)
    for name, content in before.items():
        if b"</w:t>" not in content:
            assert after[name] == content
            continue
        old, new = (
            "".join(t.text for t in etree.fromstring(xml).iter(f"{{{W}}}t"))
            for xml in (content, after[name])
        )
        assert new == old.upper()


def test_formatting_and_links_follow_their_words():
    def backwards(line, markup):
        if not line.startswith("The children"):
            return saying("<&>")(line, markup)
        return line.replace(" the wall", "").replace("have", "have the wall")

    paragraphs = docx.Document(io.BytesIO(translated("a.docx", REPORT, backwards))).paragraphs
    assert paragraphs[0].text == "<&> A year in the garden <&>"
    assert [link.text for link in paragraphs[1].hyperlinks] == ["our website"]
    assert [each.text for each in paragraphs[1].runs if each.italic] == ["old school"]
    runs = [(each.text, bool(each.bold)) for each in paragraphs[2].runs if each.text]
    assert runs == [(" The children have the wall ", False), ("painted", True), (".", False)]
    assert paragraphs[0].runs[0].element.xpath("w:rPr/w:lang/@w:val") == ["de-DE"]


def test_runs_that_look_alike_are_one():
    bold = run("bo", "<w:b/>") + '<w:proofErr w:type="x"/>' + run("ld", '<w:b/><w:lang w:val="x"/>')
    translator = Fake(shout)
    assert paragraph(run("Some") + run("thing ") + bold, translator) == ["SOMETHING ", "b", "BOLD"]
    assert translator.asked == ['Something <g id="1">bold</g>']


def test_fields_tabs_and_tracked_changes_stay():
    content = run("see ") + field("REF a", "table") + run("<w:tab/>") + field("HYPERLINK b", "this")
    content += f"<w:del>{run('<w:delText>old</w:delText>')}</w:del><w:ins>{run(' new')}</w:ins>"
    assert paragraph(content, Fake(shout)) == [
        *("SEE ", "fldChar", "REF a", "fldChar", "table", "fldChar", "tab"),
        *("fldChar", "HYPERLINK b", "fldChar", "THIS", "fldChar", "del", "old", "ins", " NEW"),
    ]


def test_a_simple_field_is_translated_only_if_it_is_a_link():
    simple = '<w:fldSimple w:instr="{}">{}</w:fldSimple>'.format
    content = run("see ") + simple("TITLE", run("that")) + simple("HYPERLINK a", run("this"))
    assert paragraph(content, Fake(shout)) == ["SEE ", "fldSimple", "that", "fldSimple", "THIS"]


def test_elements_that_cross_are_not_offered_as_pairs():
    """The translator lets pairs and words change places, which would then break the XML."""
    mark = '<w:bookmark{} w:id="1"/>'.format
    content = f"{run('a ')}<w:ins>{mark('Start')}{run('b ')}{edge('begin')}</w:ins>{edge('end')}"
    paragraph(content + mark("End") + run(" c"), translator := Fake())
    assert "<g" not in translator.asked[0]
    assert "<ph" not in translator.asked[0]


def test_a_paragraph_takes_the_direction_of_its_language():
    def tags(content, path):
        root = etree.fromstring(members(content)["word/document.xml"])
        found = root.xpath(path, namespaces={"w": W})
        return [[etree.QName(child).localname for child in each] for each in found]

    source = docx.Document()
    source.add_paragraph("Water", "List Bullet").alignment = 1
    bold = source.add_paragraph().add_run("Bread")
    bold.bold, bold.font.size = True, docx.shared.Pt(20)
    source.add_paragraph("Linux")
    source.add_paragraph()
    source.save(file := io.BytesIO())
    table = {"Water": "ماء", "Bread": "خبز", "Linux": "GNU"}
    arabic = translated("a.docx", file.getvalue(), table, "en-ar")
    assert tags(arabic, "//w:pPr") == [["pStyle", "bidi", "jc"], ["bidi"], ["bidi"], ["bidi"]]
    assert tags(arabic, "//w:rPr") == [
        ["rtl", "lang"],
        ["b", "bCs", "sz", "szCs", "rtl", "lang"],
        ["lang"],
    ]
    back = translated("a.docx", arabic, {"ماء": "Water", "خبز": "Bread"}, "ar-en")
    assert len(tags(back, "//w:pPr[w:bidi/@w:val='0']")) == 4
    assert tags(back, "//w:rtl") == []


def test_an_empty_element_is_the_same_however_it_is_spelled():
    """python-docx writes `<a/>` where LibreOffice has `<a></a>`."""
    assert layout_of('<w:r><a b="1"></a><w:rPr></w:rPr></w:r>') == layout_of(
        "<w:r><a b='1' /></w:r>"
    )
    assert layout_of("<a/><b/>") != layout_of("<a><b/></a>")
