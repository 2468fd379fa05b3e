"""The run: its settings and plan, the judge of each case, and the recorder. Nothing here knows pytest."""
