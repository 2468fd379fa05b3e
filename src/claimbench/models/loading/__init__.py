"""From a model's files, or from an object of the user's, to a network that is ready to run."""
