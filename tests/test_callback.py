"""The Trainer's callback never harms a training, and measures each step once."""

import gc
import weakref

import pytest
import torch
import transformers
from tiny import loaded
from torch.optim.optimizer import register_optimizer_step_pre_hook

import claimbench

TEXTS = ["the otter bit the eel", "the eel was bitten by the otter"]
RATIO = "claimbench/closer/pairwise_ratio"
EVALUATING = {"eval_strategy": "steps", "eval_steps": 2, "save_steps": 2, "load_best_model_at_end": True}


@pytest.fixture
def callback(tiny_profile):
    quick = {"profile": tiny_profile, "claims": "closer", "datasets": "templ-pas"}
    return lambda **options: claimbench.TrainerCallback(**quick | options)


@pytest.fixture
def train(tiny_model, tmp_path):
    def run(*callbacks, attached=(), resume=None, **settings):
        model, tokenizer = loaded(tiny_model())
        usual = {"max_steps": 4, "logging_steps": 2, "save_steps": 2, "per_device_train_batch_size": 2}
        args = transformers.TrainingArguments(
            tmp_path / "run", use_cpu=True, disable_tqdm=True, learning_rate=0.01, **usual | settings
        )
        data = [tokenizer(text) for text in TEXTS * 4]
        collator = transformers.DataCollatorForLanguageModeling(tokenizer, mlm_probability=0.5)
        trainer = transformers.Trainer(model, args, collator, data, data, tokenizer, callbacks=list(callbacks))
        for each in attached:
            each.attach(trainer)
        trainer.train(resume and str(tmp_path / "run" / resume))
        return trainer

    return run


def ratios(callback):
    return {step: record.findings[0].value for step, record in callback.history.items()}


def logged(trainer):
    return [(log["step"], log[RATIO]) for log in trainer.state.log_history if RATIO in log]


def kept(folder):
    return sorted(path.name for path in folder.glob("*.json"))


def test_it_logs_keeps_a_history_and_leaves_the_training_as_it_was(callback, train, tmp_path):
    callbacks, heard = [callback(), callback(every=2, report_dir=tmp_path / "every")], []

    class Listening(transformers.TrainerCallback):
        def on_log(self, args, state, control, logs, **_):
            heard.extend([state.global_step] * ("claimbench/closer/holds" in logs))

    plain, followed = train(), train(Listening(), callbacks[0], attached=callbacks[1:])
    assert heard == [0, 2, 4] and len(logged(followed)) == 6
    losses = [[log["loss"] for log in each.state.log_history if "loss" in log] for each in (plain, followed)]
    assert losses[0] == losses[1] and len(losses[0]) == 2
    assert dict(logged(followed)) == ratios(callbacks[0]) == ratios(callbacks[1])
    assert len(set(ratios(callbacks[0]).values())) == 3
    assert kept(tmp_path / "run" / "claimbench") == ["step-0.json", "step-2.json", "step-4.json"]


@pytest.mark.parametrize(
    "wrong",
    [
        {"claims": "seperable"},
        {"datasets": "templ"},
        {"layers": "top"},
        {"profile": "quick"},
        {"pairs": "absent.csv"},
        {"baseline": "absent.json"},
        {"tolerance": 0.1},
        {"eraser": "rubber"},
        {"device": "gpu"},
        {"dtype": "half"},
        {"model_arg": "device_map=auto"},
        {"every": 0.5},
        {"tokenizer": "a-name"},
        {"report_dir": __file__},
    ],
)
def test_wrong_arguments_are_refused_when_it_is_made(callback, wrong):
    with pytest.raises(claimbench.InputError):
        callback(**wrong)


def test_a_later_failure_is_logged_and_the_training_goes_on(callback, train, tmp_path, monkeypatch, caplog):
    calls = []

    def evaluate(*given, **options):
        calls.append(None)
        return 1 / 0 if len(calls) == 2 else claimbench.evaluate(*given, **options)

    monkeypatch.setattr("claimbench.api.callback.evaluate", evaluate)
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "claimbench").write_text("in the way of the records")
    followed = callback()
    state = train(followed, metric_for_best_model=RATIO, **EVALUATING).state
    assert "failed at step 2, and the training goes on: ZeroDivisionError" in caplog.text
    assert (state.global_step, list(followed.history), state.best_metric) == (4, [0, 4], ratios(followed)[4])


def test_the_last_step_is_measured_and_a_value_chooses_the_best_model(callback, train):
    followed = callback(every=3)
    trainer = train(followed, max_steps=5, metric_for_best_model=RATIO, greater_is_better=False, **EVALUATING)
    found = ratios(followed)
    assert list(found) == [0, 2, 3, 4, 5] and len(set(found.values())) == 5
    best = found[trainer.state.best_global_step]
    assert trainer.state.best_metric == best <= min(found[2], found[4])
    assert trainer.evaluate()[f"eval_{RATIO}"] == pytest.approx(best, abs=1e-4)
    with pytest.raises(claimbench.InputError, match="metric_for_best_model"):
        train(callback(), metric_for_best_model="claimbench/closer/ratio", **EVALUATING)


def test_the_step_of_an_early_stop_is_measured(callback, train):
    class Stopping(transformers.TrainerCallback):
        def on_evaluate(self, args, state, control, **_):
            control.should_training_stop = True

    train(followed := callback(every=100), Stopping(), **EVALUATING)
    assert list(followed.history) == [0, 2]


def test_each_step_has_one_record_across_a_resume(callback, train, tmp_path):
    train(first := callback())
    resumed = train(second := callback(), resume="checkpoint-2")
    assert [ratios(second)[step] for step in (0, 2)] == [ratios(first)[step] for step in (0, 2)]
    assert logged(resumed) == list(ratios(second).items())
    assert kept(folder := tmp_path / "run" / "claimbench") == ["step-0.json", "step-2.json", "step-4.json"]
    assert kept(folder / "superseded") == ["1-step-4.json"]


def test_erasers_of_another_model_are_kept(evaluate, tiny_model, tmp_path):
    def saved(network):
        evaluate(network, tokenizer, name="mine", claims="erased", datasets="templ-pas", save_erasers=tmp_path / "e")
        return {path: path.read_bytes() for path in (tmp_path / "e").glob("*/*.safetensors")}

    (first, tokenizer), (other, _) = (loaded(tiny_model(seed=seed)) for seed in (0, 1))
    one, two = saved(first), saved(other)
    assert one.items() < two.items() and saved(first).keys() == two.keys()
    before = saved(other)
    first.bert.embeddings.register_forward_hook(lambda _, __, output: output.flip(-1))
    assert before.items() < saved(first).items() and (len(one), len(two)) == (3, 6)


@pytest.mark.parametrize("is_loaded", [False, True])
def test_a_failed_training_frees_its_network(evaluate, tiny_model, own_cache, is_loaded):
    trained, alive = [], []

    def fail(optimizer, *_):
        alive.append(sum(weight() is not None for weight in trained))
        trained.append(weakref.ref(optimizer.param_groups[0]["params"][0]))
        raise torch.OutOfMemoryError("out of memory")

    gc.disable()  # it must not take a collection that happens to come
    try:
        with register_optimizer_step_pre_hook(fail):
            evaluate(
                *loaded(tiny_model()) if is_loaded else [tiny_model()], claims=["beyond-prior", "beyond-punctuation"]
            )
    finally:
        gc.enable()
    assert alive == [0, 0]
