#!/bin/sh
# run.sh MEMORY.tmx [NEWS]: adapts t5-small to an English-French translation memory, and scores it
# before and after. NEWS is the prefix of a general test set. Results go to the current folder.
set -eu
model=hf:google-t5/t5-small
python3 "$(dirname "$0")/split.py" "$1" en fr
if [ $# -gt 1 ]; then
    for language in en fr; do head -n 1000 "$2.$language" >"general.$language"; done
fi

nmt preprocess train.en train.fr --valid valid --reuse $model --force
nmt train --init $model --model tuned --max-minutes 10

for set in test ${2:+general}; do
    nmt translate "$set.en" --model $model --langs en-fr >"$set.before"
    nmt translate "$set.en" --model tuned >"$set.after"
    nmt bleu "$set.fr" --hyp "$set.before" --hyp "$set.after"
done
