"""T5 and M2M-100 against transformers and CTranslate2, in both directions."""

import json
import shutil
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from nmt_cli import Translator
from nmt_cli.store import checkpoint
from nmt_cli.text.normalization import normalize
from tests.exchange import families, marian
from tests.exchange.families import LENGTH, PROMPTS
from tests.exchange.test_import import edit, nothing_imported, same_weights
from tests.helpers import nmt, our_logits, refused, translations

ODD = ["A dog 🦊🦊 ﬁnds m²", " The\u00a0 cafe\u0301 "]
UNTAGGED = {"additional_special_tokens": [], "added_tokens_decoder": {}}
TARGET = "Der Hund läuft. ☃"


def copy_of(built, kind):
    return Path(shutil.copytree(built(kind)[0], "theirs"))


def generate(folder, subwords, lines, **settings):
    """transformers' greedy translations, from our ids."""
    from transformers import AutoModelForSeq2SeqLM

    model, report = AutoModelForSeq2SeqLM.from_pretrained(folder, output_loading_info=True)
    assert not any(report.values()), report
    length = (
        LENGTH + len(subwords.directions.default.target_prefix)
        if subwords.directions.default
        else LENGTH
    )
    sources = [torch.tensor([subwords.encode(line)]) for line in lines]
    found = [model.generate(ids, num_beams=1, max_new_tokens=length, **settings) for ids in sources]
    return model, [subwords.decode(ids[0, 1:].tolist()) for ids in found]


@pytest.mark.parametrize("kind", PROMPTS)
def test_an_import_has_transformers_ids_logits_and_translations(built, kind, sources):
    theirs, ours = built(kind)
    subwords, encode, lines = (
        checkpoint.load(ours).subwords,
        families.encoder(theirs, kind),
        sources[:4],
    )
    for line in [*sources, *ODD]:
        assert subwords.encode(line) == encode(normalize(line), "source")
    target = subwords.encode(TARGET, "target")
    assert target == encode(TARGET, "target")

    tag = PROMPTS[kind][1]
    model, expected = generate(
        theirs,
        subwords,
        lines,
        forced_bos_token_id=tag and target[0],
        forced_eos_token_id=subwords.eos,
        begin_suppress_tokens=[subwords.eos],
        bad_words_ids=[[token] for token in subwords.banned],
    )
    source, previous = subwords.encode(" ".join(lines)), [subwords.bos, *target[:-1]]
    with torch.no_grad():
        logits = model(torch.tensor([source]), decoder_input_ids=torch.tensor([previous])).logits[0]
    torch.testing.assert_close(our_logits(ours, source, previous), logits, atol=2e-4, rtol=0)
    assert translations(ours, lines, LENGTH) == expected
    assert len(set(expected)) > 1

    (score,) = Translator.load(ours, precision="fp32").score([" ".join(lines)], [TARGET])
    logprobs = logits.log_softmax(1)[range(len(target)), target][
        bool(tag) :
    ]  # A tag is not scored.
    assert score.token_logprobs == pytest.approx(logprobs.tolist(), abs=1e-3)
    assert score.length == len(logprobs)


@pytest.mark.parametrize("kind", PROMPTS)
def test_an_export_for_transformers_is_the_same_model(built, kind, sources):
    _, ours = built(kind)
    check_huggingface(ours, sources[:3], PROMPTS[kind][0])


def check_huggingface(ours, lines, prompt):
    nmt("export", "--to", "huggingface", "-m", ours, "-o", "hf")
    subwords, (_, tokenizer) = checkpoint.load(Path(ours)).subwords, marian.load("hf")
    for line in [*lines, *ODD]:
        ids = subwords.encode(line)
        assert tokenizer(prompt + normalize(line)).input_ids == ids
    ids = subwords.encode(lines[0], "target")
    assert tokenizer(text_target=lines[0]).input_ids == ids
    assert tokenizer.decode(ids, skip_special_tokens=True) == lines[0]
    assert generate("hf", subwords, lines)[1] == translations(ours, lines, LENGTH)

    nmt("import", "hf", "-o", "back")
    same_weights("back", ours)
    back = checkpoint.load(Path("back")).subwords
    assert (back.pieces, back.banned) == (subwords.pieces, subwords.banned)
    assert back.directions == subwords.directions
    assert [back.encode(line) for line in lines] == [subwords.encode(line) for line in lines]


@pytest.mark.parametrize("kind", ["t5", "madlad", "nllb"])
def test_an_export_for_ctranslate2_translates_the_same(built, kind, sources):
    import ctranslate2

    (_, ours), lines = built(kind), sources[:6]
    nmt("export", "--to", "ctranslate2", "-m", ours, "-o", "ct2")
    subwords, tags = checkpoint.load(ours).subwords, list(filter(None, PROMPTS[kind][1:]))
    results = ctranslate2.Translator("ct2").translate_batch(
        [[subwords.pieces[i] for i in subwords.encode(line)] for line in lines],
        target_prefix=[tags] * len(lines),
        beam_size=1,
        max_decoding_length=LENGTH - 1 + len(tags),
    )
    found = [subwords.decode(map(subwords.pieces.index, r.hypotheses[0])) for r in results]
    assert found == translations(ours, lines, LENGTH)


