"""Measure how often the gate raises a false alarm, and how often it catches damage (docs/reference/gate-rules.md).

python tools/gate_rates.py FOLDER [--seeds=FIRST..LAST] [--draws=N]

Every run is kept in the folder, so the same command resumes.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from claimbench.results.compare import compare
from claimbench.results.record import Record, load

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DAMAGE = (0.03, 0.1, 0.3)  # noise on every weight, as a share of its tensor's standard deviation


def smoke(folder: Path, model: str, *options: str) -> Record:
    if not _is_done(folder):
        command = [
            sys.executable,
            "-m",
            "claimbench",
            "run",
            "-n0",
            "--profile=smoke",
            "--no-report",
            "--fail-on=errors",
        ]
        subprocess.run(
            [*command, f"--model={model}", f"--report-dir={folder}", *options], capture_output=True, check=True
        )
    return load(folder)


def _is_done(folder: Path) -> bool:
    return (folder / "results.json").exists() and load(folder).run.complete


def damaged(folder: Path, model: str, size: float, draw: int, *options: str) -> Record:
    copy, out = folder / "damaged", folder / f"noise-{size}-{draw}"
    if not _is_done(out):
        shutil.rmtree(copy, ignore_errors=True)
        tool = Path(__file__).with_name("damage_model.py")
        subprocess.run([sys.executable, tool, model, copy, f"--relative-noise={size}", f"--seed={draw}"], check=True)
    return smoke(out, str(copy), *options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder for this tool alone")
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--seeds", default="100..129", help="for the unchanged model; the baseline has seed 0")
    parser.add_argument("--draws", type=int, default=5, help="damaged copies of each size")
    args, options = parser.parse_known_args()

    baseline = smoke(args.folder / "baseline", args.model, *options)
    first, last = map(int, args.seeds.split(".."))
    runs = [smoke(args.folder / f"seed-{n}", args.model, f"--seed={n}", *options) for n in range(first, last + 1)]
    comparisons = [compare(baseline, run) for run in runs]
    alarms = sum(bool(each.regressions) for each in comparisons)
    print(f"Unchanged, other seeds: {alarms} of {len(runs)} runs raise an alarm ({comparisons[0].compared} cases each)")
    for size in DAMAGE if args.draws else ():
        runs = [damaged(args.folder, args.model, size, draw, *options) for draw in range(args.draws)]
        counts = [len(compare(baseline, run).regressions) for run in runs]
        print(f"Noise of {size:.0%}: caught in {sum(map(bool, counts))} of {len(counts)} runs; regressions: {counts}")


if __name__ == "__main__":
    main()
