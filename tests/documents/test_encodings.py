"""A document is read by its mark, its declaration or the named encoding, and is written so."""

import pytest

from nmt_cli import NmtError
from tests.documents.helpers import Fake, translate_content

XLIFF = (
    '<?xml version="1.0" encoding="{}"?><xliff version="1.2"><file target-language="de"><body>'
    "<trans-unit><source>Café</source></trans-unit></body></file></xliff>"
)
PO = 'msgid ""\nmsgstr "Content-Type: text/plain; charset={}\\n"\n\nmsgid "Café"\nmsgstr ""\n'
DECLARING = {"a.xlf": XLIFF, "a.po": PO, "a.html": '<meta charset="{}"><p>Café'}


def translated(name, content, named="utf-8"):
    return translate_content(Fake({"Café": "Küche"}), name, content, named)


@pytest.mark.parametrize("saved", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("named", ["utf-8", "cp1252", "utf-16"])
def test_a_mark_wins_and_stays(saved, named):
    assert translated("a.txt", "\ufeffCafé".encode(saved), named) == "\ufeffKüche".encode(saved)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-32", "cp850", "mac-roman"])
def test_a_named_encoding_stays(encoding):
    assert translated("a.txt", "Café".encode(encoding), encoding) == "Küche".encode(encoding)


@pytest.mark.parametrize("name", DECLARING)
@pytest.mark.parametrize("declared", ["cp850", "UTF-8"])
def test_a_declaration_wins_over_the_named_encoding(name, declared):
    content = DECLARING[name].format(declared).encode(declared)
    assert "Küche".encode(declared) in translated(name, content, "cp1252")


@pytest.mark.parametrize("name", DECLARING)
def test_a_mark_wins_over_a_declaration(name):
    assert "Küche".encode() in translated(name, DECLARING[name].format("cp850").encode("utf-8-sig"))


@pytest.mark.parametrize("name", DECLARING)
def test_a_file_that_wrongly_declares_utf8_is_refused(name):
    content = DECLARING[name].format("UTF-8").encode("cp1252")
    with pytest.raises(NmtError, match=r"line \d: this is not UTF-8 text. Save the file as UTF-8"):
        translated(name, content)
