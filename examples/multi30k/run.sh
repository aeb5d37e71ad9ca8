#!/bin/sh
# Multi30k English-German in ten minutes. Results go to the current folder.
#
#   run.sh            downloads the corpus into ./corpus
#   run.sh FOLDER     takes train.*, val.* and test2016.* from FOLDER, plain or compressed
#
# Further arguments go to nmt train.
# The corpus is by Elliott, Frank, Sima'an and Specia (2016), for non-commercial research and
# education.
set -eu
corpus=${1:-corpus}
url=${MULTI30K_URL:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}

fetch() {
    [ -f "$corpus/$2" ] && return
    curl --fail --location --output "$corpus/$2.partial" "$url/$1"
    mv "$corpus/$2.partial" "$corpus/$2"
}

if [ $# -gt 0 ]; then
    shift
else
    mkdir -p "$corpus"
    for language in en de; do
        fetch "train.$language.gz" "train.$language.gz"
        fetch "val.$language.gz" "val.$language.gz"
        fetch "test_2016_flickr.$language.gz" "test2016.$language.gz"
    done
fi

[ -d nmt-data ] ||
    nmt preprocess "$corpus/train" --valid "$corpus/val" --test "$corpus/test2016" --langs en-de
nmt train --max-minutes 10 "$@"
nmt bleu </dev/null # With no input, it translates the stored test set.
