"""A cell's id in pytest, and the way back."""

import re
from collections import Counter
from pathlib import Path

from claimbench.measures import Key
from claimbench.packages import claim_id
from claimbench.runner.plan import Plan


class Ids:
    """Readable and unique within a claim, and free of the characters that xdist's groups trip over."""

    def __init__(self, plan: Plan) -> None:
        short = Counter(Path(name).name for name in plan.models)
        self.of: dict[Key, str] = {}
        taken = Counter[tuple[str, str]]()
        for cell in plan.every_cell:
            model = Path(cell.model).name if short[Path(cell.model).name] == 1 else cell.model
            parts = [model, cell.dataset, cell.role, None if cell.layer is None else f"L{cell.layer}", cell.variant]
            text = re.sub(r"[^A-Za-z0-9.-]+", "_", "-".join(filter(None, parts)))
            taken[cell.claim, text] += 1
            self.of[cell] = text if taken[cell.claim, text] == 1 else f"{text}+{taken[cell.claim, text]}"
        self._cells = {(cell.claim, id_): cell for cell, id_ in self.of.items()}

    def cell(self, nodeid: str) -> Key | None:
        found = re.search(r"::(test_\w+)\[(.*)\]", nodeid)
        return self._cells.get((claim_id(found[1]), found[2])) if found else None
