import pytest
from lxml import html

from tests.documents.helpers import SAMPLES, saying, translated


def test_text_and_the_attributes_that_people_read_are_translated():
    expected = (SAMPLES / "page.html").read_text(encoding="utf-8").replace('"en"', '"de"')
    expected = expected.replace("</b>\n   in", "</b> IN").replace("&amp; cats", "&amp; CATS")
    texts = "A place for pictures|keeps|The album|Dogs|all your pictures|Our house|one place|Run|"
    texts += "A small dog|to walk|km with|The first line|The second line|Water|Your name"
    for text in texts.split("|"):
        expected = expected.replace(text, text.upper())
    assert translated("page.html") == expected


@pytest.mark.parametrize(
    "page",
    [
        '<div translate="no"><p>kept<p translate="yes">TEXT</div>TEXT',
        '<td class="a notranslate">kept<td>TEXT <i lang="fr">gardé</i>',
        "TEXT <svg><title>kept</title></svg> TEXT <!-- kept --> &copy; TEXT<![if x]>",
        "{% if a > b %}TEXT {{ c|d }}{% endif %}<input type=submit value='TEXT'>",
        '{% if a < b %}TEXT{% endif %}<a title="{% trans "Open" %}">TEXT</a>',
        '<select><optgroup label="TEXT"><option>TEXT</select>TEXT &amp; TEXT',
        '<span class="a material-icons" title="TEXT">delete</span> TEXT <mat-icon>home</mat-icon>',
        "TEXT <!-- never closed <p>kept",
        pytest.param("TEXT " + "<a " * 20_000, id="thousands of tags that never end"),
        "<b>TEXT <i>TEXT</b> TEXT</i></a> 1 &lt; 2<p><code>kept",
    ],
)
def test_loose_pages_keep_their_tags(page):
    assert translated("a.html", page.replace("TEXT", "text")) == page


def test_what_the_model_writes_is_no_syntax():
    text = "</p><b a=\"1\" c='2'> &lt; -->"
    before, after = (html.fromstring(translated("page.html", None, f)) for f in ({}, saying(text)))
    assert [(e.tag, e.keys()) for e in after.iter()] == [(e.tag, e.keys()) for e in before.iter()]
    assert after.find(".//img").get("alt") == f"{text} A small dog {text}"
    assert after.findtext(".//h1") == f"{text} Dogs & cats {text}"


def test_a_page_gets_its_direction():
    assert translated("a.html", "<HTML LANG=en>", langs="en-ar") == '<HTML LANG="ar" dir="rtl">'
    assert translated("a.html", "<html dir='rtl'>", langs="he-en") == "<html dir='ltr' lang=\"en\">"
    assert translated("a.html", "<html><p>a") == '<html lang="de"><p>A'
