import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from nmt_cli import NmtError, Translator
from nmt_cli.exchange.tokenizers.files import ids_of
from nmt_cli.store import checkpoint
from tests.exchange import marian
from tests.helpers import nmt, our_logits, refused, spawn, translations

ODD = [">>fra<< The dog runs.", ">>deu<<A cat", "A >>fra<< dog 🦊🦊 ﬁnds m²", "Der Hund"]


@pytest.fixture
def theirs(opus):
    """A copy to damage."""
    return Path(shutil.copytree(opus, "theirs"))


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def same_weights(folder, other):
    ours, theirs = (checkpoint.load(Path(f)).weights for f in (folder, other))
    torch.testing.assert_close(ours, theirs, atol=0, rtol=0)


def nothing_imported(source):
    before = set(Path().iterdir())
    message = refused("import", source, "-o", "out")
    assert set(Path().iterdir()) == before
    return message


def test_an_import_has_transformers_ids_logits_and_translations(variant, sources):
    theirs, ours = variant
    loaded, (_, tokenizer) = checkpoint.load(ours), marian.load(theirs)
    lines, subwords = sources[:12] + ODD, loaded.subwords
    assert [subwords.encode(line) for line in lines] == tokenizer(lines).input_ids
    target = subwords.encode("Der Hund läuft. ☃", "target")
    assert target[:-1] == tokenizer(text_target="Der Hund läuft. ☃").input_ids[:-1]

    source, previous = subwords.encode(lines[0]), [subwords.bos, *target[:-1]]
    expected = marian.logits(theirs, source, previous)
    torch.testing.assert_close(our_logits(ours, source, previous), expected, atol=1e-4, rtol=0)

    expected[:, 5] = -torch.inf
    (score,) = Translator.load(ours).score(lines[:1], ["Der Hund läuft. ☃"])
    logprobs = expected.log_softmax(1)[range(len(target)), target]
    assert score.token_logprobs == pytest.approx(logprobs.tolist(), abs=1e-4)

    found = translations(ours, lines, marian.LENGTH)
    assert found == marian.greedy(theirs, lines)
    assert len(set(found)) > 3


@pytest.mark.parametrize("precision", ["int8", "bf16"])
def test_an_import_decodes_in_lower_precisions(imported, sources, precision):
    pairs = sources[:5], ["Der Hund läuft."] * 5
    exact, rough = (
        Translator.load(imported, precision=p).score(*pairs) for p in ("fp32", precision)
    )
    assert [s.logprob for s in rough] == pytest.approx([s.logprob for s in exact], rel=0.02)


