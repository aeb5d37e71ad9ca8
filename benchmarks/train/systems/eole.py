"""eole, the successor of OpenNMT-py."""

import json
import re
import tomllib
from bisect import bisect_left
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from benchmarks.train.corpus import Corpus, read_lines, write_lines
from benchmarks.train.machine import CORES, FASTEST_FLOAT, peer_environment
from benchmarks.train.process import Command, options
from benchmarks.train.task import NEVER, Mark, Task, running_totals

# The second figure of `bsz` is the update's real target tokens.
_UPDATE = re.compile(r"\[(.+) INFO\] Step .* bsz: *\d+/ *(\d+)/")
_CONFIG = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())


@dataclass(frozen=True)
class Candidate:
    rate: float
    warmup: float
    schedule: str
    positions: str
    dropout: float


CANDIDATES = {name: Candidate(**values) for name, values in _CONFIG["candidates"].items()}
PLAIN = CANDIDATES["sinusoids"]  # It is the nearest to our model.


class Eole:
    name = "eole"

    def __init__(self, python: Path) -> None:
        self.program = [python, "-m", "eole.bin.main"]
        # "pure" keeps the weights in bf16 too.
        precisions = ["bf16", "bf16-pure", "fp32"] if FASTEST_FLOAT == "bf16" else ["fp32"]
        self.variants = [*precisions, f"{precisions[0]}-compiled"]

    def endless(self, task: Task, candidate: Candidate = PLAIN) -> Command:
        return self.train(task, candidate, NEVER)

    def train(self, task: Task, candidate: Candidate, steps: int) -> Command:
        config = task.folder / "config.yaml"  # JSON is YAML.
        config.write_text(json.dumps(_config(task, candidate, steps), indent=2, default=str))
        words = [*self.program, "train", "--config", config]
        return Command(words, task.log, peer_environment(CORES))

    def marks(self, task: Task) -> list[Mark]:
        found = filter(None, map(_UPDATE.match, read_lines(task.log)))
        return running_totals((datetime.fromisoformat(m[1]).timestamp(), int(m[2])) for m in found)

    def translate(self, task: Task, beam: int) -> list[str]:
        output = task.folder / "output.txt"
        values = {
            "model_path": task.folder / "model",
            "src": task.corpus.segmented("held-out", "source"),
            "output": output,
            "beam_size": beam,
            "compute_dtype": "fp32",
        }
        words = [*self.program, "predict", *options(values)]
        Command(words, task.folder / "translate.log", peer_environment(CORES)).run()
        return [task.corpus.decode(line) for line in read_lines(output)]


def _config(task: Task, candidate: Candidate, steps: int) -> dict[str, Any]:
    corpus, model = task.corpus, task.model
    # It must be less than the corpus, or every epoch would be cut into the same batches.
    bucket = min(100_000, corpus.info.pairs["train"] * 9 // 10)
    source, target = (corpus.segmented("train", side) for side in ("source", "target"))
    shape = {
        "encoder": {"layers": model.encoder_layers},
        "decoder": {"layers": model.decoder_layers},
        "hidden_size": model.width,
        "transformer_ff": model.feed_forward,
        "heads": model.heads,
        "embeddings": {"word_vec_size": model.width, "position_encoding_type": candidate.positions},
    }
    if candidate.positions == "Rotary":
        # It saves only what differs from a default, and cannot load a model without this table.
        shape["rope_config"] = {"rotary_interleave": False}
    training = {
        "model_path": task.folder / "model",
        "batch_size": _batch_size(corpus, bucket, model.batch_tokens),
        "bucket_size": bucket,
        "dropout": [candidate.dropout],
        "label_smoothing": model.label_smoothing,
        "compute_dtype": task.variant.split("-")[0],
        "use_amp": "pure" not in task.variant,
        "torch_compile": "compiled" in task.variant,
        "train_steps": steps,
        "valid_steps": NEVER,
        "save_checkpoint_steps": NEVER,  # It still saves at the end.
    }
    return {
        "data": {"train": {"path_src": source, "path_tgt": target}},
        "src_vocab": write_lines(task.folder / "vocabulary.txt", corpus.words),
        "src_vocab_size": len(corpus.subwords),
        "share_vocab": True,
        "vocab_size_multiple": 1,
        "report_every": 1,
        "seed": task.seed,
        "model": _CONFIG["model"] | shape,
        "training": _CONFIG["training"] | training | _schedule(candidate, steps, model.width),
    }


def _schedule(candidate: Candidate, steps: int, width: int) -> dict[str, Any]:
    # An endless run warms up like a short one. Its weights and speed are then those of a real run.
    warmup = 200 if steps == NEVER else max(1, round(candidate.warmup * steps))
    shared = {"decay_method": candidate.schedule, "warmup_steps": warmup}
    if candidate.schedule == "cosine":
        return shared | {"learning_rate": candidate.rate}
    return shared | {  # The paper's rate is halved at each of the last three tenths.
        "learning_rate": candidate.rate * (width * warmup) ** 0.5,
        "start_decay_steps": steps * 7 // 10,
        "decay_steps": max(1, steps // 10),
    }


def _batch_size(corpus: Corpus, bucket: int, tokens: int) -> int:
    """Find the limit on padded tokens under which eole's batches average `tokens` real ones."""
    sources, targets = (corpus.lengths[side][:bucket] for side in ("source", "target"))
    # Its source has no end-of-sentence, and its target has a start token too.
    widths = [max(s - 1, t + 1) for s, t in sorted(zip(sources, targets, strict=True))]

    def mean_tokens(limit: int) -> float:
        batches, rows, widest = 1, 0, 0
        for width in widths:
            rows, widest = rows + 1, max(widest, width)
            if rows * widest > limit:
                batches, rows, widest = batches + 1, 1, width
        return sum(targets) / batches

    return bisect_left(range(4 * tokens), tokens, key=mean_tokens)
