"""From a text to the tokens that a network reads."""
