"""`make gpu-check`: a device against the CPU, on random models of real shapes. It needs no network."""

import argparse
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import torch
import transformers

import claimbench
from claimbench.measures import Case, Verdict
from claimbench.models import on_disk
from claimbench.models.devices import devices
from claimbench.models.inference.network import Network
from claimbench.results.record import Record
from claimbench.studies.traces.data import builtin
from perf import shapes

# A random model prefers no continuation, so `behaves` must not stand in the way of the edits.
PROFILE = """
extends = "smoke"
[traces]
datasets = ["templ-pas"]
pairs = 120
control_pairs = 60
splits = 5
[tags]
repeats = 2
starts = 1
most_training = 160
[use]
fitted = 24
edited = 24
[claims.behaves]
checks = [{ name = "accuracy", at_least = 0.0 }]
"""
CLAIMS = {
    "traces": ["separable", "erased", "closer", "erased-nonlinear", "beyond-untrained"],
    "tags": ["tag-forms", "fine-tuned"],
    "use": ["behaves", "used", "harmless"],
}
TOLERANCE = 0.02  # as the gate's. Dropout differs between devices, so a trained value gets its interval's width too
VECTOR_TOLERANCE = {"float32": 1e-3, "auto": 0.1}  # of a vector's length; `auto` may be bfloat16

Outcome = tuple[bool, str]


def run(model: Path, study: str, device: str) -> Record:
    profile, language = model.parent / "profile.toml", "de" if study == "tags" else "en"
    with mock.patch("claimbench.studies.use.study._LEAST_LOG_ODDS", -np.inf):  # a cue hardly moves a random model
        return claimbench.evaluate(model, profile=profile, claims=CLAIMS[study], language=language, device=device)


def measured(record: Record) -> Outcome:
    """Every claim must have a value: a run that finds nothing applicable has checked nothing."""
    if broken := [case for case in record.cases if case.verdict is Verdict.ERROR]:
        return False, f"{broken[0].key.claim}: {broken[0].reason}"
    found = {case.key.claim for case in record.cases if case.values}
    if idle := [case for case in record.cases if case.key.claim not in found]:
        return False, f"{idle[0].key.claim} was not measured: {idle[0].reason}"
    return True, f"{sum(bool(case.values) for case in record.cases)} cases measured in {record.run.dtype}"


def agreement(on_cpu: Record, on_device: Record) -> Outcome:
    def gap(ours: Case, theirs: Case) -> float:
        if ours.values.keys() != theirs.values.keys():
            return np.inf
        is_trained = on_cpu.run.claim(ours.key.claim).trained
        pairs = [(value, theirs.values[name]) for name, value in ours.values.items()]
        return max((abs(a.value - b.value) - is_trained * (a.high - a.low) for a, b in pairs), default=0.0)

    for passed, text in map(measured, (on_cpu, on_device)):
        if not passed:
            return passed, text
    largest, claim = max((gap(a, b), a.key.claim) for a, b in zip(on_cpu.cases, on_device.cases, strict=True))
    return largest <= TOLERANCE, f"{text}; the largest gap is {largest:.4f}, in {claim}"


def study_agrees(model: Path, study: str, device: str) -> Outcome:
    return agreement(run(model, study, "cpu"), run(model, study, device))


def study_runs(model: Path, study: str, device: str) -> Outcome:
    return measured(run(model, study, device))


def embed(model: Path, count: int, device: str, dtype: str = "float32") -> np.ndarray:
    pairs = [pair for pair in builtin.load("templ-pas").items if pair.role == "verb"][:count]
    texts, spans = [pair.a for pair in pairs], [pair.span_a for pair in pairs]
    return claimbench.embed(model, texts, spans, device=device, dtype=dtype, start_token=True)


def apart(one: np.ndarray, other: np.ndarray) -> float:
    return float((np.linalg.norm(one - other, axis=2) / np.linalg.norm(one, axis=2)).max())


