"""A user's codes, the published models' own, and those that files and clients expect."""

import pytest

from nmt_cli import NmtError
from nmt_cli.documents.languages import is_like
from nmt_cli.store import checkpoint
from nmt_cli.text.languages import Languages, gettext_locale, spelling_among, tag_of


@pytest.mark.parametrize(
    ("language", "codes", "chosen"),
    [
        ("pt-BR", "por pob", "pob"),
        ("pt", "pob por", "por"),
        ("pt-PT", "pob por", "por"),
        ("pt-BR", "por", "por"),
        ("zh", "cmn cmn_Hant cmn_Hans yue zho", "cmn_Hans"),
        ("zh-CN", "cmn cmn_Hant cmn_Hans", "cmn_Hans"),
        ("zh-TW", "cmn cmn_Hans cmn_Hant", "cmn_Hant"),
        ("zh-Hant", "zh_cn zh_tw", "zh_tw"),
        ("zh-TW", "zho_Hans", None),
        ("zh", "zh_Latn zh_Hant zh", "zh"),
        ("no", "nno nob", "nob"),
        ("nb", "nn no", "no"),
        ("nob", "no nb", "nb"),
        ("nn", "nb no", None),
        ("sr@latin", "srp_Cyrl srp_Latn", "srp_Latn"),
        ("ja", "jpn_Hira jpn_Latn jpn", "jpn"),
        ("ko-KR", "kor_Hang", "kor_Hang"),
        ("nso", "nl no ns", "ns"),
        ("tw", "aka_Latn twi_Latn", "twi_Latn"),
        ("qu", "quy_Latn", "quy_Latn"),
    ],
)
def test_a_users_code_finds_the_models(language, codes, chosen):
    assert spelling_among(language, codes.split()) == chosen


@pytest.mark.parametrize(
    ("code", "tag", "locale"),
    [
        ("arb_Arab", "ar", "ar"),
        ("kor_Hang", "ko", "ko"),
        ("pes_Arab", "fa", "fa"),
        ("pbt_Arab", "ps", "ps"),
        ("azj_Latn", "az", "az"),
        ("tgl_Latn", "tl", "tl"),
        ("fil", "fil", "fil"),
        ("German", "de", "de"),
        ("pob", "pt-BR", "pt_BR"),
        ("cmn_Hans", "zh-Hans", "zh_CN"),
        ("zho_Hant", "zh-Hant", "zh_TW"),
        ("zh_TW", "zh-TW", "zh_TW"),
        ("srp_Cyrl", "sr-Cyrl", "sr"),
        ("srp_Latn", "sr-Latn", "sr@latin"),
        ("sr_RS@latin", "sr-Latn-RS", "sr_RS@latin"),
        ("ca@valencia", "ca-valencia", "ca@valencia"),
        *((code, "", "") for code in ("tgt", "mul", "ROMANCE", "gem", "de+nl", "und", "@", "")),
    ],
)
def test_any_code_has_its_usual_tag_and_its_locale(code, tag, locale):
    assert (tag_of(code), gettext_locale(code)) == (tag, locale)


def test_each_of_nllbs_languages_is_found_by_its_tag():
    from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES as codes

    assert [spelling_among(tag_of(code), codes) for code in codes] == codes


def test_a_files_language_may_differ_in_region_but_not_in_script():
    assert is_like("pt_BR", "pt-PT") and is_like("zh_HK", "zh-Hant") and is_like("nb_NO", "no")
    assert is_like("fr", "ROMANCE")
    assert not is_like("zh_TW", "zh-Hans") and not is_like("sr@latin", "sr-Cyrl")


def test_opus_mt_takes_any_source_of_a_group_and_no_punctuation_for_a_code(imported):
    known, characters = checkpoint.load(imported).subwords, {"source": [], "target": []}
    subwords = known.with_tokens(characters, [">>...<<", ">>por<<", ">>pob<<"])
    assert set(subwords.language_codes) == {">>deu<<", ">>fra<<", ">>por<<", ">>pob<<"}
    wanted = Languages("fr", "pt-BR")
    for group in ("mul", "ROMANCE", "NORWAY", "roa", "fr+es"):
        assert subwords.direction(wanted, Languages(group, "mul")).source_prefix == (">>pob<<",)
    with pytest.raises(NmtError, match="Its sources are in ceb"):
        subwords.direction(wanted, Languages("ceb", "mul"))
