"""Each toolkit as a function from lines to translations. Each imports only what it needs."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

# Lines, the beam and sentences a batch, to each translation's text and tokens (with its end).
Translate = Callable[[list[str], int, int], list[tuple[str, int]]]
_BEYOND_SOURCE = 50  # The paper's cap. The peers take one for a batch, so the longest counts.


class Threading(NamedTuple):
    streams: int
    threads: int  # For each stream.
    mkl: bool = False  # CTranslate2 uses MKL only on Intel's CPUs, unless it is told to.

    def environment(self) -> dict[str, str]:
        return {"CT2_USE_MKL": "1", "CT2_PACKED_GEMM": "1"} if self.mkl else {}

    def __str__(self) -> str:
        return f"{self.streams} x {self.threads} threads" + ", MKL" * self.mkl


def nmt(folder: Path, precision: str, threading: Threading) -> Translate:
    """As the command runs it: it chooses its own streams and batches."""
    from nmt_cli.cli.options import load_translator

    precision, _, shortlist = precision.partition("+")
    translator = load_translator(folder, "cpu", precision, threading.threads, bool(shortlist))

    def translate(lines: list[str], beam: int, _: int) -> list[tuple[str, int]]:
        return [(r.text, r.hypotheses[0].length) for r in translator.translate(lines, beam)]

    return translate


def ctranslate2(folder: Path, precision: str, threading: Threading) -> Translate:
    import ctranslate2
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    translator = ctranslate2.Translator(
        str(folder),
        compute_type={"fp32": "float32"}.get(precision, precision),
        inter_threads=threading.streams,
        intra_threads=threading.threads,
    )

    def translate(lines: list[str], beam: int, batch: int) -> list[tuple[str, int]]:
        sources = [encoding.tokens for encoding in tokenizer.encode_batch(lines)]
        cap = max(map(len, sources)) + _BEYOND_SOURCE
        results = translator.translate_batch(
            sources, max_batch_size=batch, beam_size=beam, max_decoding_length=cap
        )
        found = [list(map(tokenizer.token_to_id, result.hypotheses[0])) for result in results]
        return [(tokenizer.decode(ids), len(ids) + 1) for ids in found]

    return translate


def transformers(folder: Path, precision: str, threading: Threading) -> Translate:
    import torch
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    from nmt_cli.model.hardware import DTYPES, keep_freed_memory

    keep_freed_memory()
    torch.set_num_threads(threading.threads)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=DTYPES[precision])

    def translate(lines: list[str], beam: int, batch: int) -> list[tuple[str, int]]:
        lengths = [len(ids) for ids in tokenizer(lines).input_ids]
        order, results = sorted(range(len(lines)), key=lengths.__getitem__), {}
        for start in range(0, len(order), batch):
            rows = order[start : start + batch]
            inputs = tokenizer([lines[row] for row in rows], return_tensors="pt", padding=True)
            cap = inputs.input_ids.size(1) + _BEYOND_SOURCE
            stopping = {"early_stopping": True} if beam > 1 else {}  # At k finished, as the others.
            found = model.generate(**inputs, num_beams=beam, max_length=cap, **stopping)
            for row, ids in zip(rows, found[:, 1:].tolist(), strict=True):
                length = [*ids, tokenizer.eos_token_id].index(tokenizer.eos_token_id) + 1
                results[row] = tokenizer.decode(ids, skip_special_tokens=True), length
        return [results[row] for row in range(len(lines))]

    return translate


SYSTEMS = {"nmt": nmt, "ctranslate2": ctranslate2, "transformers": transformers}
