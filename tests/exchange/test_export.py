import random
import sys
from collections import Counter
from pathlib import Path

import pytest
import torch

from nmt_cli import NmtError, Translator
from nmt_cli.exchange.tokenizers.lossless import tokenizer_json
from nmt_cli.reporting import Reporter
from nmt_cli.store import checkpoint, manifest
from nmt_cli.subwords import KINDS, learn_subwords
from nmt_cli.subwords.bpe import Bpe
from nmt_cli.text.normalization import normalize
from tests.exchange import marian
from tests.helpers import MICRO, nmt, our_logits, refused, translations
from tests.subwords.test_subwords import AWKWARD

ODD = ["A </s> dog <pad> 🦊", " The\u00a0 cafe\u0301 (a▁b, ￭). ", ">>fra<< dog"]


@pytest.fixture(scope="module", params=KINDS)
def ours(request, model, corpus, tmp_path_factory):
    if request.param == "bpe":
        return model
    folder = tmp_path_factory.mktemp("wordpiece")
    data = ["--data", folder / "data"]
    nmt("preprocess", corpus / "train", "--langs", "en-de", "--subword", "wordpiece", *data)
    nmt("train", *data, "--model", folder / "model", *MICRO, "--max-steps", 60)
    return folder / "model"


def by_ctranslate2(folder, sources, length):
    import ctranslate2
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokens = [[*tokenizer.tokenize(source), tokenizer.eos_token] for source in sources]
    results = ctranslate2.Translator(str(folder)).translate_batch(
        tokens, beam_size=1, max_decoding_length=length - 1
    )
    hypotheses = ([t for t in result.hypotheses[0] if t != "<unk>"] for result in results)
    return [normalize(tokenizer.convert_tokens_to_string(tokens)) for tokens in hypotheses]


def check_huggingface(model, lines, length):
    nmt("export", "--to", "huggingface", "-m", model, "-o", "hf")
    subwords, (_, tokenizer) = checkpoint.load(model).subwords, marian.load("hf")
    assert tokenizer(lines).input_ids == [subwords.encode(line) for line in lines]
    source = subwords.encode(lines[0])
    previous = [subwords.bos, *subwords.encode("Der Hund läuft.", "target")[:-1]]
    expected = our_logits(model, source, previous)
    torch.testing.assert_close(marian.logits("hf", source, previous), expected, atol=1e-4, rtol=0)
    assert marian.greedy("hf", lines, length) == translations(model, lines, length)

    nmt("import", "hf", "-o", "back")
    lines = [*lines, " ".join(lines)]
    first, back = (Translator.load(m).translate(lines, max_length=length) for m in (model, "back"))
    assert [r.text for r in back] == [r.text for r in first]
    scores = [[r.hypotheses[0].score for r in results] for results in (first, back)]
    assert scores[1] == pytest.approx(scores[0], abs=1e-4)
    assert checkpoint.load_config(Path("back")).languages == ("en", "de")


def check_ctranslate2(model, lines, length):
    nmt("export", "--to", "ctranslate2", "-m", model, "-o", "ct2")
    assert by_ctranslate2("ct2", lines, length) == translations(model, lines, length)


@pytest.mark.parametrize("check", [check_huggingface, check_ctranslate2])
def test_a_trained_model_translates_the_same_elsewhere(ours, sources, check):
    check(ours, sources[:20] + ODD, 30)


@pytest.mark.parametrize("check", [check_huggingface, check_ctranslate2])
def test_an_imported_model_translates_the_same_elsewhere(variant, sources, check):
    check(variant[1], [*sources[:8], ">>fra<< A dog 🦊"], marian.LENGTH)


def test_the_exported_search_settings_forbid_what_ours_does(model):
    loaded = checkpoint.load(model)
    # Now the control tokens outscore all others, end-of-sentence last.
    loaded.weights["decoder.0.feed_forward_norm.bias"] += 10
    loaded.weights["embedding"][:4] += [[4.0], [3.0], [2.0], [1.0]]
    checkpoint.save(Path("eager"), loaded, {})
    (expected,) = translations("eager", ["A dog"], 30)
    assert expected
    check_ctranslate2(Path("eager"), ["A dog"], 30)
    nmt("export", "--to", "huggingface", "-m", "eager", "-o", "hf")
    theirs, tokenizer = marian.load("hf")
    ids = theirs.generate(**tokenizer("A dog", return_tensors="pt"), num_beams=1)
    assert tokenizer.decode(ids[0], skip_special_tokens=True) == expected


@pytest.mark.parametrize(("precision", "share"), [("int8", 0.4), ("fp16", 0.6), ("bf16", 0.6)])
def test_a_quantised_export_is_smaller_and_still_translates(model, sources, precision, share):
    nmt("export", "--to", "ctranslate2", "-m", model, "-o", "small", "--precision", precision)
    loaded = checkpoint.load(model)
    positions = 1024 * 64 * 4  # They are not quantised.
    weights = 4 * sum(array.size for array in loaded.weights.values())
    assert Path("small/model.bin").stat().st_size - positions < share * weights
    pairs = zip(by_ctranslate2("small", sources, 30), translations(model, sources, 30), strict=True)
    assert sum(theirs == ours for theirs, ours in pairs) >= 0.9 * len(sources)


@pytest.mark.parametrize("size", [300, 420, 1500])
@pytest.mark.parametrize("kind", KINDS)
def test_the_exported_tokenizer_gives_our_ids_and_text(corpus, kind, size):
    from transformers import PreTrainedTokenizerFast

    draw = random.Random(size)
    symbols = [*"aabdeen.,'(0<>/s", " ", " ", "ä", "中", "e\u0301", "\t", "￭", "▁", "000", "x" * 40]
    noise = ["".join(draw.choices(symbols, k=draw.randint(1, 30))) for _ in range(1500)]
    text = (corpus / "train.de").read_text(encoding="utf-8").split("\n")[:300] + noise[:500]
    subwords = learn_subwords(kind, Counter(normalize(" ".join(text)).split()), size, Reporter())
    manifest.write_json(Path("tokenizer.json"), tokenizer_json(subwords)[0])
    tokenizer = PreTrainedTokenizerFast(tokenizer_file="tokenizer.json")
    for line in filter(normalize, [*AWKWARD, *text, *noise]):
        ids = subwords.encode(line)
        assert tokenizer.encode(line) == ids, ascii(line)
        assert tokenizer.decode(ids[:-1]) == normalize(line)


def test_merges_that_the_tokenizer_cannot_express_are_refused():
    files = learn_subwords("bpe", {"ab": 9, "ba": 9}, 300, Reporter()).files
    lacking = files | {"bpe.vocab": files["bpe.vocab"].replace(b"\na\n", b"\n")}
    with pytest.raises(NmtError, match="they merge 'a'"):
        tokenizer_json(Bpe(lacking))


def test_a_missing_library_gives_the_install_command(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    command = ["export", "--to", "ctranslate2", "-m", model, "-o", "out"]
    assert "pip install ctranslate2" in refused(*command)
    assert not list(Path().iterdir())


def test_an_export_replaces_nothing_and_refuses_int8_for_transformers(model):
    command = ["export", "--to", "huggingface", "-m", model, "-o"]
    assert "already exists" in refused(*command, model)
    assert "ctranslate2" in refused(*command, "out", "--precision", "int8")
    assert not list(Path().iterdir())
