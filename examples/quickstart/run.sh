#!/bin/sh
# From a synthetic corpus to BLEU, offline. The options are in nmt.toml.
set -eu
cd "$(dirname "$0")"
set -x
python3 generate.py corpus
nmt preprocess --force
nmt train --force
nmt translate
head -n 3 corpus/test.en test.hyp
nmt bleu
