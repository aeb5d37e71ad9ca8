import random
from itertools import pairwise

import pytest

from tests.documents.helpers import Fake, saying, translate_content, translated


def cues(*texts, gap=0):
    times = (f"00:00:{n * (1 + gap):02},000 --> 00:00:{n * (1 + gap) + 1:02},000" for n in range(9))
    return "".join(
        f"{n}\n{at}\n{text}\n\n" for n, (at, text) in enumerate(zip(times, texts, strict=False), 1)
    )


def test_times_settings_and_other_blocks_stay():
    result = translated("film.vtt")
    assert result.startswith("WEBVTT\n\nSTYLE\n::cue { color: yellow }\n\nNOTE This is not shown.")
    assert result.endswith(
        "first\n00:01.000 --> 00:03.000 line:10% align:start\n<v Anna>THE DOG &amp; THE CAT\n\n"
        "00:03.000 --> 00:05.000\nARE PLAYING IN THE <b>GARDEN</b>.\n"
    )
    assert "\n- WHERE IS THE DOG?\n- I DO NOT KNOW.\n" in translated("film.srt")
    assert "\n{\\an8}<i>THE NIGHT WAS COLD.</i>\n" in translated("film.srt")


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        (
            ["I know that", "he is late."],
            "Ich weiß, dass er spät ist.",
            ["Ich weiß,", "dass er spät ist."],
        ),
        (["Thank you", "so much."], "Danke.", ["Danke.", "Danke."]),
        (["a <i>b</i>", "c d"], 'e <g id="1">f g</g> h', ["e <i>f</i>", "<i>g</i> h"]),
        (
            ["Long."],
            "eins zwei drei vier fünf sechs sieben acht neun",
            ["eins zwei drei vier fünf\nsechs sieben acht neun"],
        ),
        (
            ["Long."],
            "私は毎朝早く起きて公園へ、犬と一緒に散歩に行きます。",
            ["私は毎朝早く起きて公園へ、\n犬と一緒に散歩に行きます。"],
        ),
    ],
)
def test_a_sentence_is_shared_out_and_wrapped(source, target, expected):
    assert translated("a.srt", cues(*source), lambda *_: target) == cues(*expected)


def test_a_sentence_does_not_go_on_after_a_pause():
    assert translated("a.srt", cues("A", "b", gap=5), saying("x")) == cues("x A x", "x b x", gap=5)


@pytest.mark.parametrize(("name", "text"), [("a.srt", "→ ‹b>"), ("a.vtt", "--&gt; &lt;b&gt;")])
def test_what_the_model_writes_is_no_syntax(name, text):
    assert translated(name, cues("Hi"), saying("--> <b>")) == cues(f"{text} Hi {text}")


def test_the_words_after_a_blank_line_belong_to_the_cue():
    assert translated("a.srt", cues("\nOne\n\ntwo.", "Three.")) == cues("\nONE TWO.", "THREE.")
    twice_converted = cues("one").replace("\n", "\r\r\n")
    assert translated("a.srt", twice_converted) == twice_converted.upper()


def test_each_line_of_rolling_captions_is_translated_once():
    table = {"we went to the old house by the lake.": "Wir gingen zum alten Haus am See."}
    translator = Fake(table | {"It was cold.": "Es war kalt."})

    def rolling(*lines):
        return cues(lines[0], *map("\n".join, pairwise(lines)), lines[-1])

    source = rolling("we went to", "the old house", "by the lake.", "It was cold.")
    result = translate_content(translator, "a.srt", source.encode()).decode()
    assert translator.asked == [*table, "It was cold."]
    assert result == rolling("Wir gingen", "zum alten", "Haus am See.", "Es war kalt.")


def test_a_repeated_line_may_have_lost_its_timing():
    source = cues(" \nwe<00:00:00.500><c> went</c>", "we went\n ", "we went\nhome")
    assert translated("a.vtt", source) == source.upper().replace("C>", "c>")


@pytest.mark.parametrize(
    "cue",
    [
        "Where are you?\nAt home.",
        "[door slams]\nwho is there",
        "<i>Listen to me.\nIt is late.</i>",
        "♪ row your boat ♪\n♪ down the stream ♪",
        "I was there\nANNA: So was I.",
        "PARIS\nMarch 1944",
    ],
)
def test_lines_that_were_set_apart_stay_apart(cue):
    assert translated("a.srt", cues(cue)) == cues(cue.upper().replace("I>", "i>"))


def test_a_line_that_was_only_wrapped_goes_on():
    assert translated("a.srt", cues("Ask Mr.\nSmith about\nParis.")) == cues(
        "ASK MR. SMITH ABOUT PARIS."
    )


@pytest.mark.parametrize("seed", range(3))
def test_lines_stay_within_the_width_with_their_dashes(seed):
    chance = random.Random(seed)
    for count in range(1, 30):
        words = ["x" * chance.choice([1, 4, 9, 30]) for _ in range(count)]
        result = translated("a.srt", cues("- One.\n- Two."), {"One.": " ".join(words)})
        assert max(map(len, result.split("\n"))) <= 42
        assert result.split()[4:] == ["-", *words, "-", "Two."]
