"""Everything that touches a network. A study reaches it through `model.Model`."""
