"""Sockeye. Its mixed precision needs a GPU, so here it trains in fp32."""

import json
import re
from pathlib import Path

from benchmarks.train.corpus import read_lines
from benchmarks.train.machine import CORES, peer_environment
from benchmarks.train.process import Command, options
from benchmarks.train.task import NEVER, SCRIPTS, Mark, Task, running_totals

_UPDATE = re.compile(r"Update of (\d+) tokens at ([\d.]+)")


class Sockeye:
    name = "sockeye"

    def __init__(self, python: Path) -> None:
        self.python = python
        self.variants = ["fp32-threads", "fp32-processes"]

    def endless(self, task: Task) -> Command:
        corpus, model = task.corpus, task.model
        processes = CORES if task.variant == "fp32-processes" else 1
        values = self._shared(task) | {
            "prepared-data": self._prepare(task),
            "validation-source": corpus.segmented("valid", "source"),  # It traces on a batch.
            "validation-target": corpus.segmented("valid", "target"),
            "output": task.folder / "model",
            "num-layers": f"{model.encoder_layers}:{model.decoder_layers}",
            "transformer-model-size": model.width,
            "transformer-feed-forward-num-hidden": model.feed_forward,
            "transformer-attention-heads": model.heads,
            "transformer-dropout-prepost": model.dropout,
            "transformer-dropout-attention": 0,
            "transformer-dropout-act": 0,
            "label-smoothing": model.label_smoothing,
            "batch-type": "word",  # It counts real target tokens, for each process.
            "batch-size": model.batch_tokens // processes,
            "batch-sentences-multiple-of": 1,
            "max-updates": NEVER,
            "checkpoint-interval": NEVER,
            "decode-and-evaluate": 0,
            "use-cpu": [],
            "seed": task.seed,
        }
        words = [SCRIPTS / "train_sockeye.py", *options(values)]
        if processes > 1:
            torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
            words = [*torchrun, "--nproc-per-node", processes, *words, "--dist"]
        return Command([self.python, *words], task.log, peer_environment(CORES // processes))

    def marks(self, task: Task) -> list[Mark]:
        found = filter(None, map(_UPDATE.search, read_lines(task.log)))
        return running_totals((float(match[2]), int(match[1])) for match in found)

    def _shared(self, task: Task) -> dict[str, object]:
        # Its default buckets, eight tokens wide, would be a fifth padding on short sentences.
        return {"shared-vocab": [], "max-seq-len": task.corpus.longest, "bucket-width": 2}

    def _prepare(self, task: Task) -> Path:
        vocabulary, prepared = task.folder / "vocabulary.json", task.folder / "prepared"
        words = ["<pad>", "<unk>", "<s>", "</s>", *task.corpus.words]
        vocabulary.write_text(json.dumps({word: index for index, word in enumerate(words)}))
        values = self._shared(task) | {
            "source": task.corpus.segmented("train", "source"),
            "target": task.corpus.segmented("train", "target"),
            "source-vocab": vocabulary,
            "target-vocab": vocabulary,
            "output": prepared,
        }
        command = [self.python, "-m", "sockeye.prepare_data", *options(values)]
        Command(command, task.folder / "prepare.log").run()
        return prepared
