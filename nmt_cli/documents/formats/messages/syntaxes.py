"""The kinds of format string, by the names that gettext's and Weblate's flags give them.

Light markup, such as that of `rst-text`, `md-text` and `bbcode-text`, is kept without a flag.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

_TO_FULL_WIDTH = 0xFEE0  # Unicode's wide forms of ASCII's signs lie this far above them.


class Syntax(NamedTuple):
    placeholders: str = ""  # Without this pattern, the common kinds are looked for.
    doubled: str = ""  # Text escapes each of these characters by writing it twice.
    reserved: str = ""  # This pattern matches a character that text has no way to escape.
    breaks: str = ""  # This pattern matches a directive that separates texts.
    can_number: bool = False  # A placeholder can name its argument, as %2$s does.
    is_icu: bool = False

    def escape(self, text: str) -> str:
        """Write text so that it has no directive. A reserved character becomes its wide form."""
        if self.reserved:
            text = re.sub(self.reserved, lambda found: chr(ord(found[0]) + _TO_FULL_WIDTH), text)
        return text.translate({ord(character): 2 * character for character in self.doubled})


UNKNOWN = Syntax()

_SIZE = r"(?:\d++|\*(?:\d++\$)?)?(?:\.(?:\d++|\*(?:\d++\$)?)?)?"
_PRINTF = (  # Where a flag says so, every % starts a directive.
    rf"%(?:\d++\$|\([^()]*+\))?[-+ #0'I]*+{_SIZE}(?:<\w++>|(?:hh|ll|[hlLqjzZt])?[a-zA-Z@])"
)
_DIRECTIVE = re.compile(rf"%(?:%|(?:\d++\$)?[-+#0,(]*+{_SIZE}[a-zA-Z@])")  # "5% off" has none.
_BRACES = r"\{(?:[^{}]|\{[^{}]*+\})*+\}"
_GCC = rf"%(?:\d++\$)?[q+#]*+{_SIZE}(?:ll|[lwzt])?[a-zA-Z]"
_TILDE = r"~(?![%&])(?:[+-]?\d++|'.|[vV#,])*+[:@]*+(?:/[^/]*+/|(?s:.))"
_SYNTAXES = {
    "c objc awk javascript tcl sh-printf librep": Syntax(_PRINTF, "%", can_number=True),
    "apple": Syntax(rf"%arg\b|%\d++\$\(\w++\){_SIZE}l*+[a-z@]|{_PRINTF}", "%", can_number=True),
    "python lua elisp modula2": Syntax(_PRINTF, "%"),
    "perl": Syntax(rf"%(?:\d++\$)?\*?v\d*+[a-zA-Z]|{_PRINTF}", "%", can_number=True),
    "php": Syntax(rf"%(?:\d++\$)?-?'.{_SIZE}[a-zA-Z]|{_PRINTF}", "%", can_number=True),
    "java-printf": Syntax(
        rf"%(?!n)(?:\d++\$)?[-+ #0,(<]*+{_SIZE}[tT]?[a-zA-Z]", "%", breaks="%n", can_number=True
    ),
    "ruby": Syntax(rf"%[-+ #0]*+{_SIZE}(?:\{{\w++\}}|<\w++>[-+ #0]*+{_SIZE}\w)|{_PRINTF}", "%"),
    "go": Syntax(r"%[-+ #0]*+(?:\[\d++\]|[\d.*])*+[a-zA-Z]", "%"),
    "d": Syntax(r"%-?\(.{0,200}?%\)|%[-+ #0=\d$:.,*?]*+[a-zA-Z]", "%"),
    "ocaml": Syntax(rf"%[{{(].{{0,200}}?%[)}}]|%[!,]|{_PRINTF}", "%"),
    "boost": Syntax(rf"%\d++%|%\|[^|]*+\||{_PRINTF}", "%"),
    "object-pascal": Syntax(rf"%(?:(?:\d++|\*):)?-?{_SIZE}[a-zA-Z]", "%"),
    "gcc-internal gfc-internal": Syntax(rf"%<.{{0,200}}?%>|%[<>'{{}}]|{_GCC}", "%"),
    "smalltalk ycp": Syntax("%[1-9]", "%"),
    "qt": Syntax(r"%L?\d\d?", reserved=r"%(?=L?\d)"),
    "qt-plural": Syntax("%L?n", reserved="%(?=L?n)"),
    "kde": Syntax(r"%[1-9]\d*+", reserved="%(?=[1-9])"),
    "kde-kuit": Syntax(r"%[1-9]\d*+", reserved="%(?=[1-9])|<"),
    "lisp scheme": Syntax(_TILDE, "~", breaks="~[%&]"),
    "sh": Syntax(r"\$(?:\w++|\{\w++\})", reserved=r"\$"),
    "perl-brace": Syntax(r"\{\w++\}", reserved=r"\{(?=\w+\})"),
    "python-brace csharp c-sharp rust c++": Syntax(_BRACES, "{}"),
    "java": Syntax(rf"'[{{}}][^']*+'|{_BRACES}", "'", reserved="[{}]"),
    "icu-message": Syntax(is_icu=True),
    "es": Syntax(rf"\${_BRACES}"),
    "vue": Syntax(rf"%?{_BRACES}|@(?:\.\w++)?:\([^()]*+\)", reserved="[{}@|]", breaks=r" *\| *"),
    "laravel": Syntax(r"(?<![\w:]):[A-Za-z]\w*+", breaks=r"\|"),
    "percent-placeholders": Syntax(r"%\w++%"),
    "i18next-interpolation angularjs automattic-components": Syntax(r"\{\{[^{}]*+\}\}"),
}
_BY_NAME = {name: syntax for names, syntax in _SYNTAXES.items() for name in names.split()}


def syntax_of(flags: Iterable[str], literals: Iterable[str] = ()) -> Syntax:
    """Combine the syntaxes of flags such as c-format. `literals` are further placeholders."""
    names = sorted(flag.removeprefix("possible-").removesuffix("-format") for flag in flags)
    found = [_BY_NAME[name] for name in names if name in _BY_NAME]
    own = map(re.escape, sorted(literals, key=len, reverse=True))
    return Syntax(
        placeholders=_any_of([*own, *(each.placeholders for each in found)]),
        doubled="".join(each.doubled for each in found),
        reserved=_any_of(each.reserved for each in found),
        breaks=_any_of(each.breaks for each in found),
        can_number=bool(found) and all(each.can_number for each in found),
        is_icu=any(each.is_icu for each in found),
    )


def printf_syntax(message: str, name: str) -> Syntax:
    """For a file without flags, return the named syntax if the message has a directive."""
    if not _DIRECTIVE.search(message):
        return UNKNOWN
    # Xcode's %arg stands for a substitution's own argument, and takes no number.
    return _BY_NAME[name]._replace(can_number="%arg" not in message)


def _any_of(patterns: Iterable[str]) -> str:
    return "|".join(filter(None, patterns))
