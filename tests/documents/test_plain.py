from tests.documents.helpers import SAMPLES, Fake, saying, translate_content, translated


def test_wrapped_lines_are_joined_and_lists_are_not():
    translate_content(translator := Fake(), "a.txt", (SAMPLES / "notes.txt").read_bytes())
    assert translator.asked == [
        "The album",
        "The album keeps all your pictures in one place, and shows them to your friends. "
        "You can also print them. It needs a fast computer.",
        "Open the album, and choose the picture that you want to print.",
        "Press the button.",
        "The dog runs in the garden of the house near the river.",
        "The cat sleeps on the table in the kitchen of the house.",
    ]


def test_a_line_without_a_full_stop_does_not_join_a_list_of_sentences():
    lines = [
        "A dog runs in the garden of the old house",
        *["A cat sleeps on the table in the kitchen."] * 2,
    ]
    assert translated("a.txt", "\n".join(lines), saying("x")).split("\n") == [
        f"x {a} x" for a in lines
    ]


def test_a_paragraph_keeps_its_width_and_indents():
    result = translated("notes.txt", None, saying("and more"))
    assert (
        "\n  - and more Open the album, and choose the picture\n"
        "    that you want to print. and more\n"
    ) in result
    assert translated("a.txt", "name\t\tage  \n", saying("x")) == "x name x\t\tx age x  \n"
