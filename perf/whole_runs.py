"""The rows that time a whole command."""

import csv
import subprocess
from collections.abc import Iterator
from pathlib import Path

from claimbench.core import registry
from claimbench.results.record import load
from perf import commands, shapes
from perf.in_process import BERT, plain_inlp_seconds, plain_sentence_seconds, verbs

FIRST_RELEASE = "71f2bf1"


def table(scratch: Path) -> Iterator[str]:
    options = ["--claim=separable", "--claim=erased", "--dataset=templ-pas", "--dataset=templ-neg", "--no-report"]
    ours = commands.run(scratch, f"--model={BERT}", *options).seconds
    plain = 2 * 3 * 2000 * plain_sentence_seconds() + 18 * plain_inlp_seconds()
    yield f"{ours:.0f} s; plain, extrapolated, {plain:.0f} s ({plain / ours:.1f} times)"


def release(scratch: Path) -> Iterator[str]:
    """Today's run takes the first release's settings, and its claims. SICK is left out, so that nothing is fetched."""
    (old := scratch / "source").mkdir()
    archive = subprocess.run(["git", "archive", FIRST_RELEASE], capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x", "-C", old], input=archive, check=True)
    sets = ["templ-pas", "templ-neg", "captions-pas", "captions-neg", "tags-standin"]
    options = ["-n", "auto", *(f"--dataset={name}" for name in sets)]
    before = commands.run(scratch / "old", *options, source=old)
    was = load(scratch / "old" / "out")
    shared = [f"--claim={claim}" for claim in was.run.claims if claim in registry.load().claims]
    now = commands.run(scratch / "new", *options, *shared, f"--settings-from={scratch / 'old' / 'out'}")
    yield f"{FIRST_RELEASE}: {len(was.cases)} cases in {before.seconds:.0f} s, {before.busy:.2f} cores busy"
    yield f"now: {len(load(scratch / 'new' / 'out').cases)} cases in {now.seconds:.0f} s, {now.busy:.2f} cores busy"
    yield f"{now.seconds / before.seconds:.2f} of the time"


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
