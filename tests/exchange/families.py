"""Small T5 and M2M-100 models that transformers builds, laid out as the published ones are."""

import io
import json

import sentencepiece
import torch

LENGTH = 10  # Of a translation: a random model does not end by itself.
NLLB_CODES = ["arb_Arab", "deu_Latn", "eng_Latn", "fra_Latn", "nob_Latn", "zho_Hans", "zho_Hant"]
NO_LANGUAGES = ["<2>", "<2translate>", "<2Latn>", "<2CA>", "<2en_xx_simple>", "<2zxx_xx_dtynoise>"]
TASKS = {
    f"translation_en_to_{code}": {"prefix": f"translate English to {name}: "}
    for code, name in (("de", "German"), ("fr", "French"))
}
# What a user of transformers puts before a source, and forces first, for English to German.
PROMPTS = {
    "t5": ("translate English to German: ", None),
    "flan": ("translate English to German: ", None),
    "mt5": ("", None),
    "madlad": ("<2de> ", None),
    "m2m100": ("", "__de__"),
    "nllb": ("", "deu_Latn"),
}


def _sentencepiece(corpus, path, **options):
    lines = [
        *(corpus / "train.en").read_text(encoding="utf-8").splitlines()[:400],
        *(corpus / "train.de").read_text(encoding="utf-8").splitlines()[:400],
        *[task["prefix"] for task in TASKS.values()] * 9,
        *["< / > _ 2 0 x"] * 9,
    ]
    if "model_type" in options or "byte_fallback" in options:
        lines += ["x________"] * 400  # Multilingual vocabularies have runs of underscores.
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        **{"vocab_size": 150, "hard_vocab_limit": False, "minloglevel": 2} | options,
    )
    path.write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return [processor.id_to_piece(i) for i in range(len(processor))]


def _randomise(model):
    with torch.no_grad():  # Biases and norms too, so that a dropped term shows.
        for name, parameter in model.named_parameters():
            sharp = any(part in name for part in ("q_proj", "k_proj", "relative"))
            spread = 0.5 if sharp else 0.03 if name.endswith("bias") else 0.15
            parameter += spread * torch.randn_like(parameter)
    return model


def _t5(folder, corpus, kind):
    import transformers

    ids = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
    config = {"d_model": 32, "d_ff": 48, "num_layers": 3, "num_decoder_layers": 2, "num_heads": 4}
    config |= {"d_kv": 8, "decoder_start_token_id": 0, "task_specific_params": TASKS}
    config |= {"relative_attention_num_buckets": 8, "relative_attention_max_distance": 12}
    if kind != "t5":
        config |= {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
        config |= {"num_heads": 3, "d_kv": 16}
    if kind in ("mt5", "madlad"):
        config |= {"task_specific_params": None}
        ids |= {"byte_fallback": True, "vocab_size": 400, "user_defined_symbols": ["▁<extra_id_0>"]}
    if kind == "madlad":
        ids |= {"unk_id": 0, "pad_id": -1, "bos_id": 1, "eos_id": 2}
        ids |= {"user_defined_symbols": ["<2de>", "<2fr>", "<2zh_Hant>", *NO_LANGUAGES]}
        config |= {"pad_token_id": 1, "eos_token_id": 2}
    pieces = _sentencepiece(corpus, folder / "spiece.model", **ids)
    config["vocab_size"] = len(pieces) + 110
    name = "MT5" if kind == "mt5" else "T5"
    settings = getattr(transformers, f"{name}Config")(**config)
    model = getattr(transformers, f"{name}ForConditionalGeneration")(settings)
    if kind != "t5":
        model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.shared.weight))
    with torch.no_grad():  # With a tied output and large embeddings, it would repeat its input.
        model.shared.weight.mul_(0.1)
    _randomise(model).save_pretrained(folder)
    if kind == "flan":  # As transformers 5 saves a tokenizer: with no sentencepiece model.
        transformers.T5Tokenizer.from_pretrained(folder).save_pretrained(folder)
        (folder / "spiece.model").unlink()


def _m2m(folder, corpus, kind):
    from transformers import M2M100Config, M2M100ForConditionalGeneration, M2M100Tokenizer

    path = folder / "sentencepiece.bpe.model"
    pieces = _sentencepiece(corpus, path, model_type="bpe")[3:]
    languages = {"src_lang": "eng_Latn", "tgt_lang": "deu_Latn"}
    if kind == "nllb":
        settings = {"tokenizer_class": "NllbTokenizer", "additional_special_tokens": NLLB_CODES}
        settings["added_tokens_decoder"] = {
            index: {"content": token, "special": True}
            for index, token in enumerate([*NLLB_CODES, "<mask>"], len(pieces) + 4)
        }
        (folder / "tokenizer_config.json").write_text(json.dumps(settings | languages))
    else:
        ids = {p: i for i, p in enumerate(["<s>", "<pad>", "</s>", "<unk>", *sorted(pieces)])}
        (folder / "vocab.json").write_text(json.dumps(ids))
        tokenizer = M2M100Tokenizer(str(folder / "vocab.json"), str(path), "en", "de")
        tokenizer.save_pretrained(folder)
    config = {"vocab_size": len(pieces) + 4 + (10 if kind == "nllb" else 108), "d_model": 32}
    for stack, layers in (("encoder", 2), ("decoder", 3)):
        config |= {f"{stack}_layers": layers, f"{stack}_ffn_dim": 48, f"{stack}_attention_heads": 4}
    _randomise(M2M100ForConditionalGeneration(M2M100Config(**config))).save_pretrained(folder)


def build(folder, corpus, kind):
    folder.mkdir()
    torch.manual_seed(0)
    (_m2m if PROMPTS[kind][1] else _t5)(folder, corpus, kind)
    return folder


def encoder(folder, kind):
    """The published tokenizer, as a function of a text and its side."""
    from transformers import AutoTokenizer

    prompt = PROMPTS[kind][0]
    if kind in ("mt5", "madlad"):  # transformers 5 has dropped their byte fallback.
        model = sentencepiece.SentencePieceProcessor(str(folder / "spiece.model"))
        return lambda text, side: model.encode(prompt * (side == "source") + text, add_eos=True)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    return lambda text, side: (
        (tokenizer(prompt + text) if side == "source" else tokenizer(text_target=text)).input_ids
    )
