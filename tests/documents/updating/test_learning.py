"""A correction carries over to similar segments in the run that takes it, and to no others."""

import json

import pytest

from tests.documents.updating.helpers import correct, edit, read, run, snapshot, write

SAVED = "The file was saved to the disk."
SIMILAR = "The file was saved to the cloud."


def settled(**keywords):
    """Check that nothing is left to do, with the cache of stamps and without."""
    before = snapshot()
    with pytest.MonkeyPatch.context() as patch:
        for _ in range(2):
            assert not run(check=True, **keywords).stale
            assert run(**keywords).asked == []
            patch.setenv("XDG_CACHE_HOME", "/dev/null")
    assert snapshot() == before


@pytest.mark.parametrize("by_list", [False, True])
def test_a_correction_reaches_equal_and_similar_segments_of_other_files(by_list):
    flags = {SAVED: ["number"]}
    write("en/a.md", f"{SAVED}\n\nThe file was lost.")
    write("en/b.json", json.dumps([SIMILAR, "It rains."]))
    run(flags=flags)
    write("en/c.txt", SAVED)
    if by_list:
        correct({SAVED: "Gesichert."})
    else:
        edit("de/a.md", SAVED.upper(), "Gesichert.")
    assert "b.json" in [each.output.name for each in run(check=True).stale]
    assert run().asked == [SIMILAR]
    assert read("de/c.txt") == "Gesichert."
    settled()


def test_an_edit_that_is_like_nothing_else_leaves_nothing_to_do():
    write("en/a.md", f"{SAVED}\n\nThe file was lost.")
    run()
    edit("de/a.md", SAVED.upper(), "Gesichert.")
    assert not run(check=True).stale
    assert run().asked == []


def test_a_correction_whose_source_goes_makes_nothing_stale():
    write("en/a.md", f"{SAVED}\n\n{SIMILAR}")
    write("en/b.json", json.dumps([SAVED]))
    run()
    edit("de/a.md", SAVED.upper(), "Gesichert.")
    edit("en/a.md", SAVED, "It rains.")
    run()
    assert json.loads(read("de/b.json")) == ["Gesichert."]
    settled()


def test_a_run_on_one_file_agrees_with_a_run_on_the_folder():
    write("en/a.md", SAVED)
    write("en/b.md", SIMILAR)
    run()
    edit("de/a.md", SAVED.upper(), "Gesichert.")
    run()
    assert run(source="en/b.md", review=None, force=True).asked == [SIMILAR]
    settled(review=None)


def test_force_learns_nothing_from_what_it_replaces():
    write("en/a.md", f"{SAVED}\n\n{SIMILAR}")
    run()
    edit("de/a.md", SAVED.upper(), "Gesichert.")
    assert run(force=True).asked == [SAVED, SIMILAR]
    settled()


def test_an_adopted_catalogue_serves_its_own_gaps():
    write("en/a.json", json.dumps({"a": SAVED, "b": SAVED, "c": SIMILAR}))
    write("de/a.json", json.dumps({"a": "Gesichert."}))
    assert run().asked == [SIMILAR]
    assert json.loads(read("de/a.json"))["b"] == "Gesichert."
    settled()


def test_one_formats_markup_is_not_copied_into_another():
    write("en/a.html", "<p>Tom and Jerry")
    write("en/b.txt", "Tom and Jerry")
    run()
    edit("de/a.html", "TOM AND JERRY", "Tom &amp; Jerry")
    run()
    assert "&amp;" not in read("de/b.txt")


def test_two_corrections_that_differ_are_flagged_where_they_are_reused():
    write("en/a.json", '{"a": "Open", "b": "Open", "c": "Open"}')
    write("de/a.json", '{"a": "Offen", "b": "Öffnen"}')
    assert [(row.place, row.flags) for row in run().flagged] == [("c", ["ambiguous"])]
