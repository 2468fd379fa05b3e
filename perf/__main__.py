"""python -m perf [ROW ...]. Run it on an idle machine; all rows take over an hour on 2 cores."""

import argparse
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
import transformers

from perf.in_process import embedding, inlp, leace, probe, tuning, vectors
from perf.patching import patching
from perf.plain_loop import bfloat16, methods, scores, states
from perf.scoring import causal, masked, tenfold
from perf.whole_runs import memory, reading, release, scale, smoke, standard, table

Row = Callable[[Path], Iterator[str]]
ROWS: list[Row] = [
    scores,
    bfloat16,
    states,
    methods,
    patching,
    causal,
    masked,
    tenfold,
    vectors,
    embedding,
    inlp,
    leace,
    probe,
    tuning,
    table,
    release,
    reading,
    standard,
    smoke,
    memory,
    scale,
]


def main() -> None:
    rows = {row.__name__: row for row in ROWS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(rows))
    parser.add_argument("--keep", action="store_true", help="leave the caches and results in the temporary folder")
    args = parser.parse_args()
    names = args.rows or list(rows)
    if unknown := set(names) - set(rows):
        parser.error(f"no row is called {min(unknown)}")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads")
    for name in names:
        scratch = Path(tempfile.mkdtemp(prefix=f"claimbench-{name}-"))
        try:
            for line in rows[name](scratch):
                print(f"{name}: {line}", flush=True)
        finally:
            if not args.keep:
                shutil.rmtree(scratch)


main()
