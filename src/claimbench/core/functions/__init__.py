"""Claims that are one decorated function (docs/own-claims.md)."""
