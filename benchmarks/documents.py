"""Processor time for a document in each format, against that for its sentences as lines.

SOURCE has a sentence on each line. Paragraphs get three of them, and messages and cues one. The
small document has a tenth of the large one's sentences. Each time is the best of --repeats.
`own` is the time outside the translator, as a share of that inside it. It comes from one run, so
a busy machine disturbs it less than the ratio of two.
"""

import argparse
import gc
import html
import io
import json
import tempfile
import time
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from nmt_cli import Translator
from nmt_cli.documents.job import translate_document

WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
SLIDE = "<a:p><a:r><a:t>{}</a:t></a:r></a:p>"
ROW = '<row><c t="inlineStr"><is><t>{}</t></is></c></row>'
SAMPLES = Path(__file__).parents[1] / "tests/documents/samples"


def paragraphs(sentences: list[str]) -> list[str]:
    return [" ".join(sentences[start : start + 3]) for start in range(0, len(sentences), 3)]


def with_bold(sentences: list[str]) -> list[str]:
    """The second word of every tenth."""
    split = (sentence.split(" ", 2) for sentence in sentences)
    return [" ".join(w) if n % 10 else "{} **{}** {}".format(*w) for n, w in enumerate(split)]


def po(sentences: list[str]) -> str:
    return "".join(f'msgid {json.dumps(s, ensure_ascii=False)}\nmsgstr ""\n\n' for s in sentences)


def xliff(sentences: list[str]) -> str:
    unit = '<trans-unit id="{}"><source>{}</source></trans-unit>\n'
    units = "".join(unit.format(n, html.escape(s)) for n, s in enumerate(sentences))
    return f'<xliff version="1.2"><file><body>{units}</body></file></xliff>'


def keyed(file: str, entry: str, escape: Callable[[str], str], sentences: list[str]) -> str:
    return file.format("".join(entry.format(n, escape(s)) + "\n" for n, s in enumerate(sentences)))


def xcstrings(sentences: list[str]) -> str:
    return json.dumps({"sourceLanguage": "en", "strings": {s: {} for s in sentences}}, indent=2)


def srt(sentences: list[str]) -> str:
    times = (time.strftime("%H:%M:%S", time.gmtime(4 * n)) for n in range(len(sentences)))
    cues = enumerate(zip(times, sentences, strict=True), 1)
    return "".join(f"{n}\n{at},000 --> {at},900\n{sentence}\n\n" for n, (at, sentence) in cues)


def docx(sentences: list[str]) -> bytes:
    paragraph = "<w:p><w:r><w:t>{}</w:t></w:r></w:p>"
    body = "".join(paragraph.format(html.escape(text)) for text in paragraphs(sentences))
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        root = f'<w:document xmlns:w="{WORD}"><w:body>{body}</w:body></w:document>'
        archive.writestr("word/document.xml", root)
    return file.getvalue()


def in_sample(sample: str, part: str, end: str, paragraph: str, sentences: list[str]) -> bytes:
    """Add paragraphs to one part of a sample archive, before the first `end`."""
    added = "".join(paragraph.format(html.escape(text)) for text in paragraphs(sentences))
    with (
        zipfile.ZipFile(SAMPLES / sample) as old,
        zipfile.ZipFile(file := io.BytesIO(), "w") as new,
    ):
        for member in old.infolist():
            content = old.read(member)
            if member.filename == part:
                content = content.replace(end.encode(), (added + end).encode(), 1)
            new.writestr(member, content)
    return file.getvalue()


