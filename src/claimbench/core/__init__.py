"""Studies, claims, profiles and the runner. Nothing here knows a paper, or pytest."""
