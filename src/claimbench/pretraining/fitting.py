"""Build the network, fit it with transformers' Trainer, and score it beside a rival that has learnt nothing."""

import os
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers
from sacrebleu.metrics import CHRF
from transformers.models.distilbert.modeling_distilbert import create_sinusoidal_embeddings

from claimbench.models.devices import computes_bfloat16
from claimbench.models.finding.architecture import TARGETS
from claimbench.pretraining.batches import IGNORED, Batches, Examples, padded, step_seed
from claimbench.pretraining.job import MASKED, MAX_TOKENS, Job, Score
from claimbench.pretraining.model_folder import Checkpoints
from claimbench.pretraining.vocabulary import END, MASK, PAD, START, Vocabulary
from claimbench.support.progress import progress_bar

_CURVE_POINTS = 10
_SAVE_SECONDS, _PROGRESS_SECONDS = 120, 30
_WARM_UP = 0.1  # of the steps
_AT_ONCE = 50  # sentences


def build(job: Job, vocabulary: Vocabulary) -> Any:
    """Build the job's network, with random weights from its seed.

    transformers offers this encoder both with a decoder and with a masked head. It normalizes before each block. With
    BERT's order, a short training learns to ignore the encoder.
    """
    shape = job.shape

    def config(layers: int, tokens: int) -> Any:
        return transformers.RobertaPreLayerNormConfig(
            vocab_size=tokens,
            num_hidden_layers=layers,
            hidden_size=shape.width,
            num_attention_heads=shape.heads,
            intermediate_size=shape.inner_width,
            hidden_dropout_prob=shape.dropout,
            attention_probs_dropout_prob=0.0,
            initializer_range=0.02 * (768 / shape.width) ** 0.5,  # the default is for a width of 768
            max_position_embeddings=MAX_TOKENS + PAD + 1,  # its positions start past the padding index
            type_vocab_size=1,
            pad_token_id=PAD,
            bos_token_id=START,
            eos_token_id=END,
        )

    transformers.set_seed(job.seed)
    encoder = config(shape.encoder_layers, vocabulary.source.get_vocab_size())
    if not job.targets:
        return _with_sinusoids(transformers.AutoModelForMaskedLM.from_config(encoder))
    setattr(encoder, TARGETS, list(job.targets))
    decoder = config(shape.decoder_layers, vocabulary.target_size)
    tokens = {"pad_token_id": PAD, "eos_token_id": END, "decoder_start_token_id": next(iter(vocabulary.flags.values()))}
    network = transformers.EncoderDecoderModel(
        transformers.EncoderDecoderConfig.from_encoder_decoder_configs(encoder, decoder, **tokens)
    )
    network.generation_config = transformers.GenerationConfig(max_length=MAX_TOKENS, **tokens)
    return _with_sinusoids(network)


@torch.no_grad()
def _with_sinusoids(network: Any) -> Any:
    """Start the positions' embeddings from the original Transformer's table, from which order is learnt sooner."""
    for name, table in network.named_parameters():
        if "position_embeddings" in name:
            spread = table.std()
            create_sinusoidal_embeddings(*table.shape, out=table.data)
            table *= spread / table.std()
    return network


def precision_on(device: str) -> str:
    """Name the precision of the products. Weights and moments stay in float32."""
    return "bfloat16" if computes_bfloat16(device) else "float16" if device.startswith("cuda") else "float32"


class _OneGpu(transformers.TrainingArguments):
    @property
    def n_gpu(self) -> int:
        """Keep to one, since more would change the batches."""
        return min(1, int(super().n_gpu))


class _Steps(transformers.TrainerCallback):
    """Seeds each step, shows the progress, and saves a checkpoint now and then."""

    def __init__(self, checkpoints: Checkpoints, progress: Any) -> None:
        self._checkpoints, self._progress, self._saved = checkpoints, progress, time.monotonic()

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        torch.manual_seed(step_seed(args.seed, state.global_step, 0))

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._progress.update()
        step, steps = state.global_step, state.max_steps
        control.should_evaluate = step * _CURVE_POINTS // steps > (step - 1) * _CURVE_POINTS // steps
        control.should_save = control.should_evaluate or time.monotonic() - self._saved > _SAVE_SECONDS

    def on_evaluate(self, args: Any, state: Any, control: Any, metrics: dict[str, float], **_: Any) -> None:
        self._progress.set_postfix_str(f"held-out loss {metrics['eval_loss']:.2f}", refresh=False)

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._checkpoints.keep(state.global_step)
        self._saved = time.monotonic()


