"""Models from and for other toolkits: a file for each Hugging Face family, and CTranslate2."""
