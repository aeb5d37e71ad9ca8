"""Measures what a translation memory gains, what it costs, and whether it leaves stale facts.

    python benchmarks/memory.py quality MEMORY.tsv TEST.tsv -m MODEL --langs en-de
    python benchmarks/memory.py replay|drafts MEMORY.tsv TEST.tsv ...
    python benchmarks/memory.py edits MEMORY.tsv ...        (English to German only)

Each file has a source and its translation on each line, with a tab between them.
"""

import argparse
import random
import re
import time
from collections import Counter
from functools import partial
from pathlib import Path
from timeit import timeit

import sacrebleu
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein, Prefix

from nmt_cli import Memory, Translator

PER_KIND = 40
NEGATION = r"(?i)\b(nicht|kein\w*)\b"
OPPOSITES = [  # An English word, its opposite, and the German of each.
    ("enable", "disable", r"(?i)\baktivier|einschalt", r"(?i)deaktivier|ausschalt|abschalt"),
    ("disable", "enable", r"(?i)deaktivier", r"(?i)\baktivier|einschalt|ermöglich"),
    ("open", "close", r"(?i)öffne", r"(?i)schlie(ß|ss)|geschlossen"),
    ("left", "right", r"(?i)\blink[se]", r"(?i)\brecht"),
    ("right", "left", r"(?i)\brecht[se]", r"(?i)\blink"),
    ("top", "bottom", r"(?i)\bobe[nr]", r"(?i)\bunte[nr]"),
    ("before", "after", r"(?i)\b(be)?vor\b", r"(?i)nach"),
    ("first", "last", r"(?i)\berste", r"(?i)letzt"),
    ("more", "less", r"(?i)\bmehr\b", r"(?i)weniger"),
    ("switch on", "switch off", r"(?i)\bein\W*$|einschalt", r"(?i)\baus\b|a(us|b)(zu)?schalt"),
    ("to on", "to off", r"\b(An|Ein|AN|EIN)\b", r"(?i)\baus\b|ausschalt|deaktiv"),
]


def read_pairs(path):
    rows = (line.split("\t") for line in path.read_text("utf-8").splitlines())
    return [(row[0], row[1]) for row in rows]


def bleu(texts, pairs):
    return sacrebleu.corpus_bleu(texts, [[target for _, target in pairs]]).score


def timed(translator, sources, memory):
    start = time.perf_counter()
    results = translator.translate(sources, memory=memory)
    return results, time.perf_counter() - start


def quality(translator, memory, approved, test):
    sources = [source for source, _ in test]
    translator.translate(sources[:20], memory=memory)
    plain, plain_seconds = timed(translator, sources, None)
    adapted, seconds = timed(translator, sources, memory)
    print(f"No memory: {bleu([each.text for each in plain], test):.2f} BLEU")
    if approved:
        known, pasted = dict(approved), []
        keys, scorer = list(known), Levenshtein.normalized_similarity
        for source, result in zip(sources, plain, strict=True):
            match = process.extractOne(source, keys, scorer=scorer, score_cutoff=0.75)
            pasted.append(known[match[0]] if match else result.text)
        print(f"Pasting any match of 75% or more: {bleu(pasted, test):.2f} BLEU")
    print(f"Memory: {bleu([each.text for each in adapted], test):.2f} BLEU")
    print(f"Speed: {plain_seconds / seconds:.2f} of that with no memory")
    print(f"Origins: {dict(Counter(each.origin for each in adapted))}")
    print(f"Flagged as stale: {sum('stale' in each.flags for each in adapted)}")


def replay(translator, memory, test):
    """Add each reference after its line."""
    texts = []
    for source, target in test:
        texts.append(translator.translate([source], memory=memory)[0].text)
        memory.add(source, target)
    print(f"Growing memory: {bleu(texts, test):.2f} BLEU")


