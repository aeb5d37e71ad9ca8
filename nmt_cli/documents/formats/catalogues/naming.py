"""What a file's name tells: its language, and whether it is a catalogue or settings."""

import re
from pathlib import Path

from babel import localedata

_LOCALE = r"([a-z]{2})(?:[-_](?:[A-Z]{2}|[A-Z][a-z]{3}|\d{3}))*"
_FOLDERS = re.compile("(?i)_?(?:locales?|i18n|l10n|langs?|languages|translations|messages)")
_NAMES = re.compile("(?i)messages|strings|labels|texts|translation|bundle|i18n|l10n")
_SETTINGS = re.compile(r"(?i)config|settings|mkdocs|compose|crowdin|^application\b|^i18n-tasks")


def is_locale(name: str) -> bool:
    found = re.fullmatch(_LOCALE, name)
    return bool(found and localedata.exists(found[1]))


def language_in(path: Path) -> str | None:
    """Return de for de.json, app_de.arb, de/app.json, de.lproj/a.strings or values-de/a.xml."""
    folder = re.sub(r"^values-|\.lproj$|(?<=-)r(?=[A-Z]{2}$)", "", path.absolute().parent.name)
    return _language_at_end(path.stem) or (folder.replace("_", "-") if is_locale(folder) else None)


def is_named_as_settings(path: Path) -> bool:
    return bool(_SETTINGS.search(path.stem))


def is_named_as_catalogue(path: Path) -> bool:
    """Accept names such as en.yml, app_en.properties, messages.yml and locales/en/app.yml."""
    if _language_at_end(path.stem) or _NAMES.search(path.stem):
        return True
    return any(map(_FOLDERS.fullmatch, path.absolute().parts[-3:-1]))


def _language_at_end(stem: str) -> str | None:
    found = re.search(f"(?:^|[._])({_LOCALE})$", stem)
    return found[1].replace("_", "-") if found and is_locale(found[1]) else None