def vectors_agree(model: Path, device: str) -> Outcome:
    on_cpu = embed(model, 8, "cpu")
    gaps = {dtype: apart(on_cpu, embed(model, 8, device, dtype)) for dtype in VECTOR_TOLERANCE}
    text = ", ".join(f"{gap:.0e} of their length apart with --dtype={dtype}" for dtype, gap in gaps.items())
    return all(gap <= VECTOR_TOLERANCE[dtype] for dtype, gap in gaps.items()), text


@contextmanager
def short_of_memory(device: str) -> Iterator[None]:
    """A GPU really runs out. Elsewhere the error is only raised, in the words of MPS."""
    if not device.startswith("cuda"):
        padded = Network.padded

        def limited(loaded: Network, sentences: list[list[int]]) -> object:
            if len(sentences) > 16:
                raise RuntimeError("MPS backend out of memory")
            return padded(loaded, sentences)

        with mock.patch.object(Network, "padded", limited):
            yield
        return
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved(device) + 2**26
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.get_device_properties(device).total_memory, device)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0, device)


def batches_halve(model: Path, device: str) -> Outcome:
    with mock.patch.object(Network, "measuring", autospec=True, side_effect=Network.measuring) as passes:
        whole, at_ease = embed(model, 1000, device), passes.call_count
        with short_of_memory(device):
            gap = apart(whole, embed(model, 1000, device))
    pressed = passes.call_count - at_ease
    return pressed > at_ease and gap <= VECTOR_TOLERANCE[
        "float32"
    ], f"{at_ease} passes, then {pressed}; {gap:.0e} apart"


def report(name: str, check: Callable[[], Outcome], device: str) -> bool:
    is_gpu, started = device.startswith("cuda"), time.perf_counter()
    on_disk.unload()
    if is_gpu:
        torch.cuda.reset_peak_memory_stats(device)
    try:
        passed, text = check()
    except Exception as error:  # the other checks still have something to tell
        passed, text = False, repr(error)
    peak = f", {torch.cuda.max_memory_allocated(device) / 1e9:.1f} GB on the GPU" if is_gpu else ""
    print(f"{'ok' if passed else 'FAILED':6} {name} ({time.perf_counter() - started:.0f} s{peak}): {text}", flush=True)
    return passed


def check_all(scratch: Path, device: str, small_shape: str, large_shape: str) -> bool:
    (scratch / "profile.toml").write_text(PROFILE, encoding="utf-8")
    small, large = shapes.build(small_shape, scratch), shapes.build(large_shape, scratch, device)
    checks = {f"{small_shape}, {each}, against the CPU": partial(study_agrees, small, each, device) for each in CLAIMS}
    checks[f"{small_shape}, out of memory"] = partial(batches_halve, small, device)
    checks[f"{large_shape}, vectors against the CPU"] = partial(vectors_agree, large, device)
    checks |= {f"{large_shape}, {each}": partial(study_runs, large, each, device) for each in CLAIMS}
    passed = [report(name, check, device) for name, check in checks.items()]
    return all(passed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cuda, cuda:N or mps; cpu only tries out this check")
    parser.add_argument("--tiny", action="store_true", help="with models of a few kilobytes")
    args = parser.parse_args()
    try:
        device = devices(args.device)[0]
    except claimbench.InputError as error:
        parser.error(str(error))
    if not args.tiny and shutil.disk_usage(tempfile.gettempdir()).free < 20e9:
        parser.error(f"it needs 20 GB in {tempfile.gettempdir()}: set TMPDIR to another folder")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    print(f"torch {torch.__version__} on {torch.cuda.get_device_name(device) if device.startswith('cuda') else device}")
    with tempfile.TemporaryDirectory(prefix="claimbench-gpu-") as scratch:
        os.environ["CLAIMBENCH_CACHE"] = str(Path(scratch, "cache"))
        sizes = ("bert-tiny", "llama-tiny") if args.tiny else ("bert-base", "llama-7b")
        return 0 if check_all(Path(scratch), device, *sizes) else 1


if __name__ == "__main__":
    sys.exit(main())
