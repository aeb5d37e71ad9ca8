"""How well terms and tags are kept, what that costs, and whether flagged lines are worse."""

import re
import time
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean
from xml.etree import ElementTree

import click
from sacrebleu import corpus_bleu, sentence_chrf

from nmt_cli import Glossary, Translator


def read(prefix, ending):
    return Path(f"{prefix}.{ending}").read_text("utf-8").split("\n")[:-1]


def timed(translator, lines, **options):
    start = time.perf_counter()
    results = translator.translate(lines, **options)
    return results, time.perf_counter() - start


def bleu(texts, references):
    return f"BLEU {corpus_bleu(list(texts), [references], force=True).score:.2f}"


def parsed(line):
    return ElementTree.fromstring(f"<line>{line}</line>")


def bare(line):
    return "".join(parsed(line).itertext())


def nesting(line):
    def name(element):
        return element.tag, *element.attrib.items()

    return Counter(
        (name(child), name(parent)) for parent in parsed(line).iter() for child in parent
    )


@click.group(help=__doc__)
@click.argument("model")
@click.pass_context
def main(context, model):
    context.obj = Translator.load(model, langs="en-de")


@main.command()
@click.argument("prefix")
@click.pass_obj
def terms(translator, prefix):
    """PREFIX.en, .de and .en-de.tsv. PREFIX.terms has each line's terms and their translations."""
    wanted, listed = [line.split("\t")[::2] for line in read(prefix, "terms")], defaultdict(list)
    for source, target in (line.split("\t") for line in read(prefix, "en-de.tsv")):
        listed[source].append(target)
    for glossary in (None, Glossary.load(f"{prefix}.en-de.tsv", "en-de")):
        results, seconds = timed(translator, read(prefix, "en"), glossary=glossary)
        used = mean(
            any(target.lower() in result.text.lower() for target in listed[term])
            for result, own in zip(results, wanted, strict=True)
            for term in own
        )
        score = bleu((result.text for result in results), read(prefix, "de"))
        forced = sum("term" in result.flags for result in results)
        print(
            f"Glossary {bool(glossary)}: {used:.1%} used, {forced} forced, {score}, {seconds:.0f} s"
        )


@main.command()
@click.argument("prefix")
@click.pass_obj
def tags(translator, prefix):
    """PREFIX.en and .de, with XLIFF's inline tags."""
    sources, references = read(prefix, "en"), read(prefix, "de")
    texts = [result.text for result in translator.translate(sources, markup="xml")]
    whole = sum(nesting(a) == nesting(b) for a, b in zip(sources, texts, strict=True))
    print(f"Every tag, nested as before: {whole} of {len(sources)} lines")
    placed = [
        parsed(text).findtext(f".//g[@id='{tag.get('id')}']") == tag.text
        for text, reference in zip(texts, references, strict=True)
        for tag in parsed(reference).iter("g")
        if tag.text and re.search(rf"\b{re.escape(tag.text)}\b", bare(text))
    ]
    print(f"Around exactly the reference's words: {mean(placed):.1%} of {len(placed)}")
    references = list(map(bare, references))
    plain = translator.translate(map(bare, sources))
    print(f"Without the tags, {bleu(map(bare, texts), references)}")
    print(f"The bare text, {bleu((result.text for result in plain), references)}")


@main.command()
@click.argument("prefix")
@click.option("--lines", type=int)
@click.pass_obj
def flags(translator, prefix, lines):
    """PREFIX.en and .de, in plain text."""
    sources, references = read(prefix, "en")[:lines], read(prefix, "de")[:lines]
    for raw in (True, False):
        results, seconds = timed(translator, sources, raw=raw)
        print(f"Raw {raw}: {bleu((r.text for r in results), references)}, {seconds:.0f} s")
    groups = {}
    for result, reference in zip(results, references, strict=True):
        for name in ["any flag", *result.flags] if result.flags else ["no flag"]:
            groups.setdefault(name, []).append(sentence_chrf(result.text, [reference]).score)
    for name, scores in sorted(groups.items()):
        print(f"{name}: {len(scores) / len(results):.1%} of lines, mean chrF {mean(scores):.1f}")


if __name__ == "__main__":
    main()
