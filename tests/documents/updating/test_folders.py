"""Folders of outputs: their record, their links, and runs that are stopped."""

import os
import random
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

from nmt_cli import NmtError
from nmt_cli.cli.main import nmt as commands
from nmt_cli.documents import files
from nmt_cli.documents.updating import direction
from nmt_cli.documents.updating.record import Record
from nmt_cli.text.languages import parse_directions
from tests.documents.helpers import shout
from tests.documents.updating.helpers import edit, read, rows, run, snapshot, write
from tests.helpers import ROOT, nmt, refused

RECORD = "de/.nmt-record.jsonl"


def names(folder):
    return sorted(p.relative_to(folder).as_posix() for p in Path(folder).rglob("[!.]*.*"))


def test_outputs_are_never_inputs():
    write("docs/a.md", "one")
    for language in ("de", "fr", "de"):
        run("docs", f"docs/{language}", review="docs/review.html")
    assert names("docs") == ["a.md", "de/a.md", "fr/a.md", "review.html"]
    run("docs/de", "next")
    assert names("next") == ["a.md"]


def test_another_runs_folder_and_review_page_are_no_inputs():
    write("docs/a.md", "one")
    run("docs", "docs/de", review="docs/de.html")
    write("docs/de/impressum.md", "Nur hier.")
    run("docs", "docs/fr")
    assert names("docs/fr") == ["a.md"]


def test_a_file_in_another_language_lends_no_translations():
    write("en/a.md", "one")
    run()
    write("de/a.md", "Eins")
    run()
    write("en/b.md", "one")
    assert "is a translation for en-de" in str(run(langs="en-fr").failed)
    assert read("de/b.md") == "ONE"


def test_a_page_that_was_copied_for_a_link_is_translated_later():
    write("en/a.md", "[b](b.md) [c](c.json)")
    write("en/b.md", "two")
    write("en/c.json", '["three"]')
    run("en/a.md")
    assert read("de/b.md") == "two"
    assert not run().failed
    assert (read("de/b.md"), read("de/c.json")) == ("TWO", '["THREE"]')


def test_links_are_mended_though_their_page_has_not_changed():
    write("en/a.md", "![](late.png) [b](b.md#use)")
    write("en/b.md", "# Use")
    run()
    write("en/late.png", "picture")
    write("de/b.md", "# Benutzung")
    run("en/b.md")
    assert [each.output.name for each in run(check=True).stale] == ["a.md", "late.png"]
    run()
    assert read("de/a.md").endswith("(b.md#benutzung)")
    assert read("de/late.png") == "picture"


def test_a_file_that_nmt_did_not_write_is_replaced_only_by_force():
    write("n/a.md", "one")
    write("n/sub/a.md", "Mine.")
    assert "does not seem to translate" in str(run("n", "n/sub").failed)
    assert read("n/sub/a.md") == "Mine."
    run("n", "n/sub", force=True)
    assert read("n/sub/a.md") == "ONE"
    assert "Mine." in read("n/sub/.nmt-record.jsonl")


def test_links_lead_neither_in_nor_out():
    write("secret.md", "secret")
    write("pay.json", "{}")
    write("en/a.json", '["one"]')
    write("en/b.md", "![](secret.png)")
    for name in ("secret.md", "secret.png"):
        Path("en", name).symlink_to("../secret.md")
    Path("de").mkdir()
    Path("de/a.json").symlink_to("../pay.json")
    assert "is a link" in str(run().failed)
    assert (read("pay.json"), names("de")) == ("{}", ["a.json", "b.md"])


def test_a_name_that_is_not_utf8_or_a_link_to_itself_stops_no_other_file():
    for name in (os.fsdecode(b"caf\xe9.md"), "loop.md", "sound.md"):
        write(f"en/{name}", "one")
    Path("de").mkdir()
    Path("de/loop.md").symlink_to("loop.md")
    bad_name, loop = map(str, run().failed.values())
    assert "is not UTF-8" in bad_name and "is a link" in loop
    assert read("de/sound.md") == "ONE"


def test_nothing_is_more_readable_than_its_source():
    write("en/a.md", "one")
    write("en/b.md", "two")
    Path("en/a.md").chmod(0o600)
    Path("en/b.md").chmod(0o444)
    run()
    modes = [
        Path(name).stat().st_mode & 0o707 for name in ("de/a.md", RECORD, "review.csv", "de/b.md")
    ]
    assert modes == [0o600, 0o600, 0o600, 0o604]
    Path("en/b.md").chmod(0o600)
    run()
    assert Path("de/b.md").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("writes", range(4))
