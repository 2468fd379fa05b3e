"""One job for each model, through submitit (docs/sweep.md)."""
