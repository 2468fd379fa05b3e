"""From a model's name to its files, and to what its config, model card and vocabulary say."""
