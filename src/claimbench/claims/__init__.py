"""One study per paper: a cell -> values and a verdict."""
