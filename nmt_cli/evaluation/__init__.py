"""Computes BLEU and chrF through sacrebleu."""
