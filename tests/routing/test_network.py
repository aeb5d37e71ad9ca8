"""Finding and listing directions, with no weights."""

import random
from itertools import permutations
from pathlib import Path

import pytest

from nmt_cli.routing import published
from nmt_cli.routing.network import Model, Network, Reach
from nmt_cli.text.languages import Languages


def network(*specs):
    """Make a model of each "sources>targets"."""
    reaches = [Reach(*(tuple(side.split()) for side in spec.split(">"))) for spec in specs]
    return Network([Model(str(n), Path(), (reach,), None) for n, reach in enumerate(reaches)])


@pytest.mark.parametrize(
    ("specs", "wanted", "way"),
    [
        (["de>en", "en>fr"], "de-fr", "0:de-en 1:en-fr"),
        (["en>fr", "de>en"], "DE-fra", "1:de-en 0:en-fr"),
        (["de>en", "en>fr", "de>fr"], "de-fr", "2:de-fr"),
        (["de>en", "en>fr", "fr>es"], "de-es", "0:de-en 1:en-fr 2:fr-es"),
        (["de>es en", "es eng_Latn>fra_Latn"], "de-fr", "0:de-en 1:eng_Latn-fra_Latn"),
        (["deu_Latn>eng_Latn", "de>en"], "de-en", "0:deu_Latn-eng_Latn"),
        (["en>pt", "en>pob"], "en,pt-BR", "1:en-pob"),
        (["mul>en", "de>en"], "de-en", "1:de-en"),
        (["mul>en", "de>en"], "ko-en", "0:ko-en"),
        (["de>en", "en>de"], "de-de", ""),
        (["de en>de en"], "de-de", ""),
        (["de>en", "en>fr"], "fr-de", ""),
        (["ROMANCE>en"], "de-en", ""),
    ],
)
def test_the_way(specs, wanted, way):
    legs = network(*specs).find(Languages.parse(wanted)) or []
    assert " ".join(f"{leg.models[0].name}:{leg.languages}" for leg in legs) == way


def test_what_is_listed_and_found_is_the_closure_of_the_models_pairs():
    rng, codes = random.Random(0), ["de", "en", "es", "fr", "it", "nl"]
    for _ in range(30):
        pairs = rng.sample(list(permutations(codes, 2)), 5)
        closure = set(pairs)
        for _ in codes:
            closure |= {(a, d) for a, b in closure for c, d in pairs if b == c and a != d}
        ways = network(*map(">".join, pairs))
        assert {
            (s, t) for r in ways.reaches for s in r.sources for t in r.targets if s != t
        } == closure
        assert {pair for pair in permutations(codes, 2) if ways.find(Languages(*pair))} == closure


def test_a_model_of_many_languages_is_listed_once():
    many = " ".join(published.REACH.sources)
    assert len(network(f"{many}>{many}", "bzd>es").reaches) == 2
    assert network("arb_Arab>pob").reaches == [Reach(("ar",), ("pt-BR",))]
