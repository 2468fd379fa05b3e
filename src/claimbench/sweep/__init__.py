"""One job for each model, on Slurm or on this machine (docs/reference/running.md)."""
