#!/bin/sh
# multi30k.sh FOLDER [bpe|wordpiece] [MINUTES]: training with the defaults, for ten minutes, then
# BLEU, speed and memory for each beam. FOLDER holds train.*, val.* and test2016.en and .de.
set -eu
here=$(realpath "$(dirname "$0")")
corpus=$(realpath "$1")
kind=${2:-bpe}
minutes=${3:-10}
measure() { python3 "$here/measure.py" "$@"; }
mkdir -p ".bench/multi30k-$kind-$minutes"
cd ".bench/multi30k-$kind-$minutes"
measure nmt preprocess "$corpus/train" --valid "$corpus/val" --test "$corpus/test2016" \
    --langs en-de --subword "$kind" --force
measure nmt train --max-minutes "$minutes" --force
for beam in 1 4 5 10; do
    echo "Beam $beam"
    measure nmt translate --beam $beam <"$corpus/test2016.en" >"beam-$beam.de"
    nmt bleu "$corpus/test2016.de" <"beam-$beam.de"
    python3 "$here/tokenized_bleu.py" "$corpus/test2016.de" de <"beam-$beam.de"
done