DOCUMENTS: dict[str, Callable[[list[str]], str | bytes]] = {
    "a.po": po,
    "a.xlf": xliff,
    "a.json": lambda sentences: json.dumps(dict(enumerate(sentences)), indent=1),
    "a.xml": partial(
        keyed, "<resources>{}</resources>", '<string name="s{}">{}</string>', html.escape
    ),
    "a.strings": partial(keyed, "{}", '"{}" = {};', json.dumps),
    "a.stringsdict": partial(
        keyed, "<plist><dict>{}</dict></plist>", "<key>{}</key><string>{}</string>", html.escape
    ),
    "a.xcstrings": xcstrings,
    "a.resx": partial(
        keyed, "<root>{}</root>", '<data name="s{}"><value>{}</value></data>', html.escape
    ),
    "a.ts": partial(
        keyed,
        "<TS><context>{}</context></TS>",
        "<message><source>{1}</source></message>",
        html.escape,
    ),
    "a.yml": lambda sentences: yaml.dump({"en": dict(enumerate(sentences))}),
    "a.properties": lambda sentences: "".join(f"{n}={s}\n" for n, s in enumerate(sentences)),
    "a.srt": srt,
    "a.md": lambda sentences: "\n\n".join(paragraphs(sentences)),
    "bold.md": lambda sentences: "\n\n".join(paragraphs(with_bold(sentences))),
    "a.mdx": lambda sentences: "".join(f"<A b={{1}}>\n{p}\n</A>\n" for p in paragraphs(sentences)),
    "a.html": lambda sentences: "".join(f"<p>{html.escape(p)}\n" for p in paragraphs(sentences)),
    "a.docx": docx,
    "a.pptx": partial(in_sample, "deck.pptx", "ppt/slides/slide1.xml", "</p:txBody>", SLIDE),
    "a.xlsx": partial(in_sample, "prices.xlsx", "xl/worksheets/sheet1.xml", "</sheetData>", ROW),
    "a.odt": partial(
        in_sample, "garden.odt", "content.xml", "</office:text>", "<text:p>{}</text:p>"
    ),
    "a.epub": partial(in_sample, "book.epub", "OPS/one.xhtml", "</body>", "<p>{}</p>"),
    "a.csv": lambda sentences: "".join('"{}"\n'.format(s.replace('"', '""')) for s in sentences),
    "a.txt": lambda sentences: "\n\n".join(paragraphs(sentences)),
}


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


class Timed:
    """A translator that adds up its time."""

    def __init__(self, translator: Translator) -> None:
        self._translator, self.direction, self.seconds = translator, translator.direction, 0.0
        self.identity = translator.identity

    def translate_pieces(self, passages: Any, **keywords: Any) -> Any:
        start = time.process_time()
        results = self._translator.translate_pieces(passages, **keywords)
        self.seconds += time.process_time() - start
        return results


def translate_anew(translator: Any, path: Path) -> None:
    with tempfile.TemporaryDirectory() as output:
        translate_document(translator, path, output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("source", type=Path)
    parser.add_argument("--langs")
    parser.add_argument("--sentences", type=int, default=1000, help="(default: 1000)")
    parser.add_argument("--repeats", type=int, default=3, help="(default: 3)")
    parser.add_argument("--only", nargs="+", choices=DOCUMENTS, default=list(DOCUMENTS))
    given = parser.parse_args()
    lines = dict.fromkeys(given.source.read_text(encoding="utf-8").split("\n"))  # Without repeats.
    sentences = [line for line in lines if line.endswith(".") and line.count(" ") > 1]
    large = sentences[: given.sentences]
    translator = Translator.load(given.model, langs=given.langs, threads=1)
    gc.freeze()
    print(f"{len(large):,} sentences   lines  document  ratio  large/small  own")
    with tempfile.TemporaryDirectory() as folder:
        for name in given.only:
            works, timed = [partial(translator.translate, large)], Timed(translator)
            for size, own, used in (("large", large, timed), ("small", large[::10], translator)):
                content, path = DOCUMENTS[name](own), Path(folder, f"{size}-{name}")
                path.write_bytes(content.encode() if isinstance(content, str) else content)
                works.append(partial(translate_anew, used, path))
            works[-1]()  # It imports the format's libraries.
            rounds = [list(map(seconds, works)) for _ in range(given.repeats)]
            as_lines, whole, tenth = map(min, zip(*rounds, strict=True))
            outside = sum(times[1] for times in rounds) / timed.seconds - 1
            ratios = f"{whole / as_lines:6.2f} {whole / tenth:12.1f} {outside:4.0%}"
            print(f"{name:<15} {as_lines:5.2f} s {whole:7.2f} s {ratios}", flush=True)


if __name__ == "__main__":
    main()
