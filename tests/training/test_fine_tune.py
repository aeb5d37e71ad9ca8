import shlex
import shutil
import time
from pathlib import Path

import pytest
import torch

from nmt_cli import Translator
from nmt_cli.reporting import Reporter, ValidationResult
from nmt_cli.store import checkpoint
from nmt_cli.store.data_folder import DataFolder
from nmt_cli.store.metrics_log import read_validations
from nmt_cli.training.plan.job import TrainingJob, make_plan
from nmt_cli.training.run import validation
from nmt_cli.training.run.spawn_ranks import train
from nmt_cli.training.run.train import build_learner
from nmt_cli.training.run.validation import Validator
from nmt_cli.training.update.learner import Learner
from tests.exchange import marian
from tests.helpers import nmt, refused
from tests.training.forked import Forked

CPU = ["--device", "cpu", "--precision", "fp32", "--model", "tuned"]


def prepare(corpus, model, change=str, code=""):
    """200 pairs of a domain whose targets have been through `change`."""
    for split, lines in (("train", 200), ("valid", 20)):
        for language, edit in (("en", lambda text: code + text), ("de", change)):
            text = (corpus / f"{split}.{language}").read_text(encoding="utf-8").split("\n")[:lines]
            Path(f"{split}.{language}").write_text("".join(f"{edit(t)}\n" for t in text), "utf-8")
    return nmt("preprocess", "--reuse", model).stderr


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def validations():
    return read_validations(Path("tuned"))


def weights(folder):
    return checkpoint.load(Path(folder)).weights


def test_the_defaults_adapt_a_model_and_leave_the_original(corpus, model):
    before = contents(model)
    prepare(corpus, model, lambda text: text[:-1] + ", der Hund.")
    nmt("train", "--init", model, *CPU)
    first, *_, last = validations()
    assert first.step == 0
    assert last.valid_bleu > first.valid_bleu + 10
    sources, targets = DataFolder(Path("nmt-data")).text("valid")
    scores = Translator.load(model).score(sources, targets)
    loss = -sum(s.logprob for s in scores) / sum(s.length for s in scores)
    assert first.valid_loss == pytest.approx(loss, abs=1e-4)
    assert Translator.load("tuned").translate(sources[:1])[0].text.endswith(", der Hund.")
    assert contents(model) == before


def test_a_model_that_only_gets_worse_is_kept_as_it_was(corpus, model):
    prepare(corpus, model)
    ruinous = ["--learning-rate", 0.5, "--warmup", 1, "--max-steps", 5]
    result = nmt("train", "--init", model, *CPU, *ruinous)
    assert "kept as it was given. It stopped at update 5" in result.stderr
    assert "Raise --max-steps" in result.stderr
    longer = nmt("train", "--init", model, *CPU, *ruinous, "--max-steps", 50)
    assert "kept as it was given. Try a lower --learning-rate" in longer.stderr
    torch.testing.assert_close(weights("tuned"), weights(model), atol=0, rtol=0)
    assert checkpoint.load_config(Path("tuned")).max_source_length >= 64


@pytest.mark.parametrize(("minutes", "pairs"), [(8, 16), (30, 45), (100, 60)])
def test_updates_get_most_of_a_budget_however_slow_validation_is(
    corpus, model, monkeypatch, minutes, pairs
):
    """A pair takes 2 s to validate, so all 60, twice, would take half of the shortest budget."""
    clock, regularize = [0.0], Learner.regularize

    def validate(validator, _, size, info):
        clock[0] += 2 * size
        figures = {"valid_pairs": size, "valid_checksum": validator.checksum(size)}
        return ValidationResult(step=info.step, valid_loss=1.0, valid_bleu=1.0, **figures), []

    def update(*arguments):
        clock[0] += 2 * minutes
        regularize(*arguments)

    sets = corpus / "train", "--valid", corpus / "test"
    nmt("preprocess", *sets, "--langs", "en-de", "--reuse", model)
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(validation, "_FEWEST_PAIRS", (16, 16))
    monkeypatch.setattr(Validator, "__call__", validate)
    monkeypatch.setattr(Learner, "regularize", update)
    job = TrainingJob(Path("nmt-data"), Path("tuned"), max_minutes=minutes, init=model, started=0)
    outcome = train(job, Reporter())
    assert outcome.step * 2 * minutes > 0.75 * 60 * minutes
    assert clock[0] <= 62 * minutes  # The last update is not cut short.
    assert {row.valid_pairs for row in validations()} == {pairs}


def test_every_tensor_of_an_import_learns(corpus, variant):
    _, imported = variant
    assert "Warning" not in prepare(corpus, imported, code=">>deu<< ")
    nmt("train", "--init", imported, *CPU, "--max-steps", 3, "--batch-tokens", 200)
    assert validations()[-1].valid_loss < validations()[0].valid_loss
    old, new = weights(imported), weights("tuned/checkpoints/step-3")
    assert not [name for name in old if (old[name] == new[name]).all()]
    assert (old["embedding"][5] == new["embedding"][5]).all()  # The pad row.