@pytest.mark.parametrize("killed_after_writing", [False, True])
def test_a_killed_run_is_continued(writes, killed_after_writing, monkeypatch):
    def write_or_die(*arguments):
        is_last = len(done) == writes
        if killed_after_writing or not is_last:
            real(*arguments)
        if is_last:
            raise KeyboardInterrupt
        done.append(arguments)

    for n in range(4):
        write(f"en/{n}.md", f"old {n} text\n\nstays {n}")
    run()
    for n in range(4):
        edit(f"en/{n}.md", "old", "new")
        edit(f"de/{n}.md", "STAYS", "bleibt")
    real, done = files.write, []
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(direction, "_FIRST_BATCH", 0)
        patch.setattr(files, "write", write_or_die)
        patch.setattr(Record, "save", lambda _: None)  # After kill -9, nothing is tidied up.
        run()
    assert len(run().asked) == 4 - writes - killed_after_writing
    assert [read(f"de/{n}.md") for n in range(4)] == [
        f"NEW {n} TEXT\n\nbleibt {n}" for n in range(4)
    ]
    assert rows() == []
    assert len(list(Path("de").iterdir())) == 5


def test_an_edit_that_is_saved_during_a_run_stays():
    def slow(line, markup):
        write("de/a.md", "Eben erst")
        return shout(line, markup)

    write("en/a.md", "one")
    run()
    write("en/a.md", "one\n\ntwo")
    assert "changed while" in str(run(table=slow).failed)
    run()
    assert read("de/a.md") == "Eben erst\n\nTWO"


def test_a_renamed_source_takes_its_edits_along():
    write("en/a.md", "one\n\ntwo")
    write("en/b.md", "three")
    run()
    edit("de/a.md", "ONE", "Eins")
    Path("en/a.md").rename("en/c.md")
    Path("en/b.md").rename("en/d.md")
    report = run()
    assert (report.asked, report.removed, report.orphaned) == (
        [],
        [Path("de/b.md")],
        [Path("de/a.md")],
    )
    assert read("de/c.md") == "Eins\n\nTWO"
    Path("de/a.md").unlink()
    assert run().flagged == []
    assert names("de") == ["c.md", "d.md"]


def test_one_file_of_a_folder_is_found_in_that_folders_record():
    write("en/sub/a.md", "one")
    run()
    write("de/sub/a.md", "Eins")
    write("en/sub/a.md", "one\n\ntwo")
    run("en/sub/a.md", "de/sub/a.md")
    assert read("de/sub/a.md") == "Eins\n\nTWO"
    assert run().written == []


def test_links_follow_their_headings():
    table = {"Set up": "Einrichtung für alle", "Use": "Benutzung"}
    write(
        "en/a.md", "[x](sub/b.md#set-up) [y](#use) `[z](#use)` [w][r]\n\n# Use\n\n[r]: sub/b#use\n"
    )
    write("en/sub/b.md", "# Set up\n\n# Use {#use}\n\n# Use\n\n[x](../a.md#use)")
    run(table=table)
    links = "[x](sub/b.md#{}) [y](#benutzung) `[z](#use)` [w][r]\n\n# Benutzung\n\n[r]: sub/b#use\n"
    assert read("de/a.md") == links.format("einrichtung-für-alle")
    assert read("de/sub/b.md").endswith("[x](../a.md#benutzung)")
    edit("de/sub/b.md", "Einrichtung für alle", "Aufbau")
    assert run(table=table).asked == []
    assert read("de/a.md") == links.format("aufbau")
    assert run(table=table).written == []


def test_the_files_that_a_page_points_to_resolve():
    for name in ("en/img/a b.png", "en/img/c.png", "en/font.woff", "en/unused.png", "logo.png"):
        write(name, name)
    write("en/site.css", "a { src: url('font.woff') }")
    write("en/a.md", "![](img/a%20b.png) ![](../logo.png) ![](none.png)")
    write("en/b.html", '<link href="site.css?v=1"><img srcset="img/c.png 2x">')
    run(output="out/de")
    assert read("out/de/a.md") == "![](img/a%20b.png) ![](../../logo.png) ![](none.png)"
    assert names("out/de") == [
        "a.md",
        "b.html",
        "font.woff",
        "img/a b.png",
        "img/c.png",
        "site.css",
    ]
    for name in ("en/img/a b.png", "en/img/c.png"):
        write(name, "new")
    write("out/de/img/c.png", "translated")
    assert [each.output.name for each in run(output="out/de", check=True).stale] == ["a b.png"]
    run(output="out/de")
    assert (read("out/de/img/a b.png"), read("out/de/img/c.png")) == ("new", "translated")


