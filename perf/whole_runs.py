"""The rows that time a whole command."""

import csv
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from claimbench.results.record import Record, load
from claimbench.support import suite
from perf import commands, shapes
from perf.in_process import BERT, plain_inlp_seconds, plain_sentence_seconds, verbs
from perf.timing import in_turns

LAST_RELEASE = "2a8f7da"
_EQUAL = 0.005


def table(scratch: Path) -> Iterator[str]:
    options = ["--claim=separable", "--claim=erased", "--dataset=templ-pas", "--dataset=templ-neg", "--no-report"]
    ours = commands.run(scratch, f"--model={BERT}", *options).seconds
    plain = 2 * 3 * 2000 * plain_sentence_seconds() + 18 * plain_inlp_seconds()
    yield f"{ours:.0f} s; plain, extrapolated, {plain:.0f} s ({plain / ours:.1f} times)"


def _last_release(scratch: Path) -> Path:
    (source := scratch / "source").mkdir()
    archive = subprocess.run(["git", "archive", LAST_RELEASE], capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
    return source


def release(scratch: Path) -> Iterator[str]:
    """`make bench` beside that of the last release, each with its own standard profile."""

    def cold_and_warm(folder: Path, source: Path | None = None) -> list[float]:
        cold, *warm = (commands.run(folder, "-n", "auto", "-q", source=source).seconds for _ in range(3))
        return [cold, min(warm)]

    before, now = cold_and_warm(scratch / "old", _last_release(scratch)), cold_and_warm(scratch / "new")
    was, record = (load(scratch / each / "out") for each in ("old", "new"))
    yield f"{LAST_RELEASE} has {len(was.cases)} cases, and today's code {len(record.cases)}"
    for state, earlier, later in zip(("cold", "warm"), before, now, strict=True):
        yield f"{state}: {later:.1f} s; {LAST_RELEASE} {earlier:.1f} s ({earlier / later:.2f} times)"
    yield from _differences(was, record)


def reading(scratch: Path) -> Iterator[str]:
    """The commands that load no model, beside those of the last release, on its published record."""
    record = str((old := _last_release(scratch)) / "report" / "results.json")

    def command(arguments: list[str], source: Path) -> None:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            options: dict[str, Any] = {"cwd": folder, "env": os.environ | {"PYTHONPATH": str(source / "src")}}
            done = subprocess.run([sys.executable, "-m", "claimbench", *arguments], capture_output=True, **options)
        if done.returncode > 1:
            raise SystemExit(done.stderr.decode())

    for arguments in (
        ["list"],
        ["show", "erased"],
        ["compare", record, record],
        ["compare-models", record, f"--model={BERT}", "--model=FacebookAI/roberta-base"],
        ["merge", record, "--report-dir=out"],
        ["report", record, "--report-dir=out"],
    ):
        ways = {"now": partial(command, arguments, suite.ROOT), "then": partial(command, arguments, old)}
        now, then = in_turns(ways)[1].values()
        yield f"{arguments[0]}: {now:.1f} s; {LAST_RELEASE} {then:.1f} s ({then / now:.2f} times)"


def _differences(was: Record, record: Record) -> Iterator[str]:
    earlier, largest = {case.key: case.values for case in was.cases}, defaultdict[str, float](float)
    for case in record.cases:
        for name in case.values.keys() & earlier.get(case.key, {}).keys():
            apart = abs(case.values[name].value - earlier[case.key][name].value)
            largest[case.key.claim] = max(largest[case.key.claim], apart)
    others = ", ".join(f"{claim} ({apart:.3f})" for claim, apart in largest.items() if apart > _EQUAL)
    yield f"values are within {_EQUAL} in {sum(apart <= _EQUAL for apart in largest.values())} claims; not in: {others}"


def _cold_and_again(scratch: Path, profile: str) -> Iterator[str]:
    cold, again = (commands.run(scratch, "-n", "auto", "-q", f"--profile={profile}") for _ in range(2))
    yield f"{len(load(scratch / 'out').cases)} cases, cold: {cold.seconds:.0f} s, {cold.busy:.2f} cores busy"
    yield f"again: {again.seconds:.1f} s"


def standard(scratch: Path) -> Iterator[str]:
    """Set CLAIMBENCH_DATA to a folder that has the corpora, or their download is timed too."""
    return _cold_and_again(scratch, "standard")


def smoke(scratch: Path) -> Iterator[str]:
    return _cold_and_again(scratch, "smoke")


def memory(scratch: Path) -> Iterator[str]:
    """With the untrained model and the head, each of which is another network."""
    model, profile = shapes.build("llama-1b", scratch), scratch / "few.toml"
    size = sum(path.stat().st_size for path in model.glob("*.safetensors")) / 1e9
    profile.write_text("[traces]\npairs = 40\ncontrol_pairs = 12\n[use]\nfitted = 8\nedited = 8\n", encoding="utf-8")
    options = [f"--model={model}", f"--profile={profile}", "--language=en", "--layers=all", "-n0", "--no-report"]
    options += [f"--claim={claim}" for claim in ("separable", "erased", "beyond-untrained", "behaves")]
    usage = commands.run(scratch, *options, "--dataset=templ-pas", "--dataset=so-neither")
    if any(case.verdict == "error" for case in load(scratch / "out").cases):
        raise SystemExit("a run with errors says nothing of its peak")
    yield f"{usage.gigabytes:.2f} GB for {size:.2f} GB of weights, at every layer; the limit is {1.3 * size + 1.5:.2f}"


def scale(scratch: Path) -> Iterator[str]:
    leads = ["today", "then", "later", "now", "sadly", "again", "once", "soon", "still", "yesterday"]
    texts, spans, words = verbs()
    for copies in (1, 10):
        with (scratch / "pairs.csv").open("w", newline="", encoding="utf-8") as file:
            rows = csv.writer(file)
            rows.writerow(["a", "b", "word_a", "word_b", "role", "lemma"])
            for lead in leads[:copies]:
                led = [f"{lead} {text}" for text in texts]
                places = [f"{start + len(lead) + 1}:{end + len(lead) + 1}" for start, end in spans]
                rows.writerows(zip(led[::2], led[1::2], places[::2], places[1::2], ["verb"] * 1000, words, strict=True))
        options = [f"--model={BERT}", f"--pairs={scratch / 'pairs.csv'}", "--layers=all", "-m", "traces", "--no-report"]
        usage = commands.run(scratch / str(copies), *options)
        yield f"{copies * 1000} pairs, every layer: {usage.seconds:.0f} s, {usage.gigabytes:.2f} GB"
