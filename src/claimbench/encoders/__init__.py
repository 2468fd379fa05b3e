"""Word vectors: the tokens of a word, their pooling, and the store that keeps the result."""
