import re
from importlib.util import find_spec

import pytest

from nmt_cli.evaluation.tokenizers import validation_metric
from tests.evaluation.helpers import scored, write
from tests.helpers import nmt, refused

# Model-written sentences, and the tokenizer to recommend.
UNSPACED = {
    "Thai": ("วันนี้อากาศดีมาก", "char"),
    "Khmer": ("ថ្ងៃនេះអាកាសធាតុល្អណាស់", "char"),
    "Lao": ("ມື້ນີ້ອາກາດດີຫຼາຍ", "char"),
    "Burmese": ("ဒီနေ့ ရာသီဥတုကောင်းတယ်", "char"),
    "Tibetan": ("དེ་རིང་གནམ་གཤིས་ཡག་པོ་འདུག", "char"),
    "Korean": ("오늘은 날씨가 좋습니다", "ko-mecab"),
    "Chinese": ("Microsoft 发布了新的产品", "zh"),
    "Japanese": ("今日は天気がいいです", "ja-mecab"),
}


@pytest.mark.parametrize(
    ("name", "options", "tokenizer"),
    [
        ("ref.zh", [], "zh"),
        ("ref.zho.txt", [], "zh"),
        ("ref", ["--langs", "en,zh-TW"], "zh"),
        ("ref.zh", ["--tokenize", "char"], "char"),
        ("ref", [], "13a"),
        ("ref.zh-en", [], "13a"),
    ],
)
def test_the_tokenizer_follows_the_target_language(name, options, tokenizer):
    result = nmt(
        "bleu", write(name, "今天天气很好"), "--hyp", write("hyp", "今天天气不好"), *options
    )
    assert f"tok:{tokenizer}|" in result.stdout
    assert ("--langs" in result.stderr) == (tokenizer == "13a")


@pytest.mark.skipif(find_spec("MeCab") is not None, reason="MeCab is installed")
def test_a_missing_tokenizer_gives_the_install_command():
    assert "sacrebleu[ja]" in refused("bleu", write("ref.ja", "猫"), "--hyp", write("hyp", "猫"))


@pytest.mark.parametrize("language", UNSPACED)
def test_the_wrong_tokenizer_gets_a_warning_with_the_remedy(language):
    text, tokenizer = UNSPACED[language]
    # The first lines need not be typical.
    files = write("ref.txt", *["OK"] * 100, *[text] * 100), "--hyp", "ref.txt"
    assert re.search(f"looks {language}.* --tokenize {tokenizer}", nmt("bleu", *files).stderr)
    assert nmt("bleu", *files, "--tokenize", "char").stderr == ""


@pytest.mark.parametrize(
    ("text", "options", "warning"),
    [
        ("วันนี้อากาศดีมาก", ["--langs", "en-th"], "--tokenize char"),
        ("วันนี้อากาศดีมาก", ["--tokenize", "none"], "--tokenize char"),
        ("วันนี้ อากาศ ดี มาก", ["--tokenize", "none"], ""),
        ("今日は天気がいいです", ["--tokenize", "zh"], "--tokenize ja-mecab"),
        ("今天天气很好", ["--langs", "en-zh", "--paper"], "--tokenize zh in place of --paper"),
        ("The sign said 出口 and nothing else.", [], ""),
        ("12 + 34", [], ""),
    ],
)
def test_the_warning_follows_the_text_and_the_tokenizer(text, options, warning):
    stderr = nmt("bleu", write("ref", text), "--hyp", "ref", *options).stderr
    assert warning in stderr
    assert bool(stderr) == bool(warning)


@pytest.mark.parametrize("language", UNSPACED)
def test_validation_ranks_a_near_miss_above_nonsense(language):
    text, _ = UNSPACED[language]
    metric, note = validation_metric([text], "tgt")
    near, nonsense = (metric.corpus_score([h], [[text]]).score for h in (text[:-1], text[::-1]))
    assert near > 80 > 40 > nonsense
    assert note == f"The target looks {language}: BLEU counts characters."


@pytest.mark.parametrize(("text", "language"), [("Es regnet heute.", "de"), ("今天天气很好", "zh")])
def test_validation_counts_as_bleu_does_where_that_is_sound(text, language):
    metric, note = validation_metric([text], language)
    (result,) = scored(write(f"ref.{language}", text), "--hyp", write("hyp", text[:-1]))
    assert (metric.corpus_score([text[:-1]], [[text]]).score, note) == (result["bleu"], None)
