"""Writes the report as one HTML page, with no script and no other file."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from html import escape
from importlib.resources import files
from string import ascii_uppercase

from nmt_cli.evaluation.metrics import Statistics, metric_titles
from nmt_cli.evaluation.report.analysis import Analysis, Bucket, usual_errors
from nmt_cli.evaluation.significance import RESAMPLES, SIGNIFICANT, Comparison, Estimate
from nmt_cli.text import changes

_SHOWN_LINES = 10
_SHOWN_WORDS = 12
_COLOURS = 6  # The style sheet has this many.
_PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>Translation report</title>
<style>
{style}</style>
<h1>Translation report</h1>
<p>{summary}</p>
{caveats}<nav>{links}</nav>
{sections}</html>
"""


class Page:
    def __init__(
        self,
        statistics: Statistics,
        names: Sequence[str],
        sources: Sequence[str],
        language: str | None,
    ) -> None:
        """`sources` is empty if they are unknown. `language` is that of the translations."""
        self._statistics = statistics
        self._names = names
        self._sources = sources
        self._language = escape((language or "").replace("_", "-"))
        self._analysis = Analysis(statistics)
        self._titles = metric_titles(statistics.signatures)
        self._systems = range(len(names))

    def render(self, scores: Comparison, references: Sequence[str], caveats: Sequence[str]) -> str:
        """`references` has the names of the references."""
        sections = {
            "Scores": self._scores(scores),
            "Sentence length": self._by_length(),
            "Word frequency": self._by_frequency(),
            "Missed and added words": self._words(),
            "Largest differences": self._differences(),
            "Worst lines": self._worst_lines(),
        }
        links = body = ""
        for title, content in sections.items():
            if content:
                anchor = title.lower().replace(" ", "-")
                links += f'<a href="#{anchor}">{title}</a> '
                body += f'<section id="{anchor}"><h2>{title}</h2>\n{content}</section>\n'
        lines = _counted(len(self._statistics.systems[0]), "line")
        page = _PAGE.format(
            style=files(__package__).joinpath("page.css").read_text("utf-8"),
            summary=f"{lines}, scored against {', '.join(map(_name, dict.fromkeys(references)))}.",
            caveats="".join(f'<p class="caveat">{escape(text)}</p>\n' for text in caveats),
            links=links,
            sections=body,
        )
        return page.encode(errors="replace").decode()  # A file's name need not be valid Unicode.

    def _scores(self, scores: Comparison) -> str:
        rows = []
        for system, estimates in enumerate(scores.systems):
            cells = [_estimate(estimates[key], scores.systems[0][key]) for key in self._titles]
            ratio = self._statistics.evaluation(system).length_ratio
            rows.append([self._system(system), *cells, f"{ratio:.3f}"])
        note = f"± gives the 95% confidence interval, from {RESAMPLES:,} resamples of the lines "
        note += f"with seed {scores.seed}. A length ratio below 1 means too few words."
        if len(rows) > 1:
            note += f" Better and worse mean p &lt; {SIGNIFICANT} against {_badge(0)} in a paired "
            note += "bootstrap test, which can hold although the intervals overlap."
        signatures = "<br>".join(
            f"{title} <code>{escape(scores.signatures[key])}</code>"
            for key, title in self._titles.items()
        )
        table = _table("scores", ["System", *self._titles.values(), "Length ratio"], rows)
        return table + _note(note) + _note(signatures)

    def _by_length(self) -> str:
        charts = (
            _chart(["Words", "Lines", title], self._analysis.by_length(key))
            for key, title in self._titles.items()
        )
        note = "Lines are grouped by the words in their first reference, and each group is scored "
        note += "as a corpus. Trust a group less if it has few lines."
        return _note(note) + self._legend() + _columns(charts)

    def _by_frequency(self) -> str:
        note = "The F-measure is 100 if a system has each word in just the lines whose reference "
        note += "has it. Frequency is counted in the references, not in the training data. "
        note += "Words are BLEU's tokens, so punctuation counts."
        chart = _chart(["Frequency", "Words", "F-measure"], self._analysis.by_frequency())
        return _note(note) + self._legend() + chart

    def _words(self) -> str:
        def tables(system: int) -> str:
            counts = self._analysis.words[system]
            required = self._analysis.required
            lists = [
                ("Missed", counts.missed, required),
                ("Added", counts.added, counts.written),
                ("Usually missed", usual_errors(counts.missed, required), required),
                ("Usually added", usual_errors(counts.added, counts.written), counts.written),
            ]
            return _columns((self._word_table(*each) for each in lists), "narrow")

        note = "A word is <b>missed</b> if every reference of a line has it and the translation "
        note += "lacks it, and <b>added</b> if the translation has it and no reference does. "
        note += "Common words lead both lists, so two more keep only the words that are wrong in "
        note += "most of their uses. Those show a system's habits."
        return _note(note) + self._for_each_system(tables)

    def _word_table(self, title: str, errors: Counter[str], uses: Counter[str]) -> str:
        rows = [
            [self._text("bdi", escape(word)), f"{count:,} <small>of {uses[word]:,}</small>"]
            for word, count in errors.most_common(_SHOWN_WORDS)
        ]
        return _table("words", [title, "Times"], rows or [["<small>None</small>", ""]])

    def _differences(self) -> str:
        if len(self._systems) == 1:
            return ""
        parts = _note(
            f"These lines have the widest gaps in {self._titles['chrf']}, which is beside each "
            "translation. The words in which the two translations differ are <mark>marked</mark>."
        )
        for system in self._systems[1:]:
            for winner, loser in ((system, 0), (0, system)):
                lines = self._analysis.wins(winner, loser)
                title = f"{self._system(winner)} beats {self._system(loser)} on "
                title += _counted(len(lines), "line")
                parts += self._details(title, self._examples(lines, [winner, loser]))
        return parts

    def _worst_lines(self) -> str:
        def examples(system: int) -> str:
            lines = self._analysis.worst_lines(system)
            return self._examples(lines, [system]) or _note("Every line matches a reference.")

        note = f"These lines have the lowest {self._titles['chrf']}. A good translation scores low "
        note += "too if the reference is free or wrong."
        return _note(note) + self._for_each_system(examples)

    def _examples(self, lines: list[int], systems: list[int]) -> str:
        """Show the first of `lines` with one or two systems' translations, but no repeated line."""
        shown: dict[str, int] = {}
        for line in lines:
            shown.setdefault(self._example(line, systems), line)
            if len(shown) == _SHOWN_LINES:
                break
        return "".join(
            f"<article><h3>Line {line + 1}</h3><dl>{rows}</dl></article>\n"
            for rows, line in shown.items()
        )

    def _example(self, line: int, systems: list[int]) -> str:
        rows = ""
        if self._sources:
            rows += f'<dt>Source</dt><dd dir="auto" lang="">{escape(self._sources[line])}</dd>'
        for reference in dict.fromkeys(self._statistics.references_of(line)):
            rows += "<dt>Reference</dt>" + self._text("dd", escape(reference))
        texts = [self._statistics.systems[system][line] for system in systems]
        for system, text, other in zip(systems, texts, reversed(texts), strict=True):
            rows += f"<dt>{_badge(system)} {self._analysis.chrf[system][line]:.1f}</dt>"
            rows += self._text("dd", changes.marked(text, other))
        return rows

    def _text(self, tag: str, content: str) -> str:
        return f'<{tag} dir="auto" lang="{self._language}">{content}</{tag}>'

    def _system(self, system: int) -> str:
        return f"{_badge(system)}&nbsp;{_name(self._names[system])}"

    def _legend(self) -> str:
        systems = (f"<span>{self._system(system)}</span>" for system in self._systems)
        return f'<p class="legend">{" ".join(systems)}</p>\n'

    def _for_each_system(self, content: Callable[[int], str]) -> str:
        return "".join(self._details(self._system(each), content(each)) for each in self._systems)

    def _details(self, title: str, content: str) -> str:
        state = " open" if len(self._systems) <= 2 else ""
        return f"<details{state}><summary>{title}</summary>\n{content}</details>\n"


