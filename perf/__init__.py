"""`make perf`: each figure of docs/performance.md, beside its baseline, in one run."""
