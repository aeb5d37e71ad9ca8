import io
from pathlib import Path

import openpyxl
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.comments import Comment
from openpyxl.styles import Font
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.table import Table

from nmt_cli import NmtError
from nmt_cli.documents.formats.archives import excel
from tests.documents.archives.helpers import found, members, replaced, saved, zipped
from tests.documents.helpers import SAMPLES, shout, translated
from tests.documents.updating.helpers import run

PRICES = (SAMPLES / "prices.xlsx").read_bytes()  # LibreOffice saved these two.
SHEET = (SAMPLES / "sheet.ods").read_bytes()


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def sheet_of(content, **keywords):
    return openpyxl.load_workbook(io.BytesIO(content), **keywords).active


def result(name, content, **keywords):
    Path(name).write_bytes(content)
    run(name, **keywords)
    return Path("de", name).read_bytes()


def ods(*rows):
    """Each row is the XML of its cells."""
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    files = members(SHEET)
    start = files["content.xml"].decode().partition("<table:table ")[0]
    end = "</table:table></office:spreadsheet></office:body></office:document-content>"
    return zipped(files | {"content.xml": f"{start}<table:table>{table}{end}"})


def cell(text, attributes=""):
    start = f'<table:table-cell office:value-type="string" {attributes}>'
    return f"{start}<text:p>{text}</text:p></table:table-cell>"


def test_only_the_text_of_a_workbook_changes():
    content = translated("a.xlsx", PRICES)
    for results in (False, True):
        before, after = (sheet_of(each, data_only=results) for each in (PRICES, content))
        for old, new in zip(sum(before.rows, ()), sum(after.rows, ()), strict=True):
            is_text = old.data_type == "s" and old.coordinate != "B5"  # B5 has a formula.
            assert new.value == (old.value.upper() if is_text else old.value)
            assert new._style == old._style


@pytest.mark.parametrize("text", ["=1+1", "+A1", "@SUM(A1)", "<&>", "007", "#N/A"])
def test_a_translation_is_text(text):
    first = sheet_of(translated("a.xlsx", PRICES, {"Apple": text}))["A2"]
    assert (first.value, first.data_type) == (text, "s")


def test_what_looks_like_an_escape_is_escaped():
    content = translated("a.xlsx", PRICES, {"Apple": "_x0041_"})
    assert "_x005F_x0041_" in found(content, "xl/sharedStrings.xml", "//_:t/text()")


@pytest.mark.parametrize(
    ("column", "title"), [("description ", "Description"), ("2", "DESCRIPTION")]
)
def test_other_columns_stay_even_if_they_share_a_string(column, title):
    rows = list(sheet_of(result("a.xlsx", PRICES, column=column)).values)
    assert rows[0] == ("Name", title, "Price")
    assert rows[2:4] == [("Bread", "BREAD", 2), ("Milk", "KEEP IT COLD.\nDRINK IT SOON.", 0.99)]
    cells = found(result("a.ods", SHEET, column=column), "content.xml", "//table:table-cell/text:p")
    assert [each.text for each in cells[:2] + cells[6:8]] == ["Name", title, "Bread", "BREAD"]


@pytest.mark.parametrize(
    ("name", "content"), [("a.xlsx", PRICES), ("a.ods", SHEET)], ids=["x", "o"]
)
def test_columns_may_change_between_runs_but_must_exist(name, content):
    with pytest.raises(NmtError, match=r"no column 'Text'.*'Name', 'Description', 'Price'"):
        result(name, content, column="Text")
    result(name, content, column="Description")
    assert run(name, column=["Name", "Description"]).asked == ["Apple", "Milk", "Total"]


def test_a_text_that_a_formula_or_a_list_needs_stays():
    texts = ["yes", "open", "late", "red", "fine"]
    formulas = ['=COUNTIF(A1:E1,"Yes")', '=IF(B1="open","fine",0)', '=IF("late"<>C1,1,0)']
    book = workbook(texts, formulas)
    book.active.add_data_validation(DataValidation("list", '"red,blue"', sqref="D1"))
    assert next(sheet_of(translated("a.xlsx", saved(book))).values) == (*texts[:4], "FINE")
    content = ods(cell("yes") + cell("fine") + cell("ok", "table:formula='of:=[.A1]=\"yes\"'"))
    cells = found(translated("a.ods", content), "content.xml", "//text:p/text()")
    assert cells == ["yes", "FINE", "ok"]


def test_a_table_has_the_titles_of_its_header():
    book = workbook(["Cost", "Price", "Tax"], [1, 2, "=SUM(T[Tax])"])
    book.active.add_table(Table(displayName="T", ref="A1:C2"))
    table = {"Cost": 'Pr"eis', "Price": 'pr"eis', "Tax": "Steuer"}
    sheet = sheet_of(translated("a.xlsx", saved(book), table))
    assert (
        sheet.tables["T"].column_names == list(next(sheet.values)) == ['Pr"eis', 'pr"eis 2', "Tax"]
    )


