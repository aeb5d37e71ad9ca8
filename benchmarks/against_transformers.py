"""Compares an imported T5 with transformers: token ids, fp32 logits and greedy translations.

python benchmarks/against_transformers.py google-t5/t5-small newstest2014.en newstest2014.de
"""

import argparse
import sys
from pathlib import Path

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from nmt_cli import Translator
from nmt_cli.exchange.hub import locate
from nmt_cli.model.layout import Packed
from nmt_cli.model.transformer import Transformer
from nmt_cli.reporting import Reporter
from nmt_cli.store import checkpoint
from nmt_cli.text.languages import Languages
from nmt_cli.text.normalization import normalize

LOGIT_LINES, BATCH, MAX_LENGTH = 20, 32, 200


def packed(ids):
    return Packed.of(torch.tensor(ids), torch.tensor([len(ids)]))


@torch.no_grad()
def largest_difference(ours, theirs, pairs):
    network = Transformer.from_weights(ours.config.architecture, ours.weights).eval()
    differences = []
    for source, target in pairs:
        previous = [ours.subwords.bos, *target[:-1]]
        logits = network(packed(source), packed(previous)) @ network.output_weight.T
        expected = theirs(torch.tensor([source]), decoder_input_ids=torch.tensor([previous])).logits
        differences.append((logits - expected[0]).abs().max())
    return torch.stack(differences).max().item()


def greedy(model, tokenizer, lines):
    found = {}
    by_length = sorted(set(lines), key=len)
    for start in range(0, len(by_length), BATCH):
        batch = by_length[start : start + BATCH]
        inputs = tokenizer(batch, return_tensors="pt", padding=True)
        ids = model.generate(**inputs, num_beams=1, max_new_tokens=MAX_LENGTH)
        texts = tokenizer.batch_decode(
            ids, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        found |= zip(batch, map(normalize, texts), strict=True)
    return [found[line] for line in lines]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="A hub id.")
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--langs", default="en-de", type=Languages.parse)
    parser.add_argument("--lines", default=500, type=int, help="To translate.")
    options = parser.parse_args()
    sources, targets = (
        path.read_text("utf-8").split("\n")[:-1] for path in (options.source, options.target)
    )
    folder = locate(f"hf:{options.model}", Reporter())
    ours, tokenizer = checkpoint.load(folder), AutoTokenizer.from_pretrained(options.model)
    theirs = AutoModelForSeq2SeqLM.from_pretrained(options.model).eval()
    prompt = theirs.config.task_specific_params["translation_{}_to_{}".format(*options.langs)]
    prompted = [prompt["prefix"] + line for line in sources]

    direction = ours.subwords.direction(options.langs, ours.config.languages)
    source_ids = [ours.subwords.encode(line, "source", direction) for line in sources]
    target_ids = [ours.subwords.encode(line, "target", direction) for line in targets]
    expected = tokenizer(prompted + targets).input_ids
    same_ids = sum(a == b for a, b in zip(source_ids + target_ids, expected, strict=True))
    print(f"Token ids: the same on {same_ids:,} of {len(expected):,} lines")

    pairs = list(zip(source_ids, target_ids, strict=True))[:LOGIT_LINES]
    difference = largest_difference(ours, theirs, pairs)
    print(f"fp32 logits: within {difference:.1e} on {len(pairs)} pairs")

    same = count = min(options.lines, len(sources))
    if count:
        translator = Translator.load(folder, precision="fp32", langs=options.langs)
        found = translator.translate(sources[:count], beam=1, max_length=MAX_LENGTH, raw=True)
        wanted = greedy(theirs, tokenizer, prompted[:count])
        same = sum(result.text == text for result, text in zip(found, wanted, strict=True))
        print(f"Greedy translations: the same on {same} of {count} lines")
    sys.exit(same_ids < len(expected) or not difference <= 1e-3 or same < 0.99 * count)


if __name__ == "__main__":
    main()
