import subprocess
import sys

import pytest

from nmt_cli import NmtError
from nmt_cli.subwords.directions import Direction, Directions, Group, only_direction
from nmt_cli.text.languages import UNNAMED, Languages

CODES = (
    *("arb_Latn", "arb_Arab", "deu_Latn", "eng_Latn", "fra_Latn", "nob_Latn", "prs_Arab"),
    *("pes_Arab", "por_Latn", "tgl_Latn", "yue_Hant", "zho_Hant", "zho_Hans"),
)
NLLB = Directions((Group(CODES, CODES, ("{source}",), ("{target}",)),))
T5 = Directions(tuple(Group(("en",), (code,), ("to", code)) for code in ("de", "fr", "ro")))
MADLAD = Directions((Group((), ("de", "fr", "fr_CA"), ("▁", "<2{target}>")),))


@pytest.mark.parametrize(
    ("spelling", "code"),
    [
        *((spelling, "deu_Latn") for spelling in ("de", "DE", "deu", "ger", "German", "de-AT")),
        ("deu_Latn", "deu_Latn"),
        ("français", "fra_Latn"),
        ("ar", "arb_Arab"),
        ("fa", "pes_Arab"),
        ("no", "nob_Latn"),
        ("pt-BR", "por_Latn"),
        ("tl", "tgl_Latn"),
        ("zh", "zho_Hans"),
        ("zh-TW", "zho_Hant"),
        ("yue", "yue_Hant"),
    ],
)
def test_any_spelling_picks_the_models_own_code(spelling, code):
    direction = NLLB.pick(Languages("English", spelling))
    assert direction == Direction(Languages("eng_Latn", code), ("eng_Latn",), (code,))


def test_a_group_with_no_sources_takes_any():
    assert MADLAD.pick(Languages("shp", "fr")).source_prefix == ("▁", "<2fr>")
    assert MADLAD.pick(Languages("en", "fr-CA")).source_prefix == ("▁", "<2fr_CA>")


@pytest.mark.parametrize(
    ("directions", "wanted", "nearest"),
    [
        (T5, ("es", "fr"), "en-fr"),
        (T5, ("de", "en"), "en-de"),
        (NLLB, ("en", "nn"), "eng_Latn-nob_Latn"),
        (NLLB, ("en", "frx"), "eng_Latn-fra_Latn"),
    ],
)
def test_an_unknown_direction_lists_the_nearest_first(directions, wanted, nearest):
    with pytest.raises(NmtError, match=f"nearest are {nearest},"):
        directions.pick(Languages(*wanted))


def test_a_direction_is_optional_with_a_default_or_only_one():
    with pytest.raises(NmtError, match=r"several directions.*langs='en-de'"):
        T5.pick(None)
    french = T5.pick(Languages("en", "fr"))
    assert Directions(T5.groups, french).pick(None) == french
    assert Directions(T5.groups[1:2]).pick(None) == french


def test_a_model_of_one_pair_takes_only_that():
    named = Languages("en", "de")
    assert only_direction(Languages("eng", "German"), named) == Direction(named)
    assert only_direction(named, UNNAMED) == Direction(named)
    with pytest.raises(NmtError, match="en-de only"):
        only_direction(named.reverse(), named)


def test_the_models_own_spelling_needs_no_language_database():
    script = (
        "import sys; from nmt_cli.subwords.directions import *\n"
        "groups = tuple(Group(('en',), (code,)) for code in ('de', 'fr'))\n"
        "Directions(groups).pick(Languages('en', 'fr')); sys.exit('langcodes' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
