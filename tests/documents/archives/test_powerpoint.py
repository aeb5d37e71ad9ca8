import io

import pptx
from pptx.util import Inches

from tests.documents.archives.helpers import found, saved
from tests.documents.helpers import SAMPLES, Fake, shout, translate_content, translated
from tests.documents.updating.helpers import run

DECK = (SAMPLES / "deck.pptx").read_bytes()


def slides(content):
    return pptx.Presentation(io.BytesIO(content)).slides


def test_slides_tables_groups_and_notes_are_translated():
    first, second = slides(translated("a.pptx", DECK))
    assert first.shapes.title.text == "OUR PLANS FOR THE SAFETY OF THE STAFF"
    assert first.notes_slide.notes_text_frame.text == "SPEAK SLOWLY HERE."
    _, table, group = second.shapes
    assert [cell.text for cell in table.table.iter_cells()] == ["FRUIT", "PRICE", "RED APPLES", "3"]
    assert group.shapes[1].text == "GOOD MORNING."


def test_formatting_and_links_follow_their_words():
    source = 'Please read the <g id="1">new rules</g> before you start work at the site.'
    table = {source: '<g id="1">Regeln</g> &amp; so', "Speak slowly here.": "<&>"}
    table["Visit our website to find out more about the job."] = "Mehr"
    content = translated("a.pptx", DECK, table)
    _, bold, _, link = slides(content)[0].placeholders[1].text_frame.paragraphs
    assert [(run.text, run.font.bold) for run in bold.runs] == [("Regeln", True), (" & so", False)]
    assert [(r.text, r.hyperlink.address) for r in link.runs] == [("Mehr", "https://example.org")]
    assert found(content, "ppt/slides/slide1.xml", "//a:rPr/@lang") == ["de-DE"] * 3


def test_runs_that_look_alike_are_one_and_breaks_stay():
    deck = pptx.Presentation(io.BytesIO(DECK))
    paragraph = deck.slides[1].shapes.title.text_frame.paragraphs[0]
    paragraph.text = "One\vTwo\tRes"
    paragraph.add_run().text = "ults"
    paragraph.runs[-1]._r.get_or_add_rPr().set("dirty", "0")
    content = translate_content(translator := Fake(shout), "a.pptx", saved(deck))
    assert {"One", "Two", "Results"} <= set(translator.asked)
    assert slides(content)[1].shapes.title.text == "ONE\vTWO\tRESULTS"


def test_text_shrinks_only_if_it_outgrows_its_box():
    def scales(table):
        content = translated("a.pptx", DECK, table)
        return list(map(int, found(content, "ppt/slides/slide2.xml", "//@fontScale")))

    assert scales({"Results": "Die Ergebnisse", "Good morning.": "Einen guten Morgen."}) == []
    # The title inherits 44 points and a box of 9 by 1.25 inches, so two lines fit at 34 points.
    (title,) = scales({"Results": "Ergebnisse der Umfrage unter allen Leuten im Haus"})
    assert 60_000 <= title <= 34 / 44 * 100_000
    longer, longest = (scales({"Good morning.": "Guten Morgen. " * n}) for n in (15, 40))
    assert 100_000 > longer[0] > longest[0] >= 25_000


def test_paragraphs_take_the_direction_of_their_language():
    content = translated("a.pptx", DECK, langs="en-he")
    assert found(content, "ppt/slides/slide1.xml", "//a:p/*[1]/@rtl") == ["1"] * 5


def test_a_link_to_a_slide_follows_it_when_slides_are_added(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    deck = pptx.Presentation(io.BytesIO(DECK))
    button = deck.slides[0].shapes.add_textbox(0, 0, Inches(2), Inches(1))
    button.text, button.click_action.target_slide = "Next", deck.slides[1]
    deck.save("a.pptx")
    run("a.pptx")
    deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = "Welcome"
    deck.slides._sldIdLst.insert(0, deck.slides._sldIdLst[-1])
    deck.save("a.pptx")
    assert run("a.pptx").asked == ["Welcome"]
    target = pptx.Presentation("de/a.pptx").slides[1].shapes[-1].click_action.target_slide
    assert target.shapes.title.text == "RESULTS"
