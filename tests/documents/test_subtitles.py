import pytest

from tests.documents.helpers import saying, translated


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
