"""A minimal CTranslate2 script. `python peer.py FOLDER PREFIX` translates standard input."""

import sys
from collections.abc import Callable
from pathlib import Path

import ctranslate2

BEYOND_SOURCE = 50  # The paper's cap. CTranslate2 takes one for a call, so the longest counts.


def load(folder: Path, prefix: str, streams: int = 1, threads: int = 0) -> Callable[..., list[str]]:
    """`prefix` has the pieces that start a source. The weights' precision is the folder's."""
    model = ctranslate2.Translator(str(folder), inter_threads=streams, intra_threads=threads)
    if (folder / "spiece.model").exists():  # It loads sooner than tokenizer.json.
        from sentencepiece import SentencePieceProcessor

        pieces = SentencePieceProcessor(str(folder / "spiece.model"))

        def encode(line: str) -> list[str]:
            return [*pieces.encode(line, out_type=str), "</s>"]

        decode = pieces.decode
    else:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))

        def encode(line: str) -> list[str]:
            return tokenizer.encode(line).tokens

        def decode(tokens: list[str]) -> str:
            return tokenizer.decode(list(map(tokenizer.token_to_id, tokens)))

    def translate(lines: list[str], beam: int, batch: int = 0) -> list[str]:
        sources = [prefix.split() + encode(line) for line in lines]
        cap = max(map(len, sources)) + BEYOND_SOURCE
        results = model.translate_batch(
            sources, max_batch_size=batch, beam_size=beam, max_decoding_length=cap
        )
        return [decode(result.hypotheses[0]) for result in results]

    return translate


if __name__ == "__main__":
    print(*load(Path(sys.argv[1]), sys.argv[2])(sys.stdin.read().splitlines(), 4), sep="\n")
