"""A model and spans -> vectors; masked-word training."""
