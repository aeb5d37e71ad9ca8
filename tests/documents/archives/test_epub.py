import pytest

from nmt_cli import NmtError
from tests.documents.archives.helpers import found, members, replaced, zipped
from tests.documents.helpers import SAMPLES, translated

BOOK = (SAMPLES / "book.epub").read_bytes()
ENCRYPTION = (
    '<encryption><EncryptedData><EncryptionMethod Algorithm="{}"/></EncryptedData></encryption>'
)


def test_chapters_contents_title_and_language_change():
    book = translated("a.epub", BOOK)
    chapter = ["WE OPENED THE ", "GREEN DOOR", ".", "NOBODY WAS AT HOME."]
    assert found(book, "OPS/one.xhtml", "//_:p//text()") == chapter
    assert found(book, "OPS/nav.xhtml", "//_:a[@href='one.xhtml']/text()") == ["THE FIRST DAY"]
    labels = ["THE OLD HOUSE", "Garden Club", "THE FIRST DAY"]
    assert found(book, "OPS/toc.ncx", "//_:text/text()") == labels
    assert found(book, "OPS/book.opf", "//_:metadata/*/text()")[1:4] == [*labels[:2], "de"]
    for part in ("one.xhtml", "nav.xhtml", "toc.ncx", "book.opf"):
        assert found(book, f"OPS/{part}", "/*/@xml:lang") == ["de"]


def test_the_mimetype_is_first_and_stored_even_if_it_was_not():
    book = translated("a.epub", zipped(dict(reversed(members(BOOK).items()))))
    assert book[30:58] == b"mimetypeapplication/epub+zip"


def test_pages_turn_in_the_direction_of_the_language():
    book = translated("a.epub", BOOK, langs="en-ar")
    assert found(book, "OPS/book.opf", "//_:spine/@page-progression-direction") == ["rtl"]


def test_a_chapter_is_found_by_its_escaped_address():
    files = members(replaced(BOOK, "one.xhtml", "../a%20b"))
    files["a b"] = files.pop("OPS/one.xhtml")
    assert found(translated("a.epub", zipped(files)), "a b", "//_:h1/text()") == ["THE FIRST DAY"]


def test_a_chapter_with_cdata_stays_well_formed():
    book = translated("a.epub", replaced(BOOK, "at home", "<![CDATA[a > b & c]]>"))
    assert found(book, "OPS/one.xhtml", "//_:p/text()")[-1] == "NOBODY WAS A > B & C."


def test_an_encrypted_book_is_refused_but_obscured_fonts_are_not():
    def encrypted(algorithm):
        return zipped(members(BOOK) | {"META-INF/encryption.xml": ENCRYPTION.format(algorithm)})

    fonts = translated("a.epub", encrypted("http://www.idpf.org/2008/embedding"))
    assert found(fonts, "OPS/one.xhtml", "//_:h1/text()") == ["THE FIRST DAY"]
    with pytest.raises(NmtError, match="without DRM"):
        translated("a.epub", encrypted("http://www.w3.org/2001/04/xmlenc#aes128-cbc"))
