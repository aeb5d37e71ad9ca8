"""Models from and for other toolkits: Hugging Face Marian and CTranslate2."""
