#!/bin/sh
# train_base.sh FOLDER MORE: a model of base's shape to decode with, in .bench/base.
# FOLDER holds Multi30k, which cannot fill 32,000 entries, so the vocabulary also learns from
# the English-German corpus MORE. The recipe is small's, which learns soonest.
set -eu
corpus=$(realpath "$1")
more=$(realpath "$2")
mkdir -p .bench/base
cd .bench/base
nmt preprocess "$corpus/train" "$more" --langs en-de --subword wordpiece --vocab-size 32000 \
    --data wide-data --force
nmt train --data wide-data --model wide-model --max-steps 1 --force
nmt preprocess "$corpus/train" --valid "$corpus/val" --reuse wide-model --force
nmt train --preset small --decoder-layers 6 --width 512 --feed-forward 2048 --heads 8 \
    --batch-tokens 1536 --learning-rate 0.001 --warmup 40 --negatives 1024 --max-steps 320 --force
nmt shortlist
