#!/bin/sh
# run.sh FOLDER: one model for all of FOLDER's directions, and a table of its scores.
#
# FOLDER has train.es-bzd.es, train.es-bzd.bzd, dev.es-bzd.es, dev.es-bzd.bzd, and so on.
# Further arguments go to nmt train. Results go to the current folder.
set -eu
corpus=$1
shift

# The first half of each dev set chooses the model. The second half stays unseen.
for file in "$corpus"/dev.*-*.*; do
    head -n $(($(wc -l <"$file") / 2)) "$file" >"valid.${file##*/dev.}"
done
directions=$(for file in valid.*-*.*; do echo "$file" | cut -d . -f 2; done | sort -u)

preprocess() {
    for direction in $directions; do
        set -- "$@" "$corpus/train.$direction" --valid "valid.$direction"
    done
    nmt preprocess --multilingual "$@"
}

[ -d nmt-data ] || preprocess
nmt train --max-minutes 10 "$@"
python3 "$(dirname "$0")/scores.py" "$corpus"