def test_rich_text_notes_and_inline_strings_are_translated():
    book = workbook([CellRichText("A very ", TextBlock(InlineFont(b=True), "big"), " dog"), 1])
    book.active["A1"].comment = Comment("Ask first", "")
    inline = '<c r="B1" t="inlineStr"><is><t>cat</t></is>'
    content = replaced(saved(book), '<c r="B1" t="n"><v>1</v>', inline)
    sheet = sheet_of(translated("a.xlsx", content), rich_text=True)
    assert list(map(str, sheet["A1"].value)) == ["A VERY ", "BIG", " DOG"]
    assert sheet["A1"].value[1].font.b
    assert (sheet["A1"].comment.text, sheet["B1"].value) == ("ASK FIRST", "CAT")


@pytest.mark.parametrize(
    "change",
    [
        lambda sheet: setattr(sheet["A2"], "font", Font(underline="single")),
        lambda sheet: setattr(sheet["C2"], "number_format", "0%"),
        lambda sheet: setattr(sheet["C5"], "value", "=SUM(C2:C3)"),
        lambda sheet: setattr(sheet["A2"], "comment", Comment("Warum?", "")),
        lambda sheet: setattr(sheet.row_dimensions[2], "height", 40),
        lambda sheet: setattr(sheet.column_dimensions["B"], "width", 50),
        lambda sheet: setattr(sheet, "title", "Preise"),
        lambda sheet: setattr(sheet, "freeze_panes", "A2"),
    ],
    ids=["font", "format", "formula", "note", "height", "width", "name", "panes"],
)
def test_a_workbook_with_its_own_layout_is_left_alone(change):
    change(sheet := sheet_of(result("a.xlsx", PRICES)))
    sheet.parent.save("de/a.xlsx")
    with pytest.raises(NmtError, match="was left as it is"):
        result("a.xlsx", replaced(PRICES, "Apple", "Pear"))


def test_a_cell_keeps_its_edit_when_a_row_is_added():
    sheet = sheet_of(result("a.xlsx", saved(workbook(["one", 2], ["bank", 3]))))
    sheet["A2"] = "Ufer"
    sheet.parent.save("de/a.xlsx")
    book = workbook(["new", 0], ["one", 2], ["bank", 3])
    values = sheet_of(result("a.xlsx", saved(book))).values
    assert [text for text, _ in values] == ["NEW", "ONE", "Ufer"]


def numbered_rows(name, *numbers):
    """Return a workbook in which each row has its number and the same text."""
    if name.endswith(".xlsx"):
        return saved(workbook(*([number, "Open"] for number in numbers)))
    value = '<table:table-cell office:value-type="float" office:value="{0}"><text:p>{0}</text:p>'
    return ods(*(value.format(number) + "</table:table-cell>" + cell("Open") for number in numbers))


@pytest.mark.parametrize("name", ["a.xlsx", "a.ods"])
def test_cells_with_equal_sources_keep_their_own_edits_when_rows_are_sorted(name):
    def edited(content):
        if name.endswith(".ods"):
            return replaced(
                content,
                "7</text:p></table:table-cell>" + cell("OPEN"),
                "7</text:p></table:table-cell>" + cell("Auf"),
            )
        book = openpyxl.load_workbook(io.BytesIO(content))
        book.active["B1"] = "Auf"
        return saved(book)

    Path("de", name).write_bytes(edited(result(name, numbered_rows(name, 7, 8, 9))))
    new = result(name, numbered_rows(name, 8, 9, 7))
    if name.endswith(".ods"):
        last = found(new, "content.xml", "//table:table-row[last()]//text:p/text()")
    else:
        last = [str(cell.value) for cell in sheet_of(new)[3]]
    assert last == ["7", "Auf"]


def test_a_string_counts_for_each_cell_that_shares_it(monkeypatch):
    monkeypatch.setattr(excel, "MAX_TEXT_BYTES", 5000)
    with pytest.raises(NmtError, match="more than the limit"):
        translated("a.xlsx", saved(workbook(["word " * 100] * 20)))


def test_repeated_cells_are_translated_apart_up_to_a_limit():
    repeated = 'table:number-columns-repeated="{}" office:string-value="dog"'.format
    empty = '<table:table-cell table:number-columns-repeated="1000000000"/>'
    content = result("a.ods", ods(cell("dog", repeated(3)) + empty), column="2", table=shout)
    assert found(content, "content.xml", "//text:p/text()") == ["dog", "DOG", "dog"]
    assert found(content, "content.xml", "//@office:string-value") == []
    with pytest.raises(NmtError, match="100,000 repeated cells"):
        translated("a.ods", ods(cell("dog", repeated(1_000_000))))


def test_a_new_result_of_a_formula_is_no_edit():
    Path("de/a.ods").write_bytes(replaced(result("a.ods", SHEET), ">Too much<", ">Fine<"))
    cells = found(
        result("a.ods", replaced(SHEET, "Apple", "Pear")), "content.xml", "//text:p/text()"
    )
    assert "PEAR" in cells
