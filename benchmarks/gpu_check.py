"""Check the CUDA path against the plain model on the CPU, then time it.

It works offline, on generated data. With --small, the same steps run with small models on any
device, which is how the tests run it.
"""

import os
import random
import runpy
import signal
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr
from dataclasses import replace
from io import StringIO
from itertools import islice
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import click
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nmt_cli import NmtError, Translator
from nmt_cli.cli.commands.preprocess import preprocess
from nmt_cli.engines.choice import make_engine
from nmt_cli.engines.interface import Pair
from nmt_cli.evaluation.metrics import bleu_metric, evaluate
from nmt_cli.model import hardware
from nmt_cli.model.layout import Packed
from nmt_cli.model.transformer import Transformer
from nmt_cli.reporting import MetricsRow, Reporter, ValidationRow
from nmt_cli.search.request import Request
from nmt_cli.search.scheduler import Scheduler
from nmt_cli.store import checkpoint
from nmt_cli.store.checkpoint import Checkpoint
from nmt_cli.store.data_folder import DataFolder
from nmt_cli.training.plan.job import TrainingJob, make_plan
from nmt_cli.training.run.spawn_ranks import train
from nmt_cli.training.run.train import build_learner, model_config
from nmt_cli.training.update.learner import Learner

GENERATOR = Path(__file__).parent.parent / "examples/quickstart/generate.py"
CPU = torch.device("cpu")
SMALL = {"width": 64, "feed_forward": 128, "encoder_layers": 2, "decoder_layers": 1, "heads": 4}
# Rated dense 16-bit TFLOP/s. The first name that matches counts.
PEAKS = {"H100 PCIe": 756, "H100 NVL": 835, "H100": 989, "H200": 989, "A100": 312, "V100": 125}
# The relative error allowed in a gradient, and the error in a token's log-probability.
TOLERANCES = {"fp32": 1e-3, "bf16": 0.08, "fp16": 0.03}
NO_DROPOUT = {"dropout": 0.0, "word_dropout": 0.0}
PAPER_VOCABULARY = 37_000
TARGETS = {"base": 600_000, "big": 250_000}  # Target tokens a second, on one H100.


def check(passed: bool, finding: str) -> None:
    click.echo(f"{'ok    ' if passed else 'FAILED'} {finding}")
    if not passed:
        raise SystemExit(1)


def make_data(corpus: Path, vocab_size: int) -> DataFolder:
    sets = [corpus / "train", "--valid", corpus / "valid", "--test", corpus / "test"]
    subwords = ["--subword", "wordpiece", "--vocab-size", vocab_size]  # It learns in seconds.
    arguments = [*sets, *subwords, "--langs", "en-de", "--data", corpus / "data"]
    with redirect_stderr(StringIO()):
        preprocess.main(list(map(str, arguments)), standalone_mode=False)
    return DataFolder(corpus / "data")


def learner_for(job: TrainingJob, device: torch.device) -> Learner:
    data = DataFolder(job.data)
    return build_learner(job, make_plan(job, data.info, True, None), data, device, Reporter())


def plain_logits(model: Transformer, source: Sequence[int], previous: Sequence[int]) -> Tensor:
    """Run one pair on the CPU in fp32, with no batch, cache or fused loss."""
    states = model(Packed.from_lists([source]), Packed.from_lists([previous]))
    return F.linear(states, model.output_weight, model.output_bias)


def check_gradients(job: TrainingJob, device: torch.device) -> None:
    job = replace(job, overrides=job.overrides | NO_DROPOUT)
    plain = learner_for(replace(job, precision="fp32"), CPU)
    batches, smoothing, expected = plain.batches, plain.recipe.label_smoothing, 0.0
    rows = next(batches.starting_at(0))
    for row in rows:
        source, target = (side.take(row[None])[0] for side in (batches.source, batches.target))
        logits = plain_logits(plain.model, source, np.append(batches.subwords.bos, target[:-1]))
        loss = F.cross_entropy(
            logits, torch.tensor(target), reduction="sum", label_smoothing=smoothing
        )
        loss.backward()
        expected += loss.item()
    reference = plain.optimizer.gradients

    cases = [(precision, False) for precision in TOLERANCES]
    cases += [(hardware.fastest_float(device), True)] if job.compile else []
    for precision, compiled in cases:
        learner = learner_for(replace(job, precision=precision), device)
        if compiled:
            learner.compile()
        loss, tokens = learner.accumulate(rows, [0], lambda: False)
        error = float((learner.optimizer.gradients.cpu() - reference).norm() / reference.norm())
        tolerance = TOLERANCES[precision]
        check(
            abs(float(loss) / expected - 1) < tolerance / 10 and error < tolerance,
            f"{precision}, {'compiled' if compiled else 'eager'}: loss {loss / tokens:.4f}, "
            f"the plain model's {expected / tokens:.4f}; gradient off by {error:.1e}",
        )


