"""Measure what the gate catches, beside the perplexity on other text than its own (docs/reference/gate-rules.md).

python tools/gate_power.py FOLDER --data-dir=DIR [--model=NAME]

DIR holds ud/en_pud-ud-test.conllu for the perplexity, and ud/en_ewt-ud-dev.conllu for the fine-tuning. Each run is
kept in FOLDER, so the same command resumes. It prints a table, of which the docs have a part, and then the gate's
words for each change. Quantizing and pruning change the blocks' matrices. Noise is Gaussian, as a share of each
tensor's spread.
"""

import argparse
import json
import math
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers

import claimbench
from claimbench.files import write_text
from claimbench.reporting import comparison, tables
from claimbench.results.compare import Comparison, compare
from claimbench.results.record import Record

MODELS = {
    "distilbert/distilgpt2": transformers.AutoModelForCausalLM,
    "distilbert/distilbert-base-uncased": transformers.AutoModelForMaskedLM,
    "sentence-transformers/all-MiniLM-L6-v2": transformers.AutoModel,
}
SENTENCES, BATCH, PASSES = 256, 16, 6
DRAWS = 5  # of the noise, for a model without a perplexity

Change = Callable[[Any], None]


def block_matrices(network: Any, pattern: str = r"\.\d+\.") -> Iterator[torch.Tensor]:
    return (each.data for name, each in network.named_parameters() if each.ndim == 2 and re.search(pattern, name))


def quantize(bits: int, network: Any) -> None:
    """Round to whole numbers, with one scale for each 64 weights."""
    for groups in (matrix.view(-1, 64) for matrix in block_matrices(network)):
        step = groups.abs().amax(1, keepdim=True).clamp_min(1e-12) / (2 ** (bits - 1) - 1)
        groups.copy_((groups / step).round() * step)


def prune(share: float, network: Any) -> None:
    for matrix in block_matrices(network):
        matrix[matrix.abs() <= matrix.abs().quantile(share)] = 0


def add_noise(share: float, seed: int, network: Any) -> None:
    torch.manual_seed(seed)
    for weight in network.parameters():
        weight.data += share * weight.data.std() * torch.randn_like(weight)


def drop_block(network: Any) -> None:
    """Zero the fourth block's matrices. Deleting it would be no test, since a model that has lost layers fails."""
    for matrix in block_matrices(network, r"\.3\."):
        matrix.zero_()


def scale_head(factor: float, network: Any) -> None:
    head, network.config.tie_word_embeddings = network.get_output_embeddings(), False
    for name, weight in list(head.named_parameters()):
        setattr(head, name, torch.nn.Parameter(weight.data * factor))


def loss(network: Any, tokenizer: Any, texts: Sequence[str], offset: int) -> tuple[torch.Tensor, int]:
    """Give the mean loss of a batch and its number of tokens, from transformers alone.

    A masked model predicts every sixth token from `offset` on. One without a head tells each text from the others.
    """
    is_causal = network.can_generate()
    inputs = tokenizer(
        [tokenizer.bos_token + text if is_causal else text for text in texts], padding=True, return_tensors="pt"
    )
    ids, is_text = inputs["input_ids"], inputs["attention_mask"].bool()
    if network.get_output_embeddings() is None:
        one, other = (network(**inputs).last_hidden_state[:, 0] for _ in range(2))
        return torch.nn.functional.cross_entropy(
            20 * torch.cosine_similarity(one[:, None], other, 2), torch.arange(len(ids))
        ), 0
    if is_causal:
        return network(**inputs, labels=ids.where(is_text, -100)).loss, int(is_text[:, 1:].sum())
    hidden = ~torch.isin(ids, torch.tensor(tokenizer.all_special_ids)) & (torch.arange(ids.shape[1]) % PASSES == offset)
    masked = ids.where(~hidden, tokenizer.mask_token_id)
    return network(masked, is_text, labels=ids.where(hidden, -100)).loss, int(hidden.sum())


def fine_tune(tokenizer: Any, texts: Sequence[str], network: Any) -> None:
    torch.manual_seed(0)
    optimizer = torch.optim.AdamW(network.train().parameters(), lr=2e-5)
    for step in range(PASSES):
        loss(network, tokenizer, texts[step::PASSES][:BATCH], step)[0].backward()
        optimizer.step()
        optimizer.zero_grad()
    network.eval()


