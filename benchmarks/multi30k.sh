#!/bin/sh
# multi30k.sh FOLDER [bpe|wordpiece]: ten minutes of training with the defaults, then BLEU, speed
# and memory for each beam. FOLDER holds train.*, val.* and test2016.en and .de.
set -eu
measure=$(realpath "$(dirname "$0")/measure.py")
corpus=$(realpath "$1")
kind=${2:-bpe}
mkdir -p ".bench/multi30k-$kind"
cd ".bench/multi30k-$kind"
python3 "$measure" nmt preprocess "$corpus/train" --valid "$corpus/val" --test "$corpus/test2016" \
    --langs en-de --subword "$kind" --force
python3 "$measure" nmt train --max-minutes 10 --force
for beam in 1 4 5 10; do
    echo "Beam $beam"
    python3 "$measure" nmt translate --beam $beam <"$corpus/test2016.en" | nmt bleu "$corpus/test2016.de"
done