class InterruptAtValidation(Reporter):
    def metrics(self, row: MetricsRow) -> None:
        if isinstance(row, ValidationRow):
            os.kill(os.getpid(), signal.SIGTERM)


class History(Reporter):
    def __init__(self) -> None:
        self.rows: list[MetricsRow] = []

    def metrics(self, row: MetricsRow) -> None:
        self.rows.append(row)


def final_loss(job: TrainingJob, name: str, first_step: int = 1) -> float:
    """Train in a folder called `name`, and return the last validation loss."""
    history = History()
    train(replace(job, model=job.model.with_name(name)), history)
    if (step := history.rows[0].step) < first_step:
        check(False, f"a resumed run went back to step {step}")
    return [row.valid_loss for row in history.rows if isinstance(row, ValidationRow)][-1]


def check_resuming(job: TrainingJob) -> None:
    """A GPU's sums are not ordered, so the two runs need only stay close."""
    job = replace(job, overrides=job.overrides | {"max_steps": 10})
    first = train(replace(job, model=job.model.with_name("resumed")), InterruptAtValidation())
    assert first is not None
    resumed, alone = final_loss(job, "resumed", first.step + 1), final_loss(job, "alone")
    check(
        not first.finished and abs(resumed - alone) < 0.02,
        f"validation loss {resumed:.4f} after resuming, {alone:.4f} without",
    )


def check_ranks(job: TrainingJob, devices: int) -> None:
    """The model is wide enough for its gradient to be sent in several buckets."""
    recipe = {"max_steps": 5, "width": 512, "feed_forward": 8192, "learning_rate": 1e-3}
    job = replace(job, precision="fp32", overrides=job.overrides | NO_DROPOUT | recipe)
    job = replace(job, overrides=job.overrides | {"optimizer": "adam", "negatives": 0})
    one, several = (final_loss(replace(job, devices=n), f"{n} ranks") for n in (1, devices))
    check(
        abs(several - one) < 0.02,
        f"validation loss {several:.4f} on {devices} devices, {one:.4f} on one",
    )


def trained_model(job: TrainingJob) -> Checkpoint:
    train(job, Reporter())
    return checkpoint.load(job.model)


def check_translations(loaded: Checkpoint, data: DataFolder, device: torch.device) -> None:
    sources, references = data.text("test")
    for precision in TOLERANCES:
        results = Translator(loaded, precision, device=str(device)).translate(sources)
        bleu = evaluate([r.text for r in results], [references], bleu_metric("de")).bleu
        check(bleu > 70, f"{precision}: a small model learns, BLEU {bleu:.1f} on synthetic text")


def check_search(
    loaded: Checkpoint, lines: list[str], cap: int, precision: str, device: torch.device
) -> None:
    """Each hypothesis's log-probability must be the one that the plain model gives its tokens.

    Batches are small, so that new sentences take the places of finished ones. Three threads search
    at once, so that one captures graphs while another replays them.
    """
    subwords = loaded.subwords
    requests = [Request(subwords.encode(line), cap, beam=3, batch_size=2) for line in lines]
    engine = make_engine(loaded, str(device), precision, None)
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda n: Scheduler(engine).run(requests[n::3]), range(3)))
    model = Transformer.from_weights(loaded.config.architecture, loaded.weights)
    model.requires_grad_(False)
    errors, lengths = [], []
    for request in requests:
        for tokens, logprob, _ in request.finished:
            logits = plain_logits(model, request.source, [subwords.bos, *tokens[:-1]])
            expected = -F.cross_entropy(logits, torch.tensor(tokens), reduction="sum")
            with engine.decoder() as decoder:
                (forced,) = decoder.force([Pair(request.source, tokens)], False, False)
            found = np.array([logprob, forced.logprobs.sum()])
            errors.append(abs(found - float(expected)).max() / len(tokens))
            lengths.append(len(tokens))
    check(
        len(errors) == 3 * len(lines) and all(error < TOLERANCES[precision] for error in errors),
        f"{precision}: {len(errors)} hypotheses of up to {max(lengths)} tokens, with "
        f"searched and forced scores within {max(errors):.1e} a token of the plain model's",
    )