def test_nllb_with_only_a_tokenizer_json_has_the_same_ids(built, sources):
    from transformers import AutoTokenizer

    theirs = copy_of(built, "nllb")
    AutoTokenizer.from_pretrained(theirs).save_pretrained(theirs)
    (theirs / "sentencepiece.bpe.model").unlink()
    nmt("import", theirs, "--langs", "en-de", "-o", "out")
    ours, expected = (checkpoint.load(Path(f)).subwords for f in ("out", built("nllb")[1]))
    assert all(ours.encode(line) == expected.encode(line) for line in [*sources, *ODD])
    assert ours.directions == expected.directions


@pytest.mark.parametrize("kind", PROMPTS)
def test_control_tokens_in_the_text_stay_text(built, kind):
    subwords = checkpoint.load(built(kind)[1]).subwords
    controls = [
        "</s>",
        "<pad>",
        "<s>",
        "<extra_id_0>",
        "<2fr>",
        "<2translate>",
        "__fr__",
        "fra_Latn",
    ]
    prefix = len(subwords.encode("")) - 1
    for text in [*controls, " ".join(controls), "".join(controls)]:
        assert not set(subwords.encode(text)[prefix:-1]) & {subwords.eos, *subwords.banned}


@pytest.mark.parametrize("kind", ["m2m100", "nllb", "madlad"])
def test_only_language_tags_are_taken_for_languages(built, kind):
    from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES

    codes = {"nllb": families.NLLB_CODES, "madlad": ["de", "fr", "zh_Hant"]}
    subwords = checkpoint.load(built(kind)[1]).subwords
    (group,) = subwords.directions.groups
    assert sorted(group.targets) == sorted(codes.get(kind, FAIRSEQ_LANGUAGE_CODES["m2m100"]))
    ids = subwords.encode("x________", "target")
    assert subwords.pieces.index("________") in ids
    assert subwords.decode(ids) == "x________"


def test_without_torch_a_pickle_and_training_give_the_remedy(built, monkeypatch):
    theirs = copy_of(built, "t5")
    (theirs / "model.safetensors").rename(theirs / "pytorch_model.bin")
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "pytorch_model.bin needs torch" in nothing_imported(theirs)
    assert refused("train").endswith("needs torch, which is not installed: pip install torch\n")


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("file", ["model.safetensors", "pytorch_model.bin"])
def test_16_bit_weights_are_kept_as_they_are(built, dtype, file):
    theirs = copy_of(built, "flan")
    tensors = {k: v.to(dtype) for k, v in load_file(theirs / "model.safetensors").items()}
    (theirs / "model.safetensors").unlink()
    (save_file if file.endswith("safetensors") else torch.save)(tensors, theirs / file)
    nmt("import", theirs, "-o", "out")
    weights = checkpoint.load(Path("out")).weights
    assert {f"torch.{array.dtype.name}" for array in weights.values()} == {str(dtype)}
    assert np.array_equal(weights["output_embedding"], tensors["lm_head.weight"].float().numpy())


def test_an_import_holds_few_tensors_at_a_time(built):
    theirs, inner = copy_of(built, "t5"), 1 << 14
    tensors = load_file(theirs / "model.safetensors")
    for name in tensors:
        if "DenseReluDense" in name:
            tensors[name] = torch.ones((inner, 32) if ".wi." in name else (32, inner))
    save_file(tensors, theirs / "new")
    size = (theirs / "new").replace(theirs / "model.safetensors").stat().st_size
    edit(theirs / "config.json", d_ff=inner)
    nmt("import", built("t5")[0], "-o", "first")  # So that Python's imports are not counted.
    tracemalloc.start()
    nmt("import", theirs, "-o", "out")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size / 3


@pytest.mark.parametrize(
    ("kind", "file", "changes", "named"),
    [
        ("t5", "config.json", {"feed_forward_proj": "gated-mish"}, "gated-mish"),
        ("t5", "config.json", {"architectures": ["T5EncoderModel"]}, "T5EncoderModel"),
        ("t5", "config.json", {"model_type": "umt5"}, "type umt5"),
        ("t5", "config.json", {"num_layers": 1}, "encoder.block.1"),
        ("t5", "config.json", {"d_kv": 4}, "another size"),
        ("flan", "tokenizer.json", {"normalizer": {"type": "Lowercase"}}, "Lowercase"),
        ("flan", "tokenizer.json", {"added_tokens": [{"id": 9, "content": "SARS"}]}, "SARS"),
        ("nllb", "config.json", {"model_type": "nllb-moe"}, "type nllb-moe"),
        ("nllb", "tokenizer_config.json", {"legacy_behaviour": True}, "legacy_behaviour"),
        ("nllb", "tokenizer_config.json", UNTAGGED, "no language tags"),
    ],
)
def test_what_cannot_be_run_is_refused_by_name(built, kind, file, changes, named):
    theirs = copy_of(built, kind)
    edit(theirs / file, **changes)
    assert named in nothing_imported(theirs)


def test_the_licence_is_shown_and_travels_with_the_model(built):
    theirs = copy_of(built, "nllb")
    (theirs / "README.md").write_text("---\nlicense: cc-by-nc-4.0\n---\n# A model\n")
    assert "cc-by-nc-4.0, for non-commercial use" in nmt("import", theirs, "-o", "out").stderr
    assert "cc-by-nc-4.0" in nmt("info", "out").stdout
    nmt("export", "--to", "huggingface", "-m", "out", "-o", "hf")
    assert "cc-by-nc-4.0" in nmt("import", "hf", "-o", "back").stderr
    assert json.loads(Path("back/config.json").read_text())["training"]["licence"] == "cc-by-nc-4.0"
