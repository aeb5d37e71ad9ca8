#!/bin/sh
# preprocess.sh SOURCE TARGET: time and memory on two plain text files and on eleven numbered
# copies of them, with both subword kinds. It writes to the current folder.
set -eu
measure="$(dirname "$0")/measure.py"
for copy in $(seq 11); do sed "s/^/$copy /" "$1"; done >eleven.src
for copy in $(seq 11); do sed "s/^/$copy /" "$2"; done >eleven.tgt
for kind in bpe wordpiece; do
    python3 "$measure" nmt preprocess "$1" "$2" --subword $kind --data "one-$kind" --force
    python3 "$measure" nmt preprocess eleven --subword $kind --data "eleven-$kind" --force
done
du -sh one-* eleven-*
