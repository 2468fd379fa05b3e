"""Fine-tuning, always on a copy of the model."""