def edits_of(source, target):
    """Yield a kind, an edited source, and patterns that its translation must and must not have."""
    for number in re.findall(r"(?<![\w.,])\d+(?![.,]?\w)", source)[:1]:
        if source.count(number) == target.count(number) == 1:
            new = str(int(number) + 30)
            yield "number", source.replace(number, new), rf"\b{new}\b", rf"\b{number}\b"
    for name in re.findall(r"(?<=[a-z] )[A-Z][A-Za-z]{3,}\b", source)[:1]:
        if source.count(name) == target.count(name) == 1:
            yield "name", source.replace(name, "Marlow"), "Marlow", name
    for placeholder in re.findall(r"#[A-Z_]+#|%[sd]|\{\w+\}", source)[:1]:
        if source.count(placeholder) == target.count(placeholder) == 1:
            yield "placeholder", source.replace(placeholder, "{item}"), "{item}", placeholder
    negated = re.sub(r"(?<=\w )(is|are|will|should)(?= \w)", r"\1 not", source, count=1)
    is_positive = not re.search(r"(?i)\b(not?|never|cannot)\b|n['’]t", source)
    if negated != source and is_positive and not re.search(NEGATION, target):
        yield "negation added", negated, NEGATION, None
    is_negated_once = len(re.findall(r"(?i)\b(not?|cannot)\b|n['’]t", source)) == 1
    affirmed = re.sub(r"\b(is|are|will|should) not\b", r"\1", source)
    if affirmed != source and is_negated_once and len(re.findall(NEGATION, target)) == 1:
        yield "negation removed", affirmed, "", NEGATION
    for word, opposite, old, new in OPPOSITES:
        edited, count = re.subn(rf"\b{word}\b", opposite, source)
        if count == 1 and len(re.findall(old, target)) == 1 and not re.search(new, target):
            yield "opposite", edited, new, old


def edits(translator, memory, approved):
    """The model alone is the yardstick: no memory can make it follow an edit that it misses."""
    cases, counts = [], Counter()
    for pair in random.Random(0).sample(approved, len(approved)):
        if re.search(r"[.!?] ", pair[0]):  # Many models drop a line's second sentence.
            continue
        for case in edits_of(*pair):
            counts[case[0]] += 1
            cases += [case] if counts[case[0]] <= PER_KIND else []
    sources = [source for _, source, _, _ in cases]
    for name, own in ("No memory", None), ("Memory", memory):
        results, follows, unflagged = translator.translate(sources, memory=own), Counter(), 0
        for (kind, _, wanted, stale), result in zip(cases, results, strict=True):
            if re.search(wanted, result.text) and not (stale and re.search(stale, result.text)):
                follows[kind] += 1
            elif own and not result.flags:
                unflagged += 1
                print(f"  {kind}: {result.source}\n    {result.text}")
        kinds = ", ".join(f"{k} {follows[k]}/{min(n, PER_KIND)}" for k, n in counts.items())
        print(f"{name}: {follows.total()} of {len(cases)} follow the new source ({kinds})")
    print(f"With the memory, {unflagged} of the others have no flag")


def drafts(translator, memory, test):
    """Estimate what greedy search would gain by first forcing a close match, as a draft."""
    matches = {source: memory.close(source, 1, 0.75) for source, _ in test}
    pairs = [(source, found[0].target) for source, found in matches.items() if found]
    sources, targets = zip(*pairs, strict=True)
    texts = [result.text for result in translator.translate(sources, 1, memory=memory)]
    written, drafted = (translator.score(sources, each) for each in (texts, targets))
    kept = sum(Prefix.similarity(a.tokens, b.tokens) for a, b in zip(written, drafted, strict=True))
    share = kept / sum(each.length for each in written)
    print(f"{len(pairs)} of {len(test)} lines have a draft. {share:.0%} of their tokens follow it.")
    for name, calls in ("In one call", [pairs]), ("One at a time", [[pair] for pair in pairs]):
        seconds = Counter()
        for call in calls:
            own, drafts = zip(*call, strict=True)
            for part, work in {
                "search": partial(translator.translate, own, 1, memory=memory),
                "force": partial(translator.score, own, drafts),
                "encode": partial(translator.score, own, [""] * len(own)),
            }.items():
                seconds[part] += timeit(work, number=1)
        search, force, encode = seconds.values()
        gain = search / (force + (1 - share) * (search - encode))
        print(f"{name}: those lines would be {gain:.2f} times as fast")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=["quality", "replay", "drafts", "edits"])
    parser.add_argument("memory", type=Path)
    parser.add_argument("test", type=Path, nargs="?")
    parser.add_argument("-m", "--model", default="hf:google-t5/t5-small")
    parser.add_argument("--langs", default="en-de")
    parser.add_argument("--threads", type=int)
    given = parser.parse_args()
    translator = Translator.load(given.model, langs=given.langs, threads=given.threads)
    memory = Memory.load(given.memory, given.langs)
    approved = read_pairs(given.memory) if given.memory.suffix == ".tsv" else []
    if given.measure == "edits":
        edits(translator, memory, approved)
    elif given.measure == "drafts":
        drafts(translator, memory, read_pairs(given.test))
    elif given.measure == "replay":
        replay(translator, memory, read_pairs(given.test))
    else:
        quality(translator, memory, approved, read_pairs(given.test))


if __name__ == "__main__":
    main()
