"""Check the CUDA path against the CPU, then time it. Offline, on generated data.

With --small, the same steps run with a small model on any device, which is how the tests run it.
"""

import os
import random
import runpy
import signal
import tempfile
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path
from string import ascii_lowercase
from typing import Any
from unittest.mock import patch

import click
import torch

from nmt_cli import NmtError, Translator
from nmt_cli.corpus.locate import Languages, locate
from nmt_cli.corpus.prepare import Preparation, prepare
from nmt_cli.engines.pytorch import engine
from nmt_cli.engines.pytorch.decoder import CachedDecoder
from nmt_cli.evaluation.metrics import bleu_metric, evaluate
from nmt_cli.model import hardware
from nmt_cli.reporting import Record, Reporter
from nmt_cli.store.data_folder import DataFolder
from nmt_cli.training.plan.job import Job, make_plan
from nmt_cli.training.run.spawn_ranks import train
from nmt_cli.training.run.train import as_checkpoint, build_learner
from nmt_cli.training.update.learner import Learner

GENERATOR = Path(__file__).parent.parent / "examples/quickstart/generate.py"
CPU = torch.device("cpu")
SMALL = {"width": 64, "feed_forward": 128, "encoder_layers": 2, "decoder_layers": 1, "heads": 4}
# Rated dense 16-bit TFLOP/s. The first name that matches counts.
PEAKS = {"H100 PCIe": 756, "H100 NVL": 835, "H100": 989, "H200": 989, "A100": 312, "V100": 125}
DECODERS = {"eager": CachedDecoder, "graphs on CUDA": engine.GraphDecoder}
PAPER_VOCABULARY = 37_000
TARGETS = {"base": 600_000, "big": 250_000}  # Target tokens a second, on one H100.


def check(passed: bool, finding: str) -> None:
    click.echo(f"{'ok    ' if passed else 'FAILED'} {finding}")
    if not passed:
        raise SystemExit(1)


def make_data(corpus: Path, vocab_size: int) -> DataFolder:
    corpora = locate(
        [f"{corpus}/train"], f"{corpus}/valid", f"{corpus}/test", Languages("en", "de")
    )
    # Wordpiece, because it learns in seconds.
    prepare(corpora, corpus / "data", Preparation("wordpiece", vocab_size), False, Reporter())
    return DataFolder(corpus / "data")


def learner_for(job: Job, device: torch.device) -> Learner:
    data = DataFolder(job.data)
    return build_learner(job, make_plan(job, data.info, True, None), data, device, Reporter())


def check_gradients(job: Job, device: torch.device) -> None:
    def loss_and_gradient(
        where: torch.device, precision: str, compiled: bool = False
    ) -> tuple[float, torch.Tensor]:
        overrides = job.overrides | {"dropout": 0.0, "word_dropout": 0.0}
        learner = learner_for(replace(job, precision=precision, overrides=overrides), where)
        if compiled:
            learner.compile()
        loss, tokens = learner.accumulate(next(learner.batches.starting_at(0)), [0], lambda: False)
        return float(loss) / tokens, learner.optimizer.gradients.cpu()

    expected, reference = loss_and_gradient(CPU, "fp32")
    cases = [("fp32", False, 1e-3), ("bf16", False, 0.08), ("fp16", False, 0.03)]
    if job.compile:
        cases.append((hardware.fastest_float(device), True, 0.08))
    for precision, compiled, tolerance in cases:
        loss, gradient = loss_and_gradient(device, precision, compiled)
        error = float((gradient - reference).norm() / reference.norm())
        check(
            abs(loss / expected - 1) < tolerance / 10 and error < tolerance,
            f"{precision}, {'compiled' if compiled else 'eager'}: loss {loss:.4f}, "
            f"the CPU's {expected:.4f}; gradient off by {error:.1e}",
        )


class InterruptAtValidation(Reporter):
    def metrics(self, record: Record) -> None:
        if "valid_bleu" in record:
            os.kill(os.getpid(), signal.SIGTERM)


class Steps(Reporter):
    def __init__(self) -> None:
        self.steps: list[int] = []

    def metrics(self, record: Record) -> None:
        if "earlier" not in record:
            self.steps.append(record["step"])


