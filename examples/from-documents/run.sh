#!/bin/sh
# run.sh SOURCES TRANSLATIONS en-de [OPTIONS]: goes from two folders of documents to a model.
# The options are those of `nmt train`. Results go to the current folder.
set -eu
sources=$1 translations=$2 langs=$3
shift 3
[ $# -gt 0 ] || set -- --max-minutes 10

nmt align "$sources" "$translations" --langs "$langs" -o aligned.tsv
nmt clean aligned.tsv --langs "$langs" -o clean.tsv

# Every twentieth distinct pair is kept back, as a test set.
awk '!seen[$0]++ { print >(++n % 20 ? "train.tsv" : "test.tsv") }' clean.tsv
nmt preprocess train.tsv --test test.tsv --langs "$langs" --force
nmt train "$@"
nmt bleu --report report.html </dev/null