def test_importing_and_translating_need_no_transformers(opus):
    script = (
        "import sys; sys.modules['transformers'] = sys.modules['tokenizers'] = None\n"
        "from nmt_cli.cli.main import nmt\n"
        f"nmt(['import', {str(opus)!r}, '-o', 'out'], standalone_mode=False)\n"
        "nmt(['translate', '-m', 'out'])"
    )
    result = subprocess.run([sys.executable, "-c", script], input=b"A dog\n", capture_output=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count(b"\n") == 1


def test_info_and_average_take_an_import(imported):
    text = nmt("info", imported).stdout
    assert all(part in text for part in ("en-de", ">>deu<<", ">>fra<<", "Imported"))
    nmt("average", imported, imported, "-o", "mean")
    same_weights("mean", imported)


def test_control_tokens_in_the_text_stay_text(imported):
    subwords = checkpoint.load(imported).subwords
    for side in ("source", "target"):
        ids = subwords.encode("a </s> b <pad> c >>fra<<", side)[:-1]
        assert not {subwords.pieces[i] for i in ids} & {"</s>", "<pad>", ">>fra<<"}


def test_each_part_of_a_split_line_has_its_code(imported, sources):
    translator = Translator.load(imported)
    (whole,) = translator.translate([">>fra<< " + " ".join(sources[:12])], 1, max_length=6)
    parts, uncoded = (
        " ".join(translations(imported, [code + line for line in sources[:12]], 6))
        for code in (">>fra<< ", "")
    )
    assert whole.parts == 12
    assert whole.text == " ".join(parts.split()) != uncoded


def test_an_unknown_code_is_refused_and_a_missing_one_noticed(imported):
    Path("in").write_text(">>fra<< A dog\n>>xyz<< A dog\n")
    assert "in, line 2: >>xyz<< is not" in refused("translate", "in", "-m", imported)
    assert "line 2: >>xyz<< is not" in refused("score", "in", "in", "-m", imported)
    with pytest.raises(NmtError, match="Line 1: >>xyz<<"):
        Translator.load(imported).translate([">>xyz<< A dog"])
    Path("in").write_text(">>fra<< A dog\n>>fra<<\n")
    result = nmt("translate", "in", "-m", imported)
    assert result.stdout.split("\n")[1:] == ["", ""] and "Warning" not in result.stderr
    Path("in").write_text("A dog\n")
    assert "Start each source with a code" in nmt("translate", "in", "-m", imported).stderr


def test_an_old_pickle_with_a_stale_output_layer_gives_the_same_model(theirs, imported):
    tensors = marian.load(theirs)[0].state_dict()  # With every copy, and the sinusoids.
    torch.save(
        tensors | {"lm_head.weight": -tensors["lm_head.weight"]}, theirs / "pytorch_model.bin"
    )
    (theirs / "model.safetensors").unlink()
    nmt("import", theirs, "-o", "out")
    same_weights("out", imported)


def test_shards_give_the_same_model(theirs, imported):
    model, _ = marian.load(theirs)
    (theirs / "model.safetensors").unlink()
    model.save_pretrained(theirs, max_shard_size="100KB")
    assert len(list(theirs.glob("*.safetensors"))) > 1
    nmt("import", theirs, "-o", "out")
    same_weights("out", imported)


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_a_pickle_with_code_is_not_run(theirs):
    (theirs / "model.safetensors").unlink()
    torch.save({"weight": MakesAFolder()}, theirs / "pytorch_model.bin")
    assert "not safe to load" in nothing_imported(theirs)


@pytest.mark.parametrize(
    "name", ["model.safetensors", "pytorch_model.bin", "config.json", "vocab.json", "source.spm"]
)
def test_a_truncated_or_missing_file_is_named(theirs, name):
    if name == "pytorch_model.bin":
        torch.save(load_file(theirs / "model.safetensors"), theirs / name)
        (theirs / "model.safetensors").unlink()
    content = (theirs / name).read_bytes()
    for size in (len(content) // 2, 0):
        (theirs / name).write_bytes(content[:size])
        assert f"{name} is damaged" in nothing_imported(theirs)
    (theirs / name).unlink()
    assert name in nothing_imported(theirs)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"model_type": "bart", "architectures": ["BartModel"]}, "type bart (BartModel)"),
        ({"activation_function": "mish"}, "mish"),
        ({"normalize_before": True}, "pre-norm"),
        ({"decoder_ffn_dim": 64}, "decoder_ffn_dim"),
        ({"decoder_layers": 2}, "model.decoder.layers.2"),
        ({"decoder_layers": 4}, "model.decoder.layers.3"),
        ({"d_model": 64}, "another size"),
        ({"vocab_size": 20}, "vocab.json"),
        ({"pad_token_id": 58100}, "pad_token_id"),
    ],
)
def test_what_the_model_cannot_express_is_refused_by_name(theirs, changes, named):
    edit(theirs / "config.json", **changes)
    assert named in nothing_imported(theirs)