def checkpoint_of(job: TrainingJob, learner: Learner) -> Checkpoint:
    data = DataFolder(job.data)
    config = model_config(make_plan(job, data.info, True, None), data, learner)
    return Checkpoint(config, learner.model.weights(), learner.batches.subwords)


def write_noise(folder: Path, pairs: int, distinct: int) -> None:
    """Write random words in sentences as long as WMT's: about 28 tokens, with a long tail."""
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


def time_preset(job: TrainingJob, device: torch.device, small: bool, peak: float | None) -> None:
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

    updates()  # This pass compiles for the same batches, so that no compiling is timed.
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


def time_decoding(job: TrainingJob, learner: Learner) -> None:
    """Untrained weights never end a sentence, so each runs to a typical length."""
    translator = Translator(
        checkpoint_of(job, learner),
        hardware.fastest_float(learner.device),
        device=str(learner.device),
    )
    sources, _ = DataFolder(job.data).text("test")

    def timed(lines: list[str]) -> tuple[float, int]:
        start = time.perf_counter()
        results = translator.translate(lines, 4, max_length=28, raw=True)
        return time.perf_counter() - start, sum(r.hypotheses[0].length for r in results)

    # Each is run twice, so that capturing graphs is not timed.
    _, (seconds, tokens), _, (alone, _) = map(timed, (sources, sources, sources[:1], sources[:1]))
    click.echo(
        f"{job.preset} decoding, beam 4: {tokens / seconds:,.0f} tokens/s; "
        f"one sentence in {1000 * alone:,.0f} ms"
    )


@click.command(help=__doc__)
@click.option("--device", default="cuda")
@click.option(
    "--devices", type=click.IntRange(1), help="Ranks to compare with one.  [default: every GPU]"
)
@click.option("--small", is_flag=True)
@click.option("--compile/--no-compile", "compiled", default=True)
@click.option("--peak-tflops", type=float, help="For a GPU that this script does not know.")
def main(
    device: str, devices: int | None, small: bool, compiled: bool, peak_tflops: float | None
) -> None:
    try:
        where = hardware.choose_device(device)
    except NmtError as error:
        raise click.ClickException(str(error)) from error
    os.environ["NMT_ENGINE"] = "torch"  # A CPU must use the GPU's engine too.
    name = torch.cuda.get_device_name(where) if where.type == "cuda" else device
    click.echo(f"torch {torch.__version__} on {name}")
    peak = peak_tflops or next((value for key, value in PEAKS.items() if key in name), None)
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        runpy.run_path(str(GENERATOR))["write_corpus"](work / "grammar", 3000, 20, 20)
        recipe = {"max_steps": 400, "batch_tokens": 600, "learning_rate": 0.008, "dropout": 0.05}
        data = make_data(work / "grammar", 600)
        job = TrainingJob(data.path, work / "model", "tiny", SMALL | recipe, device=device)
        check_gradients(replace(job, compile=compiled), where)
        check_resuming(job)
        if (devices := devices or (torch.cuda.device_count() if device == "cuda" else 1)) > 1:
            check_ranks(job, devices)
        loaded, (lines, _) = trained_model(job), data.text("test")
        check_translations(loaded, data, where)
        for precision in TOLERANCES:
            check_search(loaded, lines[:10], 50, precision, where)
        # Untrained weights run to the cap, so the cache has to grow.
        check_search(checkpoint_of(job, learner_for(job, CPU)), lines[:2], 150, "fp32", where)

        pairs, vocab_size = (200, 600) if small else (40_000, PAPER_VOCABULARY)
        write_noise(work / "noise", pairs, vocab_size)
        noise = make_data(work / "noise", vocab_size)
        click.echo(
            f"Timing on random words, {noise.info.subwords['size']:,} tokens in the vocabulary"
        )
        overrides: dict[str, Any] = SMALL | {"batch_tokens": 500} if small else {}
        job = TrainingJob(noise.path, work, overrides=overrides, compile=compiled)
        for preset in TARGETS:
            time_preset(replace(job, preset=preset), where, small, peak)


if __name__ == "__main__":
    main()
