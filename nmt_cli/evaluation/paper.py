"""Counts BLEU as Vaswani et al. 2017 did: on Moses tokens, with compounds split."""

import re

from sacrebleu.metrics.bleu import BLEU
from sacremoses import MosesPunctNormalizer, MosesTokenizer

from nmt_cli.text.languages import base_code


class PaperBLEU(BLEU):
    def __init__(self, language: str, lowercase: bool = False) -> None:
        super().__init__(lowercase, force=True, tokenize="none", smooth_method="none")
        code = base_code(language)
        self._normalizer, self._moses = MosesPunctNormalizer(), MosesTokenizer(code)
        self.tokenizer, self.tokenizer_signature = self._tokenize, f"moses-{code}-split"

    def _tokenize(self, line: str) -> str:
        # Moses leaves the low quote, but the paper's reference has none.
        line = self._normalizer.replace_unicode_punct(line).replace("„", '"')
        tokens: str = self._moses.tokenize(line, return_str=True)
        # A compound's hyphen is not a dash. As in the paper's script, matches are of bytes and do
        # not overlap: a-b-c is split once, and vis-à-vis twice.
        return re.sub(rb"(\S)-(\S)", rb"\1 @-@ \2", tokens.encode()).decode()