def test_learned_positions_and_added_tokens_are_refused(theirs):
    weights = theirs / "model.safetensors"
    positions = {"model.encoder.embed_positions.weight": torch.ones(64, 32)}
    save_file(load_file(weights) | positions, theirs / "new")
    (theirs / "new").replace(weights)
    assert "not sinusoids" in nothing_imported(theirs)
    edit(theirs / "tokenizer_config.json", added_tokens_decoder={"9": {"content": "COVID"}})
    assert "added token COVID" in nothing_imported(theirs)
    (theirs / "tokenizer_config.json").unlink()
    (theirs / "added_tokens.json").write_text('{"SARS": 9}')
    assert "added token SARS" in nothing_imported(theirs)


def test_a_vocabulary_that_does_not_cover_the_source_model_is_refused(theirs):
    ids = json.loads((theirs / "vocab.json").read_text())
    pieces = sorted(ids_of((theirs / "source.spm").read_bytes()).keys() - {"<unk>", "<s>", "</s>"})

    def leave_out(missing):
        kept = {piece: index for piece, index in ids.items() if piece not in missing}
        (theirs / "vocab.json").write_text(json.dumps(kept))

    leave_out(pieces)
    assert "lacks 100% of the pieces in its source.spm" in nothing_imported(theirs)
    leave_out(pieces[:1])  # As a healthy one may.
    nmt("import", theirs, "-o", "out")


def test_separate_vocabularies_are_found_without_the_tokenizers_configuration(corpus):
    theirs = marian.build(Path("theirs"), corpus, **marian.VARIANTS["separate"])
    expected = marian.greedy(theirs, ODD)
    (theirs / "tokenizer_config.json").unlink()
    nmt("import", theirs, "-o", "out")
    assert translations("out", ODD, marian.LENGTH) == expected


def test_the_targets_pad_id_may_be_a_piece_of_the_source(corpus, sources):
    folder = marian.build(Path("separate"), corpus, **marian.VARIANTS["separate"])
    _, tokenizer = marian.load(folder)
    expected = tokenizer(sources[0]).input_ids
    edit(folder / "config.json", pad_token_id=min(set(expected) - {tokenizer.eos_token_id}))
    nmt("import", folder, "-o", "out")
    assert checkpoint.load(Path("out")).subwords.encode(sources[0]) == expected


def test_padding_that_is_end_of_sentence_is_refused(theirs):
    edit(theirs / "config.json", pad_token_id=4)
    assert "pad_token_id is eos_token_id" in nothing_imported(theirs)


def test_folders_of_the_wrong_kind_are_told_apart(opus, imported):
    assert "nmt model already" in nothing_imported(imported)
    assert "neither a folder nor a hub id" in nothing_imported("./nowhere")
    assert "nmt import" in refused("translate", "-m", opus)
    assert "already exists" in refused("import", opus, "-o", imported)


@pytest.fixture
def hub(opus):
    """A stand-in on this machine, with the one model org/opus."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            path, known = opus / Path(self.path).name, self.path.startswith("/org/opus/resolve/")
            content = path.read_bytes() if known and path.exists() else b""
            self.send_response(200 if content else 404)
            if not content:
                self.send_header("X-Error-Code", "EntryNotFound" if known else "RepoNotFound")
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_hub_id_downloads_and_an_unreachable_hub_is_a_clear_error(hub, imported):
    def fetch(name, output, **more):
        address = f"http://127.0.0.1:{hub.server_port}"
        settings = {"HF_ENDPOINT": address, "HF_HOME": "cache", "NO_PROXY": "127.0.0.1"}
        result = spawn("import", name, "-o", output, env=os.environ | settings | more)
        assert b"Traceback" not in result.stderr
        assert Path(output).exists() == (result.returncode == 0)
        return result.stderr.decode()

    assert "Wrote out" in fetch("org/opus", "out")
    same_weights("out", imported)
    assert "no such model" in fetch("org/other", "none")
    hub.shutdown()
    hub.server_close()
    fetch("org/opus", "from the cache", HF_HUB_OFFLINE="1")
    same_weights("from the cache", imported)
    assert "Check the connection" in fetch("org/third", "none", HF_HUB_OFFLINE="1")
