"""BLEU after the same wall time: our defaults, and the best of eole's candidates."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from benchmarks.train import pace
from benchmarks.train.corpus import Corpus
from benchmarks.train.pace import Pace
from benchmarks.train.process import RunError
from benchmarks.train.results import Results, Row
from benchmarks.train.systems.eole import CANDIDATES, PLAIN, Candidate, Eole
from benchmarks.train.systems.ours import Ours
from benchmarks.train.task import Mark, Model, Task, fresh

BEAM = 5


@dataclass
class Contest:
    corpus: Corpus
    results: Results
    seeds: Sequence[int]
    probe_seconds: float
    _paces: dict[tuple[Model, Candidate, str], Pace] = field(default_factory=dict)

    def enter_ours(self, ours: Ours, minutes: float) -> None:
        for seed in self.seeds:
            name = f"quality/{minutes:g}/{ours.name}-{seed}"
            with self.results.recording(name) as row:
                folder = self._folder(name)
                seconds = ours.timed(self.corpus, folder, minutes, seed).run()
                last = ours.marks_in(folder)[-1]
                model = replace(ours.chosen_model(folder), batch_tokens=last.tokens // last.step)
                row |= {"system": ours.name, "candidate": " ".join(ours.extra) or "defaults"}
                row |= {"minutes": minutes, "seed": seed, "model": asdict(model)}
                row |= self._outcome(
                    folder, seconds, last, ours.translate(self.corpus, folder, BEAM)
                )

    def enter_eole(self, eole: Eole, candidates: Sequence[str], minutes: float) -> None:
        """Every candidate has the first seed, and the best of them has the others too."""
        first, *others = self.seeds
        for candidate in candidates:
            self._train_eole(eole, candidate, minutes, first)
        if best := best_runs(self._rows(eole.name, minutes)):
            for seed in others:
                self._train_eole(eole, best[0]["candidate"], minutes, seed)

    def _train_eole(self, eole: Eole, candidate: str, minutes: float, seed: int) -> None:
        name = f"quality/{minutes:g}/{eole.name}-{candidate}-{seed}"
        with self.results.recording(name) as row:
            model, settings = self._our_model(minutes), CANDIDATES[candidate]
            # Compiling is slow to start, so the variant with the most steps depends on the budget.
            steps, variant = max(
                (self._pace(eole, model, settings, variant).steps_in(60 * minutes), variant)
                for variant in eole.variants
            )
            task = Task(self.corpus, "", model, variant, self._folder(name), seed)
            seconds = eole.train(task, settings, max(2, steps)).run()
            if not (marks := eole.marks(task)):
                raise RunError("eole reported no update", task.log)
            row |= {"system": eole.name, "candidate": candidate, "variant": variant}
            row |= {"minutes": minutes, "seed": seed, "model": asdict(model)}
            row |= self._outcome(task.folder, seconds, marks[-1], eole.translate(task, BEAM))

    def _pace(self, eole: Eole, model: Model, candidate: Candidate, variant: str) -> Pace:
        """One probe serves all candidates that differ only in their rates."""
        probe = replace(PLAIN, positions=candidate.positions, dropout=candidate.dropout)
        # Our mean batch differs by a few tokens between runs, which is not worth another probe.
        key = replace(model, batch_tokens=round(model.batch_tokens, -2)), probe, variant
        if key not in self._paces:
            task = Task(self.corpus, "", model, variant, self._folder(f"probes/{len(self._paces)}"))
            self._paces[key] = pace.measure(
                eole, task, eole.endless(task, probe), self.probe_seconds
            )
        return replace(self._paces[key], tokens_per_update=model.batch_tokens)

    def _our_model(self, minutes: float) -> Model:
        """Return the model that we chose for this budget, or `tiny` if we have not run."""
        rows = self._rows(Ours.name, minutes)
        return Model(**rows[0]["model"]) if rows else Model.from_preset("tiny")

    def _outcome(self, folder: Path, seconds: float, last: Mark, translations: list[str]) -> Row:
        if len(translations) != len(self.corpus.held_out):
            raise RunError("Some lines were not translated", folder / "translate.log")
        valid, test = self.corpus.bleu(translations)
        progress = {"seconds": seconds, "updates": last.step, "tokens": last.tokens}
        return progress | {"valid_bleu": valid, "test_bleu": test}

    def _rows(self, system: str, minutes: float) -> list[Row]:
        return [row for row in self.results.rows(f"quality/{minutes:g}") if row["system"] == system]

    def _folder(self, name: str) -> Path:
        return fresh(self.results.path.parent / name)


def best_runs(rows: Sequence[Row]) -> list[Row]:
    """Return every seed of the candidate that validated best, for one system and budget."""
    # Only the first seed was given to all candidates.
    tried = [row for row in rows if row["seed"] == rows[0]["seed"]]
    best = max(tried, key=lambda row: row["valid_bleu"], default=None)
    return [row for row in rows if best and row["candidate"] == best["candidate"]]