def test_two_branches_records_merge():
    def git(*arguments):
        user = "-c", "user.name=a", "-c", "user.email=a@a.example"
        subprocess.run(["git", *user, *arguments], check=True, capture_output=True)

    def commit():
        run(review=None)
        git("add", "-A")
        git("commit", "-m", "a")

    write("en/a.md", "one\n\ntwo\n\nthree\n\nfour\n")
    git("init", "-b", "ours")
    commit()
    git("checkout", "-b", "theirs")
    edit("de/a.md", "FOUR", "Vier")
    commit()
    git("checkout", "ours")
    edit("en/a.md", "one", "zero\n\none")
    commit()
    git("merge", "theirs")
    assert run(check=True).stale == []
    assert run(model="another").asked == ["zero", "one", "two", "three"]


def test_a_damaged_record_gets_a_message_and_nothing_is_lost():
    write("en/a.md", "one\n\ntwo")
    run()
    content, chance = Path(RECORD).read_bytes(), random.Random(0)
    for _ in range(40):
        write("de/a.md", "Eins\n\nTWO")
        at, other = (chance.randrange(len(content)) for _ in range(2))
        Path(RECORD).write_bytes(content[:at] + content[other : other + 4] + content[at + 4 :])
        with suppress(NmtError):
            run()
        assert "Eins" in read("de/a.md") + read("review.csv")
    for start, message in [("<<<<<<< a", "line 1.*merge"), ('{"format_version": 2}', "Upgrade")]:
        write(RECORD, f"{start}\n")
        with pytest.raises(NmtError, match=message):
            run()


@pytest.mark.parametrize(
    "sample", sorted((ROOT / "tests/stored").glob("record-*")), ids=lambda p: p.name
)
def test_a_stored_record_opens_whole(sample):
    shutil.copytree(sample, ".", dirs_exist_ok=True)
    assert run().written == []
    assert [row["previous translation"] for row in rows()] == [
        "Dateien bleiben 30 Tage.",
        "",
        "Tschüss.",
    ]
    edit("en/guide.md", "60", "30")
    assert run(model="another").asked == ["Save", "Usage"]
    assert "Dateien bleiben 30 Tage." in read("de/guide.md")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("en-de,en-fr", [("en", "de"), ("en", "fr")]),
        ("en-de, en-pt-BR", [("en", "de"), ("en", "pt-BR")]),
        ("en,pt-BR", [("en", "pt-BR")]),
        ("en-US,en-GB", [("en-US", "en-GB")]),
        ("en-us,de", [("en-us", "de")]),
        ("zh-Hant,en", [("zh-Hant", "en")]),
    ],
)
def test_a_list_of_directions_is_told_from_a_region(text, expected):
    assert parse_directions(text) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--langs en-de,fr -o {lang}", "as in en-de,en-fr"),
        ("--langs en-de,en-fr -o de", "de/{lang}"),
    ],
)
def test_directions_that_would_be_lost_are_refused(arguments, message):
    write("a.md", "one")
    assert message in refused("document", "a.md", *arguments.split())


def test_each_direction_has_its_own_files():
    write("en/a.md", "one\n\ntwo")
    write("de.tsv", "one\teins\n")
    write("fr.tsv", "two\tdeux\n")
    run(output="out/{lang}", langs="en-de,en-fr", memory="{lang}.tsv", review="{lang}.csv")
    assert (read("out/de/a.md"), read("out/fr/a.md")) == ("eins\n\nTWO", "ONE\n\ndeux")
    assert rows("de.csv") == rows("fr.csv") == []


def test_a_check_and_an_idle_run_need_no_model(model):
    def check():
        before, result = snapshot(), CliRunner().invoke(commands, ["document", "--check"])
        assert snapshot() == before
        return result.exit_code, result.stdout

    write("nmt.toml", '[document]\nfile = ["en"]\noutput = "{lang}"\nlangs = "en-de"\n')
    write("en/a.md", "The dog sees the ball.\n")
    assert check() == (1, "de/a.md: missing\n")
    nmt("document", "-m", model)
    assert check() == (0, "")
    before = snapshot()
    assert "1 file is up to date" in nmt("document").stderr
    assert snapshot() == before
    write("en/a.md", "The dog sees the cat.\n\nA bird.\n")
    assert check() == (1, "de/a.md: 1 segment missing, 1 segment stale\n")
