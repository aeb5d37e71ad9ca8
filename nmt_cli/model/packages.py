"""Packages that an installation may lack."""

from importlib.util import find_spec

from nmt_cli.errors import NmtError


def require(package: str, purpose: str) -> None:
    if not find_spec(package):
        raise NmtError(f"{purpose} needs {package}, which is not installed: pip install {package}")