def _estimate(estimate: Estimate, baseline: Estimate) -> str:
    score = f"<b>{estimate.score:.2f}</b> ±&nbsp;{estimate.ci:.2f}"
    if estimate.p_value is None:
        return score
    verdict = "better" if estimate.score > baseline.score else "worse"
    if estimate.p_value >= SIGNIFICANT:
        verdict = "unclear"
    test = f"{estimate.score - baseline.score:+.2f}, {verdict}<br>p = {estimate.p_value:.4f}"
    return f'{score}<br><small class="{verdict}">{test}</small>'


def _chart(headings: list[str], buckets: list[Bucket]) -> str:
    rows = [
        [label, f"{size:,}", "".join(_bar(system, score) for system, score in enumerate(scores))]
        for label, size, scores in buckets
    ]
    return _table("chart", headings, rows)


def _bar(system: int, score: float) -> str:
    bar = f'<svg class="{_colour(system)}"><rect width="{score:.1f}%" height="100%"/></svg>'
    return f'<div class="bar">{_badge(system)}{bar}<span>{score:.1f}</span></div>'


def _badge(system: int) -> str:
    """Name a system by a letter, so that colour is never the only clue."""
    cycle, letter = divmod(system, len(ascii_uppercase))
    return f'<span class="badge {_colour(system)}">{ascii_uppercase[letter]}{cycle or ""}</span>'


def _colour(system: int) -> str:
    return f"colour-{system % _COLOURS}"


def _table(kind: str, headings: list[str], rows: list[list[str]]) -> str:
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>\n" for row in rows)
    return f'<table class="{kind}"><tr>{head}</tr>\n{body}</table>\n'


def _columns(tables: Iterable[str], width: str = "wide") -> str:
    return f'<div class="columns {width}">{"".join(tables)}</div>\n'


def _note(content: str) -> str:
    return f'<p class="note">{content}</p>\n'


def _name(name: str) -> str:
    return f"<bdi>{escape(name)}</bdi>"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