@torch.no_grad()
def perplexity(network: Any, tokenizer: Any, texts: Sequence[str]) -> float | None:
    if network.get_output_embeddings() is None:
        return None
    ordered = sorted(texts, key=len)
    batches = [ordered[at : at + BATCH] for at in range(0, len(ordered), BATCH)]
    losses = [loss(network, tokenizer, batch, number % PASSES) for number, batch in enumerate(batches)]
    return math.exp(sum(float(mean) * count for mean, count in losses) / sum(count for _, count in losses))


def changes(tokenizer: Any, training: Sequence[str], has_head: bool) -> dict[str, list[Change]]:
    noises, draws = (0.01, 0.03, 0.1, 0.3), range(1 if has_head else DRAWS)
    return {
        **{f"Quantized to int{bits}": [partial(quantize, bits)] for bits in (8, 6, 5, 4)},
        **{f"The smallest {share:.0%} pruned": [partial(prune, share)] for share in (0.1, 0.3)},
        **{f"Noise of {share:.0%}": [partial(add_noise, share, seed) for seed in draws] for share in noises},
        "One block dropped": [drop_block],
        **{f"Logits times {factor:g}": [partial(scale_head, factor)] for factor in (1.2, 3) if has_head},
        "Six steps of fine-tuning": [partial(fine_tune, tokenizer, training)],
    }


def measure(model: str, change: Change, folder: Path, tokenizer: Any, texts: Sequence[str]) -> tuple[Record, Any]:
    """Give the smoke run of the changed model, and its perplexity on the texts."""
    if not (done := folder / "perplexity.json").exists():
        change(network := MODELS[model].from_pretrained(model))
        with tempfile.TemporaryDirectory() as copy:
            network.save_pretrained(copy)
            tokenizer.save_pretrained(copy)
            claimbench.evaluate(copy, name=model, language="en", profile="smoke", report_dir=folder, no_report=True)
        write_text(done, json.dumps(perplexity(network, tokenizer, texts)))
    return claimbench.load(folder), json.loads(done.read_text())


def sentences(path: Path) -> list[str]:
    return re.findall(r"(?m)^# text = (.*)", path.read_text(encoding="utf-8"))


def cell(gates: Sequence[Comparison]) -> str:
    failed = sum(not each.passes for each in gates)
    return f"fails in {failed} of {len(gates)}" if len(gates) > 1 else "fails" if failed else "passes"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder for this tool alone")
    parser.add_argument("--data-dir", type=Path, required=True)
    parser.add_argument("--model", action="append", choices=MODELS)
    args = parser.parse_args()
    held_out = sentences(args.data_dir / "ud/en_pud-ud-test.conllu")
    held_out, training = held_out[:: len(held_out) // SENTENCES], sentences(args.data_dir / "ud/en_ewt-ud-dev.conllu")

    columns, told = dict[str, dict[str, str]](), []
    for model in args.model or MODELS:
        tokenizer, name = transformers.AutoTokenizer.from_pretrained(model), model.partition("/")[2]
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        run = partial(measure, model, tokenizer=tokenizer, texts=held_out)
        baseline, before = run(lambda network: None, args.folder / name / "baseline")
        for what, draws in changes(tokenizer, training, has_head=before is not None).items():
            runs = [run(change, args.folder / name / f"{what} {draw}") for draw, change in enumerate(draws)]
            gates = [compare(baseline, record) for record, _ in runs]
            if before:
                columns.setdefault(f"Perplexity of {name}", {})[what] = f"{runs[0][1] / before - 1:+z,.1%}"
            columns.setdefault(f"Gate on {name}", {})[what] = cell(gates)
            told.append(f"\n{name}: {what}\n{comparison.render(gates[0], record=runs[0][0])}")
    names = dict.fromkeys(what for column in columns.values() for what in column)
    rows: list[list[tables.Cell]] = [[what, *(column.get(what) for column in columns.values())] for what in names]
    print(tables.markdown(tables.Table("", ["Change", *columns], rows)), *told, sep="\n")


if __name__ == "__main__":
    main()
