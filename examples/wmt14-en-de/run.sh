#!/bin/sh
# The paper's big English-German model, from download to BLEU. Arguments go to nmt train.
set -eu
cd "$(dirname "$0")"
pair=en-de
archives="
    wmt13/training-parallel-europarl-v7.tgz
    wmt13/training-parallel-commoncrawl.tgz
    wmt14/training-parallel-nc-v9.tgz
"
. ../wmt14.sh
