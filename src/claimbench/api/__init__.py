"""Checking claims from Python: `evaluate`, and the callback for a Trainer."""