def check_training(job: Job) -> None:
    """A GPU's sums are not ordered, so the two runs need only stay close."""
    short = replace(job, overrides=job.overrides | {"max_steps": 20})
    alone, resumed = (replace(short, model=job.model.with_name(n)) for n in ("alone", "resumed"))
    first = train(resumed, InterruptAtValidation())
    seen = Steps()
    outcomes = train(alone, Reporter()), train(resumed, seen)
    losses = [outcome.best["valid_loss"] for outcome in outcomes if outcome]
    went_on = first is not None and not first.finished and min(seen.steps) > first.step
    check(
        went_on and abs(losses[0] - losses[1]) < 0.02,
        f"validation loss {losses[1]:.4f} after resuming, {losses[0]:.4f} without",
    )
    train(job, Reporter())


def check_translations(job: Job) -> None:
    sources, references = DataFolder(job.data).text("test")

    def translations(device: str, precision: str, batch_size: int | None = None) -> list[str]:
        translator = Translator.load(job.model, device=device, precision=precision)
        return [result.text for result in translator.translate(sources, batch_size=batch_size)]

    expected = translations("cpu", "fp32")
    bleu = evaluate(expected, [references], bleu_metric("de")).bleu
    check(bleu > 70, f"a small model learns: BLEU {bleu:.1f} on synthetic text")
    for precision, share in (("fp32", 0.98), ("bf16", 0.9), ("fp16", 0.9)):
        for steps, decoder in DECODERS.items():
            with patch.object(engine, "GraphDecoder", decoder):
                same = sum(map(str.__eq__, translations(job.device, precision, 20), expected))
            check(
                same >= share * len(sources),
                f"{precision}, {steps}: {same} of {len(sources)} translations are the CPU's",
            )


def check_long_search(job: Job, device: torch.device) -> None:
    """Untrained weights run to the cap, so the cache grows and the graph is captured again."""
    data, learner = DataFolder(job.data), learner_for(job, device)
    model = as_checkpoint(make_plan(job, data.info, True, None), data, learner)
    totals = []
    for decoder in DECODERS.values():
        with patch.object(engine, "GraphDecoder", decoder):
            results = Translator(model, "fp32", device=str(device)).translate(
                data.text("test")[0][:3], max_length=150
            )
        totals.append(sum(result.hypotheses[0].logprob for result in results))
    check(
        abs(totals[1] / totals[0] - 1) < 0.01,
        f"long searches: log-probability {totals[1]:.2f} with graphs, {totals[0]:.2f} without",
    )


