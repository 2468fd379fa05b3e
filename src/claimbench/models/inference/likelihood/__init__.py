"""The log-likelihood of texts, for causal and masked models (docs/reference/method.md)."""
