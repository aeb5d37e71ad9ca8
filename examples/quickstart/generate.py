"""Write a synthetic English-German corpus, from a small model-written grammar.

The German has gender, number and case agreement, the verb second after a fronted adverb, and
the verb last after a modal or "weil". It shows that the toolkit works, and nothing about real text.
"""

import random
import sys
from pathlib import Path

# English, German, German plural, gender.
PEOPLE = [
    ("dog", "Hund", "Hunde", "m"),
    ("teacher", "Lehrer", "Lehrer", "m"),
    ("king", "König", "Könige", "m"),
    ("bird", "Vogel", "Vögel", "m"),
    ("cat", "Katze", "Katzen", "f"),
    ("sister", "Schwester", "Schwestern", "f"),
    ("aunt", "Tante", "Tanten", "f"),
    ("girl", "Mädchen", "Mädchen", "n"),
    ("horse", "Pferd", "Pferde", "n"),
]
THINGS = [
    ("apple", "Apfel", "Äpfel", "m"),
    ("ball", "Ball", "Bälle", "m"),
    ("key", "Schlüssel", "Schlüssel", "m"),
    ("flower", "Blume", "Blumen", "f"),
    ("bottle", "Flasche", "Flaschen", "f"),
    ("book", "Buch", "Bücher", "n"),
    ("picture", "Bild", "Bilder", "n"),
]
# English, German plural and infinitive, German singular.
VERBS = [
    ("see", "sehen", "sieht"),
    ("find", "finden", "findet"),
    ("paint", "malen", "malt"),
    ("need", "brauchen", "braucht"),
    ("hold", "halten", "hält"),
    ("buy", "kaufen", "kauft"),
    ("forget", "vergessen", "vergisst"),
]
MODALS = [("can", "können", "kann"), ("must", "müssen", "muss"), ("will", "werden", "wird")]
ADJECTIVES = [("small", "klein"), ("big", "groß"), ("old", "alt"), ("beautiful", "schön")]
ADVERBS = [("today", "heute"), ("sometimes", "manchmal"), ("now", "jetzt")]

# By gender, or "p" for plural: nominative, then accusative. An article, and an adjective's ending.
DEFINITE = {
    "m": [("der", "e"), ("den", "en")],
    "f": [("die", "e"), ("die", "e")],
    "n": [("das", "e"), ("das", "e")],
    "p": [("die", "en"), ("die", "en")],
}
INDEFINITE = {
    "m": [("ein", "er"), ("einen", "en")],
    "f": [("eine", "e"), ("eine", "e")],
    "n": [("ein", "es"), ("ein", "es")],
    "p": [("einige", "e"), ("einige", "e")],
}


def noun_phrase(rng: random.Random, accusative: bool) -> tuple[str, str, bool]:
    english, german, plural_form, gender = rng.choice(PEOPLE + THINGS if accusative else PEOPLE)
    if plural := rng.random() < 0.3:
        english, german, gender = english + "s", plural_form, "p"
    definite = rng.random() < 0.5
    article, ending = (DEFINITE if definite else INDEFINITE)[gender][accusative]
    if rng.random() < 0.4:
        adjective, stem = rng.choice(ADJECTIVES)
        english, german = f"{adjective} {english}", f"{stem}{ending} {german}"
    determiner = "the" if definite else "some" if plural else "an" if english[0] in "aeiou" else "a"
    return f"{determiner} {english}", f"{article} {german}", plural


def clause(rng: random.Random) -> tuple[str, str, str, str]:
    """The English clause, and the German subject, finite verb and remainder."""
    subject, subject_de, plural = noun_phrase(rng, accusative=False)
    thing, rest, _ = noun_phrase(rng, accusative=True)
    verb, infinitive, singular = rng.choice(VERBS)
    if rng.random() < 0.35:
        modal, modal_plural, modal_singular = rng.choice(MODALS)
        finite = modal_plural if plural else modal_singular
        return f"{subject} {modal} {verb} {thing}", subject_de, finite, f"{rest} {infinitive}"
    english = f"{subject} {verb if plural else verb + 's'} {thing}"
    return english, subject_de, infinitive if plural else singular, rest


def sentence(rng: random.Random) -> tuple[str, str]:
    english, subject, finite, rest = clause(rng)
    german = f"{subject} {finite} {rest}"
    if rng.random() < 0.3:
        adverb, adverb_de = rng.choice(ADVERBS)
        english, german = f"{adverb} {english}", f"{adverb_de} {finite} {subject} {rest}"
    if rng.random() < 0.25:
        reason, subject, finite, rest = clause(rng)
        english, german = f"{english} because {reason}", f"{german}, weil {subject} {rest} {finite}"
    return f"{english[0].upper()}{english[1:]}.", f"{german[0].upper()}{german[1:]}."


def write_corpus(folder: Path, train: int = 20_000, valid: int = 200, test: int = 500) -> None:
    """No sentence stands in two of the sets."""
    rng = random.Random(0)
    pairs: dict[str, str] = {}
    while len(pairs) < train + valid + test:
        pairs.setdefault(*sentence(rng))
    remaining = rng.sample(list(pairs.items()), len(pairs))
    folder.mkdir(parents=True, exist_ok=True)
    for split, size in (("train", train), ("valid", valid), ("test", test)):
        chosen, remaining = remaining[:size], remaining[size:]
        for language, lines in zip(("en", "de"), zip(*chosen, strict=True), strict=True):
            (folder / f"{split}.{language}").write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    write_corpus(Path(sys.argv[1] if len(sys.argv) > 1 else "corpus"))
