"""Train a translation model, or the same encoder as a masked model, from aligned text files."""
