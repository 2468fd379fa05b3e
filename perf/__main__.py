"""python -m perf [ROW ...]. Run it on an idle machine; all rows take about half an hour on 2 cores."""

import argparse
import csv
import functools
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
import transformers

import claimbench
from claimbench.corpora.spans import Span
from claimbench.encoders import training
from claimbench.encoders.loading import Loaded, load_encoder, load_masked_lm
from claimbench.encoders.masking import mask
from claimbench.encoders.onednn import accelerate
from claimbench.encoders.source import describe
from claimbench.results.record import load
from claimbench.studies.tags import masked_lm
from claimbench.studies.tags.data import tags_file
from claimbench.studies.tags.tuning import answer, gap
from claimbench.studies.traces.data import builtin
from perf import baselines, commands
from perf.timing import seconds

BERT, GERMAN = "google-bert/bert-base-uncased", "google-bert/bert-base-german-cased"
SAMPLE = 100  # sentences on which one-at-a-time embedding is timed
PLAIN_SPLITS = 4  # of 20, on which the plain INLP is timed
Row = Callable[[Path], Iterator[str]]


@functools.cache
def verbs() -> tuple[list[str], list[Span], list[str]]:
    pairs = [pair for pair in builtin.load("templ-pas").items if pair.role == "verb"]
    texts = [text for pair in pairs for text in (pair.a, pair.b)]
    return texts, [span for pair in pairs for span in (pair.span_a, pair.span_b)], [pair.lemma for pair in pairs]


@functools.cache
def cell() -> np.ndarray:
    return claimbench.embed(BERT, *verbs()[:2], device="cpu")[:, 6].reshape(1000, 2, -1).copy()


@functools.cache
def plain_inlp_seconds() -> float:
    trains = claimbench.erase(cell(), verbs()[2], splits=PLAIN_SPLITS).train
    return seconds(lambda: baselines.inlp_loop(cell(), trains, rebuild_projector=True), 2) * 20 / PLAIN_SPLITS


@functools.cache
def plain_model() -> Loaded:
    folder = describe(BERT).folder()
    return Loaded(
        BERT, transformers.AutoTokenizer.from_pretrained(folder), transformers.AutoModel.from_pretrained(folder)
    )


@functools.cache
def plain_sentence_seconds() -> float:
    texts, spans, _ = verbs()
    loaded = plain_model()
    return seconds(lambda: baselines.one_at_a_time(loaded, texts[:SAMPLE], spans[:SAMPLE]), 2) / SAMPLE


def inlp(_: Path) -> Iterator[str]:
    erase = functools.partial(claimbench.erase, cell(), verbs()[2], scale=None)
    found, ours = erase(), seconds(erase, 10)
    loop = functools.partial(baselines.inlp_loop, cell(), found.train, rebuild_projector=False)
    apart, lean = np.abs(loop() - found.accuracy), seconds(loop, 2)
    yield f"{ours:.3f} s; lean loop {lean:.2f} s ({lean / ours:.0f} times)"
    yield f"plain {plain_inlp_seconds():.1f} s ({plain_inlp_seconds() / ours:.0f} times)"
    yield f"accuracies differ by {apart.mean():.4f} on average and {apart.max():.4f} at most in one split"


def embedding(_: Path) -> Iterator[str]:
    texts, spans, _words = verbs()
    embed = functools.partial(claimbench.embed, BERT, texts, spans, device="cpu")
    found, ours = embed(), seconds(embed, 2)
    loaded = load_encoder(BERT, describe(BERT).folder())
    tokens = sum(map(len, loaded.tokenizer(texts)["input_ids"]))
    rate = 2 * tokens * sum(weight.numel() for weight in loaded.network.encoder.parameters() if weight.ndim == 2) / ours
    square = torch.randn(2048, 2048)
    layer = torch.nn.Linear(2048, 2048, bias=False).requires_grad_(False)
    accelerate(layer)
    mkl, onednn = (2 * 2048**3 / seconds(product, 20) for product in (lambda: square @ square, lambda: layer(square)))
    apart = np.abs(baselines.one_at_a_time(plain_model(), texts[:SAMPLE], spans[:SAMPLE]) - found[:SAMPLE]).max()
    plain = plain_sentence_seconds() * len(texts)
    yield f"{ours:.1f} s for {len(texts)} sentences; one at a time {plain:.0f} s ({plain / ours:.1f} times)"
    for name, peak in (("torch.mm", mkl), ("oneDNN", onednn)):
        yield f"{rate / 1e9:.0f} GFLOP/s is {rate / peak:.0%} of the {peak / 1e9:.0f} of {name}"
    yield f"values differ by at most {apart:.1e}"


def table(scratch: Path) -> Iterator[str]:
    options = ["--claim=separable", "--claim=erased", "--dataset=templ-pas", "--dataset=templ-neg", "--no-report"]
    ours = commands.run(scratch, f"--model={BERT}", *options).seconds
    plain = 2 * 3 * 2000 * plain_sentence_seconds() + 18 * plain_inlp_seconds()
    yield f"{ours:.0f} s; plain, extrapolated, {plain:.0f} s ({plain / ours:.1f} times)"


def tuning(_: Path) -> Iterator[str]:
    items, schedule = tags_file.standin().items[::4][:384], training.Schedule(1, 16, 5e-5, 0)
    times: dict[str, list[float]] = {"ours": [], "stock": []}
    for name in [*times] * 2:
        loaded = load_masked_lm(GERMAN, describe(GERMAN).folder())
        masked_lm.add_no_tags(loaded, ["ja", "ne", "nicht"])
        ids = masked_lm.answer_ids(loaded)
        examples = training.Examples(mask(loaded, list(map(gap, items))), [ids[answer(i)] for i in items])
        if name == "stock":
            times[name].append(seconds(baselines.stock_trainer(loaded, examples, schedule).train))
        else:
            times[name].append(
                seconds(functools.partial(training.train, loaded, examples, training.Examples([], []), schedule))
            )
    ours, stock = (len(items) / min(each) for each in times.values())
    yield f"{ours:.1f} sentences a second; stock Trainer {stock:.1f} ({ours / stock:.2f} times)"


def standard(scratch: Path) -> Iterator[str]:
    """Set CLAIMBENCH_DATA to include SICK without a download."""
    for marker in ("traces", "tags", "controls"):  # the controls reuse what the two studies computed
        cold = commands.run(scratch, "-n", "auto", "-m", marker)
        yield f"-m {marker}: {cold.seconds:.0f} s, {cold.gigabytes:.1f} GB in the largest process"
    again, cases = commands.run(scratch, "-n", "auto").seconds, len(load(scratch / "out").cases)
    yield f"all {cases} cases again: {again:.1f} s; collection {commands.run(scratch, '--collect-only').seconds:.1f} s"


def smoke(scratch: Path) -> Iterator[str]:
    yield f"cold: {commands.run(scratch, '-n', 'auto', '--profile=smoke').seconds:.0f} s"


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


def main() -> None:
    rows: dict[str, Row] = {row.__name__: row for row in (inlp, embedding, table, tuning, standard, smoke, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(rows))
    parser.add_argument("--keep", action="store_true", help="leave the caches and results in the temporary folder")
    args = parser.parse_args()
    names = args.rows or list(rows)
    if unknown := set(names) - set(rows):
        parser.error(f"no row is called {min(unknown)}")
    transformers.logging.set_verbosity_error()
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
