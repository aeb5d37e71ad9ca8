"""What the default does about a failed best hypothesis, and about text in another script."""

import numpy as np
import pytest

from nmt_cli import Translator
from nmt_cli.search.scheduler import Scheduler
from tests.search.table import EOS, TableEngine

SOURCE = "Today the old dog sees the ball."
GERMAN = "Heute sieht der alte Hund den Ball."
RUNAWAY = "Der Hund sieht den Ball, die Katze sieht den Mann, und das Kind spielt heute."


@pytest.fixture
def scripted(model):
    """Make a translator that gives any source these translations, with these probabilities."""

    def make(translations):
        translator = Translator.load(model)
        subwords = translator._subwords
        weights = {(*subwords.encode_text(t, "target"), EOS): p for t, p in translations.items()}

        def table(source, prefix):
            row = np.full(len(subwords), 1e-30)
            for ids, weight in weights.items():
                if ids[: len(prefix)] == prefix:
                    row[ids[len(prefix)]] += weight
            return row / row.sum()

        translator._scheduler = Scheduler(TableEngine(table))
        return translator

    return make


def best(translator, line, *arguments, **options):
    (result,) = translator.translate([line], *arguments, **options)
    return result.text, result.flags


@pytest.mark.parametrize("beam", [1, 5])
def test_a_copy_loses_to_a_translation(scripted, beam):
    assert best(scripted({SOURCE: 0.9, GERMAN: 0.1}), SOURCE, beam) == (GERMAN, [])


@pytest.mark.parametrize("options", [{"raw": True}, {"nbest": 2}])
def test_raw_and_nbest_keep_the_searchs_ranking(scripted, options):
    translator = scripted({SOURCE: 0.9, GERMAN: 0.1})
    assert best(translator, SOURCE, **options) == (SOURCE, ["untranslated"])


@pytest.mark.parametrize("other", [{GERMAN: 1e-20}, {"Ball.": 0.1}])
def test_a_copy_stays_if_nothing_else_is_sound(scripted, other):
    assert best(scripted({SOURCE: 0.9, **other}), SOURCE) == (SOURCE, ["untranslated"])


@pytest.mark.parametrize("beam", [1, 5])
def test_a_runaway_is_searched_again(scripted, beam):
    translator = scripted({RUNAWAY: 0.9, "Hund": 0.1})
    assert best(translator, "dog", beam, max_length=60) == (RUNAWAY, ["repetition"])
    assert best(translator, "dog", beam) == ("Hund", ["low_confidence"])


def test_a_runaway_that_stays_is_flagged(scripted):
    assert best(scripted({RUNAWAY: 1}), "dog") == (RUNAWAY, ["repetition"])


@pytest.mark.parametrize(
    "line",
    [
        "Мой заказ не пришёл",
        "МОЙ ЗАКАЗ НЕ ПРИШЁЛ",
        "Мой iPhone <b>не</b> пришёл: %s",
        "我的iPhone没有到。",
        "لم يصل طلبي",
    ],
)
def test_text_in_another_script_comes_back_whole(any_model, line):
    assert best(any_model, line) == (line, ["untranslated"])


def test_only_the_foreign_sentence_of_a_paragraph_is_copied(translator, sources):
    text, flags = best(translator, f"{sources[0]} Он не так сказал.", split_sentences=True)
    assert (text, flags) == (
        best(translator, sources[0])[0] + " Он не так сказал.",
        ["untranslated"],
    )
