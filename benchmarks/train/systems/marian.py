"""Marian, through pymarian. On a CPU it trains in fp32 only, with a model copy for each core."""

import re
from itertools import accumulate
from pathlib import Path

from benchmarks.train.corpus import read_lines, write_lines
from benchmarks.train.machine import CORES, peer_environment
from benchmarks.train.process import Command, options
from benchmarks.train.task import NEVER, SCRIPTS, Mark, Task

# A "label" is a real target token. The time is that since the line before.
_UPDATE = re.compile(r"Up\. (\d+) .* after ([\d,]+) : Time ([\d.]+)s")


class Marian:
    name = "marian"

    def __init__(self, python: Path) -> None:
        self.python = python
        # The cores share each batch, or each updates the weights with a batch of its own.
        self.variants = ["fp32-sync", "fp32-async"]

    def endless(self, task: Task) -> Command:
        corpus, model = task.corpus, task.model
        # It needs only the first two. The others make the vocabulary as large as ours.
        words = ["</s>", "<unk>", "<s>", "<pad>", *corpus.words]
        vocabulary = write_lines(task.folder / "vocabulary.txt", words)
        values = {
            "model": task.folder / "model.npz",
            "train-sets": [corpus.segmented("train", side) for side in ("source", "target")],
            "vocabs": [vocabulary, vocabulary],
            "max-length": corpus.longest + 1,
            "type": "transformer",
            "enc-depth": model.encoder_layers,
            "dec-depth": model.decoder_layers,
            "dim-emb": model.width,
            "transformer-dim-ffn": model.feed_forward,
            "transformer-heads": model.heads,
            "transformer-ffn-activation": "relu",
            "transformer-dropout": model.dropout,
            "tied-embeddings-all": [],
            "label-smoothing": model.label_smoothing,
            # It fills a batch by real source tokens.
            "mini-batch-words": round(model.batch_tokens * corpus.source_per_target),
            "mini-batch": 100,  # Times the next value, it gives the 100,000 pairs sorted at a time.
            "maxi-batch": 1000,
            "shuffle-in-ram": [],
            "clip-norm": 0,
            "cpu-threads": CORES,
            "sync-sgd": str(task.variant == "fp32-sync").lower(),
            "disp-freq": 1,
            "save-freq": NEVER,
            "seed": task.seed,
        }
        words = [self.python, SCRIPTS / "train_marian.py", *options(values)]
        return Command(words, task.log, peer_environment(threads=1))

    def marks(self, task: Task) -> list[Mark]:
        found = [match for line in read_lines(task.log) if (match := _UPDATE.search(line))]
        clock = accumulate(float(match[3]) for match in found)
        return [
            Mark(seconds, int(match[1]), int(match[2].replace(",", "")))
            for seconds, match in zip(clock, found, strict=True)
        ]
