"""Tokens a second and peak memory, at the same shape, text and tokens an update."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from benchmarks.train import machine, pace
from benchmarks.train.corpus import Corpus
from benchmarks.train.results import Results
from benchmarks.train.systems.ours import SAMPLED, Ours
from benchmarks.train.task import Model, System, Task, fresh

# A batch above the first is meant for GPUs. A CPU would not finish one in the time.
LARGEST_BATCH, CPU_BATCH = 4096, 2048


def compare(
    systems: Sequence[System], corpus: Corpus, preset: str, seconds: float, results: Results
) -> None:
    model = Model.from_preset(preset)
    if model.batch_tokens > LARGEST_BATCH:
        model = replace(model, batch_tokens=CPU_BATCH)
    operations = machine.operations_per_token(model, corpus)
    for system in systems:
        # Our limit counts the longer side, so the peers aim at what our batches really held.
        matched = model if isinstance(system, Ours) else _matched(model, preset, results)
        for variant in system.variants:
            name = f"speed/{preset}/{system.name}-{variant}"
            with results.recording(name) as row:
                task = Task(corpus, preset, matched, variant, fresh(results.path.parent / name))
                measured = pace.measure(system, task, system.endless(task), seconds)
                gflops = measured.tokens_per_second * operations / 1e9
                row |= {"system": system.name, "variant": variant, "shape": preset}
                row |= asdict(measured) | {"model": asdict(matched)}
                if variant != SAMPLED:  # It leaves some of that arithmetic out.
                    row["share"] = gflops / results.machine["gflops"]


def _matched(model: Model, preset: str, results: Results) -> Model:
    for row in results.rows(f"speed/{preset}"):
        if row["system"] == Ours.name:
            return replace(model, batch_tokens=round(row["tokens_per_update"]))
    return model
