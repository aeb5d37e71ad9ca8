"""BLEU and chrF, through sacrebleu."""
