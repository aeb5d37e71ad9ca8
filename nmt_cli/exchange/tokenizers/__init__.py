"""The tokenizer files of transformers, to and from our subwords."""
