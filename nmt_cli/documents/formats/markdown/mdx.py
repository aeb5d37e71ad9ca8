"""MDX: Markdown with JSX. Of a component, only the children are translated."""

from nmt_cli.documents.formats import markdown
from nmt_cli.documents.formats.markdown import jsx
from nmt_cli.documents.segments import Source


class Document(markdown.Document):
    is_mdx = True

    def __init__(self, source: Source) -> None:
        try:
            super().__init__(source)
        except jsx.UnclosedError as error:
            start = error.args[0].partition("\n")[0]
            line = self._text.line(max(self._text.text.find(start), 0))
            cause = f"{start!r} has no end, or is nested too deep. As text, write \\{start[0]}."
            raise self._text.fault(line, cause) from None

    def _masked(self, text: str) -> str:
        masks = zip(super()._masked(text), jsx.masked(text), strict=True)
        return "".join(map(min, masks))  # A NUL in either one wins.
