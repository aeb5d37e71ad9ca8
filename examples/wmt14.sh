# The steps that both WMT14 recipes share. Their run.sh sets `pair` and `archives`, then reads this.
# Every step passes over what is done already, so the same command goes on after an interruption.
mkdir -p corpus
for archive in $archives; do
    name=corpus/$(basename "$archive")
    [ -f "$name.unpacked" ] && continue
    curl --fail --location --continue-at - --output "$name" "${WMT_URL:-https://statmt.org}/$archive"
    tar -xf "$name" -C corpus
    touch "$name.unpacked"
    rm "$name"
done

test_set() { # sacrebleu's name for it, the side, and our name for the file
    [ -f "corpus/$3" ] && return
    sacrebleu --test-set "$1" --language-pair "$pair" --echo "$2" >corpus/partial
    mv corpus/partial "corpus/$3"
}
test_set wmt13 src newstest2013.en
test_set wmt13 ref "newstest2013.${pair#en-}"
test_set wmt14/full src newstest2014.en
test_set wmt14/full ref "newstest2014.${pair#en-}"

[ -d nmt-data ] || nmt preprocess
nmt train "$@"
[ -d nmt-model/average ] && model=nmt-model/average || model=nmt-model # A short trial has none.
nmt translate --model $model
nmt bleu
nmt bleu --paper