def test_an_imports_gradients_are_those_of_transformers(corpus, variant):
    theirs, imported = variant
    prepare(corpus, imported, code=">>deu<< ")
    loaded, data = checkpoint.load(imported), DataFolder(Path("nmt-data"))
    job = TrainingJob(data.path, Path("tuned"), overrides={"dropout": 0.0}, precision="fp32")
    plan = make_plan(job, data.info, False, None, initial=loaded.config.architecture)
    learner = build_learner(
        job, plan, data, torch.device("cpu"), Reporter(), loaded.config.architecture
    )
    learner.model.load_weights(loaded.weights)
    loss, _ = learner.accumulate(torch.arange(1).numpy(), [0], lambda: False)

    model, tokenizer = marian.load(theirs)
    source, target = (Path(f"train.{x}").read_text("utf-8").split("\n")[0] for x in ("en", "de"))
    gold = [*tokenizer(text_target=target).input_ids[:-1], model.config.eos_token_id]
    previous = torch.tensor([[model.config.decoder_start_token_id, *gold[:-1]]])
    model.final_logits_bias.requires_grad_()
    logits = model(**tokenizer(source, return_tensors="pt"), decoder_input_ids=previous).logits[0]
    tokens = [token for token in range(logits.size(1)) if token != model.config.pad_token_id]
    places = torch.tensor([tokens.index(token) for token in gold])
    expected = torch.nn.functional.cross_entropy(
        logits[:, tokens], places, label_smoothing=0.1, reduction="sum"
    )
    expected.backward()
    for ours, reference in [
        (loss, expected.detach()),
        (learner.model.output_bias.grad, model.final_logits_bias.grad[0]),
        (learner.model.source_weight.grad, model.model.encoder.embed_tokens.weight.grad),
        (learner.model.output_weight.grad, model.lm_head.weight.grad),
    ]:
        torch.testing.assert_close(ours, reference, atol=1e-3, rtol=1e-4)


def test_fine_tuning_resumes_exactly_even_from_before_the_first_update(corpus, imported):
    prepare(corpus, imported)
    command = ["train", *CPU, "--max-steps", 2, "--batch-tokens", 200]
    nmt(*command, "--init", imported)
    expected = weights("tuned/checkpoints/step-2")
    for step in (1, 2):
        shutil.rmtree(f"tuned/checkpoints/step-{step}")
    assert "Resuming from step 0" in nmt(*command).stderr
    torch.testing.assert_close(weights("tuned/checkpoints/step-2"), expected, atol=0, rtol=0)
    assert "another --init" in refused(*command, "--init", shutil.copytree("tuned", "other"))


def test_two_ranks_start_from_the_model_given(corpus, imported):
    prepare(corpus, imported)
    options = ["--max-steps", 2, "--dropout", 0, "--batch-tokens", 200, "--init", imported]
    assert Forked("train", *CPU, *options, "--devices", 2).wait()[0] == 0
    two = validations()[-1].valid_loss
    nmt("train", *CPU, *options, "--force")
    assert two == pytest.approx(validations()[-1].valid_loss, abs=1e-4)


def test_other_data_is_refused_with_a_command_that_works(corpus, imported, data):
    shutil.copytree(data, "my data")
    command = ["train", "--init", imported, "--data", "my data", *CPU, "--max-steps", 1]
    remedy = refused(*command).split("nmt ")[-1].replace("CORPUS", str(corpus / "valid"))
    nmt(*shlex.split(remedy))
    assert "Fine-tuning on 19 pairs" in nmt(*command).stderr


def test_nothing_overwrites_the_model_given(corpus, imported, model):
    prepare(corpus, imported)
    before = contents(imported), contents(model)
    assert "overwrite" in refused("train", "--init", imported, "--model", imported, "--force")
    assert "overwrite" in refused("train", "--init", model, "--model", model / "average")
    inside = next(model.glob("checkpoints/*"))
    assert "overwrite" in refused("train", "--init", inside, "--model", model, "--force")
    assert (contents(imported), contents(model)) == before
    assert "--init" in refused("train", "--model", shutil.copytree(imported, "copy"))


def test_options_that_contradict_the_model_are_refused(corpus, imported):
    assert "--reuse" in refused("preprocess", "--reuse", imported, "--vocab-size", 500)
    prepare(corpus, imported)
    assert "--width 32" in refused("train", "--init", imported, "--width", 64)


def test_a_corpus_that_does_not_suit_the_vocabulary_is_noticed(corpus, imported):
    notes = prepare(corpus, imported, lambda _: "Собака бежит.")
    assert "of the target's tokens are unknown" in notes and "with a code" not in notes
    subwords = DataFolder(Path("nmt-data")).subwords()
    assert subwords.encode("A dog") == subwords.encode(">>deu<< A dog")
    assert subwords.decode(subwords.encode("Собака бежит.", "target")) == "Собака бежит."
    unnamed = "train.en", "train.de", "--langs", "src-tgt", "--force"
    assert "with a code" in nmt("preprocess", *unnamed, "--reuse", imported).stderr
    backwards = nmt("preprocess", "--reuse", imported, "--langs", "de-en", "--force")
    assert "translates en-de" in backwards.stderr
    Path("valid.en").write_text(">>deu<< A dog\n>>xyz<< A dog\n" * 10)
    assert "valid.en, line 2: >>xyz<<" in refused("preprocess", "--reuse", imported, "--force")


def test_a_preset_in_nmt_toml_is_not_for_fine_tuning(corpus, imported):
    prepare(corpus, imported)
    Path("nmt.toml").write_text('[train]\npreset = "big"\nwidth = 64\n')
    assert "1,024 tokens an" in nmt("train", "--init", imported, *CPU, "--max-steps", 1).stderr
