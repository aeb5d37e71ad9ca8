"""Tells a catalogue from a program's settings in the same format, by the name of its file."""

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


def is_named_as_settings(path: Path) -> bool:
    return bool(_SETTINGS.search(path.stem))


def is_named_as_catalogue(path: Path) -> bool:
    """These are: en.yml, app_en.properties, messages.yml, and locales/en/app.yml."""
    ending = re.search(f"(?:^|[._]){_LOCALE}$", path.stem)
    if (ending and is_locale(ending[1])) or _NAMES.search(path.stem):
        return True
    return any(map(_FOLDERS.fullmatch, path.absolute().parts[-3:-1]))
