"""Two papers' findings about contextual word vectors, as a pytest suite."""