def write_noise(folder: Path, pairs: int, distinct: int) -> None:
    """Random words, in sentences about as long as WMT's: 28 tokens, with a long tail."""
    rng = random.Random(0)
    words = ["".join(rng.choices(ascii_lowercase, k=5)) for _ in range(distinct)]
    folder.mkdir()
    for split, count in (("train", pairs), ("valid", 10), ("test", pairs // 20)):
        lengths = [min(100, rng.lognormvariate(3.2, 0.5)) for _ in range(count)]
        for language in ("en", "de"):
            lines = (
                " ".join(rng.choices(words, k=1 + int(n * rng.uniform(0.9, 1.1)))) for n in lengths
            )
            (folder / f"{split}.{language}").write_text("\n".join(lines) + "\n")


def time_preset(job: Job, device: torch.device, small: bool, peak: float | None) -> None:
    cuda = device.type == "cuda"
    if cuda:
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    learner = learner_for(job, device)
    if job.compile:
        torch.compiler.reset()
        learner.compile()
    learner.find_micro_batch()
    batches = list(islice(learner.batches.starting_at(0), 2 if small else 30))

    def updates() -> tuple[float, int, int]:
        start, sources, targets = time.perf_counter(), 0, 0
        for step, rows in enumerate(batches):
            _, tokens = learner.accumulate(rows, [step], lambda: False)
            finite = learner.optimizer.step(1e-5, tokens)
            sources += int(learner.batches.source.lengths[rows].sum())
            targets += tokens
        if cuda:
            torch.cuda.set_sync_debug_mode("default")
        if not finite and not learner.optimizer.scaled:  # Reading it waits for the device.
            check(False, f"{job.preset}: a non-finite update")
        return time.perf_counter() - start, sources, targets

    updates()  # The same batches, so that no compiling is timed.
    if cuda:
        torch.cuda.set_sync_debug_mode("error")  # A step that makes the host wait raises.
    seconds, sources, targets = updates()

    sizes = {name: p.numel() for name, p in learner.model.named_parameters()}
    on_source = sum(n for name, n in sizes.items() if "encoder" in name or ".key_value" in name)
    tflops = (
        6 * (on_source * sources + (sum(sizes.values()) - on_source) * targets) / seconds / 1e12
    )
    figures = [f"{targets / seconds:,.0f} target tokens/s", f"{tflops:.3g} TFLOP/s"]
    figures += [f"{tflops / peak:.0%} of peak"] if peak else []
    if cuda:
        figures.append(f"peak memory {torch.cuda.max_memory_allocated() / 2**30:.1f} GiB")
        figures.append(f"the target on one H100 is {TARGETS[str(job.preset)]:,}")
    click.echo(f"{job.preset} training, {learner.precision}: {', '.join(figures)}")
    time_decoding(job, learner)


def time_decoding(job: Job, learner: Learner) -> None:
    """Untrained weights never end a sentence, so each runs to a typical length."""
    data = DataFolder(job.data)
    model = as_checkpoint(make_plan(job, data.info, True, None), data, learner)
    translator = Translator(model, learner.precision, device=str(learner.device))
    sources, _ = data.text("test")

    def timed(lines: list[str]) -> tuple[float, int]:
        start = time.perf_counter()
        results = translator.translate(lines, 4, max_length=28)
        return time.perf_counter() - start, sum(r.hypotheses[0].length for r in results)

    for steps, decoder in DECODERS.items():
        with patch.object(engine, "GraphDecoder", decoder):
            _, (seconds, tokens), (alone, _) = map(timed, (sources[:4], sources, sources[:1]))
        click.echo(
            f"{job.preset} decoding, beam 4, {steps}: {tokens / seconds:,.0f} tokens/s; "
            f"one sentence in {1000 * alone:,.0f} ms"
        )


@click.command(help=__doc__)
@click.option("--device", default="cuda")
@click.option("--small", is_flag=True)
@click.option("--compile/--no-compile", "compiled", default=True)
@click.option("--peak-tflops", type=float, help="For a GPU that this script does not know.")
def main(device: str, small: bool, compiled: bool, peak_tflops: float | None) -> None:
    try:
        where = hardware.choose_device(device)
    except NmtError as error:
        raise click.ClickException(str(error)) from error
    name = torch.cuda.get_device_name(where) if where.type == "cuda" else device
    click.echo(f"torch {torch.__version__} on {name}")
    peak = peak_tflops or next((value for key, value in PEAKS.items() if key in name), None)
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        runpy.run_path(str(GENERATOR))["write_corpus"](work / "grammar", 3000, 20, 50)
        recipe = {"max_steps": 400, "batch_tokens": 600, "learning_rate": 0.008, "dropout": 0.05}
        job = Job(
            make_data(work / "grammar", 600).path,
            work / "model",
            "tiny",
            SMALL | recipe,
            device=device,
        )
        check_gradients(replace(job, compile=compiled), where)
        check_training(job)
        check_translations(job)
        check_long_search(job, where)

        pairs, vocab_size = (200, 600) if small else (40_000, PAPER_VOCABULARY)
        write_noise(work / "noise", pairs, vocab_size)
        noise = make_data(work / "noise", vocab_size)
        click.echo(f"Timing on random words, {noise.info.subwords['size']:,} vocabulary entries")
        overrides: dict[str, Any] = SMALL | {"batch_tokens": 500} if small else {}
        job = Job(noise.path, work, overrides=overrides, compile=compiled)
        for preset in TARGETS:
            time_preset(replace(job, preset=preset), where, small, peak)


if __name__ == "__main__":
    main()