def _loss(outputs: Any, labels: torch.Tensor, *, smoothing: float, **_: Any) -> torch.Tensor:
    total = torch.nn.functional.cross_entropy(
        outputs.logits.flatten(0, 1),
        labels.flatten(),
        ignore_index=IGNORED,
        reduction="sum",
        label_smoothing=smoothing * torch.is_grad_enabled(),  # the held-out loss is the plain one
    )
    return total / (labels != IGNORED).sum().clamp(min=1)  # a small batch may have no mask


def fit(
    network: Any, job: Job, training: Batches, held_out: Batches, checkpoints: Checkpoints, device: str
) -> dict[int, float]:
    """Train the network in place, from the last checkpoint if there is one. Give the held-out loss by step."""
    if device.startswith("cuda"):
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True)
    else:
        network.set_attn_implementation("eager")  # the CPU's fused attention takes a quarter of a step, in its gradient
    arguments = _OneGpu(
        checkpoints.folder,
        use_cpu=device == "cpu",
        bf16=precision_on(device) == "bfloat16",
        fp16=precision_on(device) == "float16",
        seed=job.seed,
        max_steps=job.steps,
        learning_rate=job.shape.learning_rate,
        warmup_steps=_WARM_UP,
        adam_beta2=0.98,
        weight_decay=0.01,
        per_device_train_batch_size=1,  # an item is a whole batch
        per_device_eval_batch_size=1,
        train_sampling_strategy="sequential",
        remove_unused_columns=False,
        dataloader_pin_memory=False,
        prediction_loss_only=True,
        save_strategy="no",
        logging_strategy="no",
        report_to="none",
        disable_tqdm=True,
        log_level="error",
    )
    with progress_bar("training", job.steps, "steps") as progress:
        progress.mininterval = progress.maxinterval = _PROGRESS_SECONDS
        progress.n = progress.initial = progress.last_print_n = checkpoints.step
        trainer = transformers.Trainer(
            network,
            arguments,
            data_collator=lambda items: items[0],
            train_dataset=training,
            eval_dataset=held_out,
            compute_loss_func=partial(_loss, smoothing=job.shape.label_smoothing),
            callbacks=[_Steps(checkpoints, progress)],
        )
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train(resume_from_checkpoint=checkpoints.last and str(checkpoints.last))
    trainer.accelerator.unwrap_model(network, keep_fp32_wrapper=False)  # it is scored as it will be loaded
    return {entry["step"]: round(entry["eval_loss"], 3) for entry in trainer.state.log_history if "eval_loss" in entry}


def chrf(network: Any, vocabulary: Vocabulary, held_out: Examples) -> dict[str, Score]:
    """Score greedy translations, and the source itself, for each target language."""
    scores, decode = {}, vocabulary.for_transformers().batch_decode
    for language, flag in vocabulary.flags.items():
        lines = sorted(held_out.lines[held_out.flags == flag].tolist(), key=lambda line: len(held_out.source[line]))
        sources = [held_out.source[line] for line in lines]
        references = decode([held_out.targets[flag][line] for line in lines], skip_special_tokens=True)
        ours, copied = (
            CHRF().corpus_score(decode(ids, skip_special_tokens=True), [references]).score
            for ids in (_translated(network, sources, flag), sources)
        )
        scores[language] = Score(value=round(ours, 1), rival=round(copied, 1))
    return scores


def _translated(network: Any, sources: Sequence[list[int]], flag: int) -> list[list[int]]:
    found = []
    for start in range(0, len(sources), _AT_ONCE):
        ids = padded(sources[start : start + _AT_ONCE]).to(network.device)
        longest = min(MAX_TOKENS, 3 * ids.shape[1] + 10)  # a weak model can repeat itself without end
        found += network.generate(
            input_ids=ids, attention_mask=(ids != PAD).long(), decoder_start_token_id=flag, max_length=longest
        ).tolist()
    return found


@torch.no_grad()
def masked_accuracy(network: Any, held_out: Batches) -> dict[str, Score]:
    """Score the predictions at the masks in percent, and always guessing the token that is commonest there."""
    predicted, wanted = [], []
    for step in range(len(held_out)):
        batch = {name: tensor.to(network.device) for name, tensor in held_out[step].items()}
        labels = batch.pop("labels")
        at_mask = (labels != IGNORED) & (batch["input_ids"] == MASK)
        predicted += network(**batch).logits[at_mask].argmax(dim=1).tolist()
        wanted += labels[at_mask].tolist()
    hits = np.equal(predicted, wanted).sum(), np.bincount(wanted, minlength=1).max()
    ours, guessed = (round(100 * int(count) / max(len(wanted), 1), 1) for count in hits)
    return {MASKED: Score(value=ours, rival=guessed)}
