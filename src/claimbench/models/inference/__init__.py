"""Forward passes: hidden states, word probabilities, and edits of a layer."""
