#!/bin/sh
# multi30k.sh FOLDER [bpe|wordpiece]: ten minutes of training with the defaults, then BLEU, speed
# and memory for each beam. FOLDER holds train.*, val.* and test2016.en and .de.
set -eu
measure="$(dirname "$0")/measure.py"
kind=${2:-bpe}
python3 "$measure" nmt preprocess "$1/train" --valid "$1/val" --test "$1/test2016" --langs en-de \
    --subword "$kind" --data "$kind-data" --force
python3 "$measure" nmt train --max-minutes 10 --data "$kind-data" --model "$kind-model" --force
for beam in 1 4 5 10; do
    echo "Beam $beam"
    python3 "$measure" nmt translate --beam $beam --model "$kind-model" <"$1/test2016.en" |
        nmt bleu "$1/test2016.de"
done
