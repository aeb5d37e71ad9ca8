"""Marian models that transformers builds, as OPUS-MT's are laid out, and what it makes of them."""

import io
import json
import random
from functools import cache

import sentencepiece
import torch

CODES = [">>deu<<", ">>fra<<"]
LENGTH = 12  # Of a translation: a random model does not end by itself.
VARIANTS = {
    "opus": {},
    "plain": {"activation_function": "relu", "scale_embedding": False},
    "gelu": {"activation_function": "gelu"},
    "tanh": {"activation_function": "gelu_new"},
    "separate": {"share_encoder_decoder_embeddings": False},
    "untied": {"tie_word_embeddings": False},
    "own start": {"decoder_start_token_id": 7},
}


@cache
def _sentencepiece(path):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        input=path,
        model_writer=model,
        vocab_size=120,
        hard_vocab_limit=False,
        character_coverage=1.0,
        minloglevel=2,
    )
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return model.getvalue(), [processor.id_to_piece(i) for i in range(3, len(processor))]


def _vocabulary(path, pieces):
    """Shuffled, so that neither sentencepiece's ids nor the usual special ones would do."""
    pieces = sorted(set(pieces))
    random.Random(len(pieces)).shuffle(pieces)
    pieces[3:3] = ["<unk>", "</s>", "<pad>"]
    path.write_text(json.dumps({piece: index for index, piece in enumerate(pieces)}))
    return pieces


def _spread(name):
    """Sharp attention and mild values, with which each source gets a translation of its own."""
    if name.endswith("bias"):
        return 0.03
    return 0.5 if "q_proj" in name or "k_proj" in name else 0.15


def build(folder, corpus, **options):
    from transformers import MarianConfig, MarianMTModel, MarianTokenizer

    folder.mkdir()
    sides = []
    for side, language in (("source", "en"), ("target", "de")):
        model, pieces = _sentencepiece(str(corpus / f"train.{language}"))
        (folder / f"{side}.spm").write_bytes(model)
        sides.append(pieces)
    separate = not options.get("share_encoder_decoder_embeddings", True)
    source = _vocabulary(folder / "vocab.json", CODES + sides[0] + ([] if separate else sides[1]))
    target = _vocabulary(folder / "target_vocab.json", sides[1]) if separate else source
    files = ["source.spm", "target.spm", "vocab.json", *["target_vocab.json"] * separate]
    paths = [str(folder / name) for name in files]
    tokenizer = MarianTokenizer(
        *paths, source_lang="en", target_lang="de", separate_vocabs=separate
    )
    tokenizer.save_pretrained(folder)

    eos = target.index("</s>")
    config = {
        **{"vocab_size": len(source), "decoder_vocab_size": len(target), "d_model": 32},
        **{"encoder_layers": 2, "encoder_ffn_dim": 48, "encoder_attention_heads": 4},
        **{"decoder_layers": 3, "decoder_ffn_dim": 48, "decoder_attention_heads": 4},
        **{"pad_token_id": 5, "decoder_start_token_id": 5},
        **{"eos_token_id": eos, "forced_eos_token_id": eos, "max_position_embeddings": 64},
        **{"activation_function": "swish", "scale_embedding": True},
    }
    torch.manual_seed(0)
    model = MarianMTModel(MarianConfig(**config | options))
    with torch.no_grad():  # Biases, norms and the pad row too, so that a dropped term shows.
        for name, parameter in model.named_parameters():
            if "embed_positions" not in name:
                parameter += _spread(name) * torch.randn_like(parameter)
        model.final_logits_bias.normal_(std=0.2)
        model.final_logits_bias[0, 5] = 3  # Padding would win, if it were not banned.
    model.generation_config.bad_words_ids = [[5]]
    model.generation_config.forced_eos_token_id = eos
    model.save_pretrained(folder)
    return folder


def load(folder):
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    model, report = AutoModelForSeq2SeqLM.from_pretrained(folder, output_loading_info=True)
    assert not any(report.values()), report
    return model.eval(), AutoTokenizer.from_pretrained(folder)


def greedy(folder, sources, length=LENGTH):
    model, tokenizer = load(folder)
    inputs = tokenizer(sources, return_tensors="pt", padding=True)
    ids = model.generate(**inputs, num_beams=1, min_new_tokens=1, max_new_tokens=length)
    texts = tokenizer.batch_decode(ids[:, 1:], skip_special_tokens=True)
    return [" ".join(text.split()) for text in texts]


@torch.no_grad()
def logits(folder, source, previous):
    """For one pair of ids."""
    model, _ = load(folder)
    return model(torch.tensor([source]), decoder_input_ids=torch.tensor([previous])).logits[0]
