"""How to convert a file in a format that is not taken."""

from pathlib import Path
from shlex import quote

_LIBREOFFICE = "Save it as .{0}, or run: soffice --headless --convert-to {0} FILE"
_EXPORT = "Export it from {} as .{}."
_REMEDIES = {
    ".doc .dot .docm .dotx .rtf .wpd .wps .ott .fodt": _LIBREOFFICE.format("docx"),
    ".ppt .pps .ppsx .pptm .potx .otp .fodp": _LIBREOFFICE.format("pptx"),
    ".xls .xlsb .xlsm .xltx .ots .fods": _LIBREOFFICE.format("xlsx"),
    ".pdf": (
        "Translate the file that it was made from, or open it in Word and save it as .docx. "
        "For its text alone, run: pdftotext FILE"
    ),
    ".pages": _EXPORT.format("Pages", "docx"),
    ".key": _EXPORT.format("Keynote", "pptx"),
    ".numbers": _EXPORT.format("Numbers", "xlsx"),
    ".gdoc .gsheet .gslides": "Download it from Google Drive as .docx, .xlsx or .pptx.",
    ".mo .gmo": "It is compiled. Translate its .po file, or run: msgunfmt FILE -o messages.po",
    ".qm": "It is compiled. Translate its .ts file, or run: lconvert FILE -o messages.ts",
    ".mobi .azw .azw3 .fb2": "Convert it with Calibre: ebook-convert FILE book.epub",
    ".ass .ssa .sbv .sub .smi": "Convert it to SRT: ffmpeg -i FILE subtitles.srt",
    ".rst .tex .org .textile": "Convert it to Markdown: pandoc FILE -o page.md",
    ".png .jpg .jpeg .tif .tiff": "It is a picture. To read its text, run: tesseract FILE text",
    ".zip .tar .gz .tgz .xz .bz2 .7z .rar": "Unpack it first.",
}
_BY_SUFFIX = {suffix: text for suffixes, text in _REMEDIES.items() for suffix in suffixes.split()}


def conversion_of(path: Path) -> str:
    """Return the advice for a file, or nothing if its format is unknown."""
    return _BY_SUFFIX.get(path.suffix.lower(), "").replace("FILE", quote(str(path)))
