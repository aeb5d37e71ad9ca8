#!/bin/sh
# run.sh MODEL MEMORY.tmx [NEWS]: adapts an English-French model to a translation memory, and scores
# it before and after. NEWS is the prefix of a general test set. Results go to the current folder.
set -eu
model=$1
python3 "$(dirname "$0")/split.py" "$2" en fr

nmt preprocess train.en train.fr --valid valid --reuse "$model" --force
nmt train --init "$model" --model tuned

for set in test ${3:+"$3"}; do
    for each in "$model" tuned; do
        echo "$each on $set"
        nmt translate --model "$each" <"$set.en" | nmt bleu "$set.fr"
    done
done
