"""What differs on hardware and systems that the tests do not run on, each with a stand-in."""

import io
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import peft
import pytest
import tiny
import torch
from planted import skewed
from torch.overrides import TorchFunctionMode

import claimbench
from claimbench.analysis import paired
from claimbench.models import devices
from claimbench.models.devices import Runtime
from claimbench.models.finding.source import describe
from claimbench.models.on_disk import OnDisk
from claimbench.plugin.display import Display
from claimbench.runner.roster import require_loadable
from claimbench.support import progress
from claimbench.support.cache import MemoryCache

TEXTS, SPANS = ["the manager left"], [(4, 11)]


@pytest.fixture
def gpus(monkeypatch):
    """A function that describes the GPUs by their compute capabilities, and torch's kernels."""

    def describe_gpus(capabilities, kernels=("sm_80", "sm_90"), driver_works=True):
        monkeypatch.setattr(devices, "_built_for_cpu_alone", lambda: False)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "is_available", lambda: driver_works)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: list(kernels))
        monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
        devices._say_once.cache_clear()

    monkeypatch.setattr(progress, "stream", None)
    return describe_gpus


def test_only_gpus_with_kernels_are_taken(gpus):
    gpus([(6, 1), (8, 6), (9, 0), (12, 0)])
    assert devices.devices("auto") == ["cuda:1", "cuda:2"]
    with pytest.raises(claimbench.InputError, match=r"no kernels for compute capability 6\.1"):
        devices.devices("cuda:0")
    gpus([(6, 1), (12, 0)], ["sm_90", "compute_90"])
    assert devices.devices("auto") == ["cuda:1"]


@pytest.mark.parametrize(("driver_works", "cause"), [(True, "no kernels"), (False, "driver")])
def test_a_gpu_that_torch_cannot_use_gives_the_cpu_and_one_line(gpus, evaluate, tiny_model, capfd, driver_works, cause):
    gpus([(6, 1)], driver_works=driver_works)
    for _ in range(2):
        results = evaluate(tiny_model(), claims="separable", datasets="templ-pas")
    [line] = [line for line in capfd.readouterr().err.splitlines() if "cuda" in line]
    assert results.run.device == "cpu" and results.cases[0].values and cause in line and "Using the CPU" in line


def test_the_kernel_probe_needs_no_cholesky_solve(monkeypatch):
    monkeypatch.delattr(torch, "cholesky_solve")
    rows = torch.tensor([[0.0], [5.0], [0.1], [5.1], [0.2], [4.9]])
    assert paired.margins(rows, 4).sign().tolist() == [-1, 1]


def test_a_kernel_of_the_gpu_is_not_tried_on_the_cpu(tiny_model):
    def check(device):
        runtime = Runtime(MemoryCache(), device, arguments={"attn_implementation": "flash_attention_2"})
        require_loadable(OnDisk(describe(str(tiny_model("llama"))), runtime))

    check("cuda:0")
    with pytest.raises(claimbench.InputError, match="--model-arg"):
        check("cpu")


def test_a_default_device_changes_nothing(evaluate, tiny_model):
    network, tokenizer = tiny.loaded(tiny_model())

    def numbers():
        named = claimbench.Model(tiny_model()).hidden_states(TEXTS, SPANS)
        vectors = claimbench.embed(network, TEXTS, SPANS, tokenizer)
        results = evaluate(network, tokenizer, claims="separable", datasets="templ-pas")
        return (
            named,
            vectors,
            claimbench.erase(*skewed(0), splits=2).accuracy,
            results.cases[0].values["accuracy"].value,
        )

    expected = numbers()
    torch.set_default_device("meta")
    try:
        found, default = numbers(), torch.get_default_device().type
    finally:
        torch.set_default_device(None)
    np.testing.assert_equal(found, expected)
    assert default == "meta"


@pytest.mark.parametrize(
    "message",
    [
        "DefaultCPUAllocator: not enough memory: you tried to allocate 8 bytes.",
        "DefaultCPUAllocator: can't allocate memory: you tried to allocate 8 bytes.",
        "Invalid buffer size: 24.00 GB",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "MPS backend out of memory",
    ],
)
def test_each_wording_of_a_lack_of_memory(message):
    assert devices.is_out_of_memory(RuntimeError(message)) and not devices.is_out_of_memory(RuntimeError("bad shape"))


def test_an_adapter_beside_its_weights_needs_no_links(tiny_model, tmp_path, monkeypatch):
    network, tokenizer = tiny.loaded(folder := shutil.copytree(tiny_model(), tmp_path / "model"))
    adapted = peft.get_peft_model(network, peft.LoraConfig(target_modules=["value"], init_lora_weights=False))
    adapted.save_pretrained(folder)
    for name in ("symlink_to", "hardlink_to"):
        monkeypatch.setattr(Path, name, lambda *_: pytest.fail("Windows asks for a privilege"))
    expected = claimbench.embed(adapted, TEXTS, SPANS, tokenizer)
    np.testing.assert_allclose(claimbench.embed(folder, TEXTS, SPANS), expected, atol=1e-4)


def test_the_progress_line_needs_neither_utf_8_nor_escape_sequences(monkeypatch):
    class Console(io.TextIOWrapper):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "console")
    monkeypatch.setattr(progress, "stream", console := Console(io.BytesIO(), "cp1252", write_through=True))
    display = Display(io.StringIO())
    answers = iter([False, True])
    monkeypatch.setattr(display._stopped, "wait", lambda _: next(answers))
    display.begin([], 4)
    display.stop()
    shown = console.buffer.getvalue()
    assert b"0/4 cases" in shown and shown.isascii() and b"\x1b" not in shown


@pytest.mark.slow
def test_a_local_sweep_needs_no_posix_signals_and_runs_no_file_of_the_users(tiny_model, tiny_profile, tmp_path):
    (tmp_path / "py.py").write_text("open('ran', 'w').close()")
    without_submitit = "import sys; sys.modules['submitit'] = None; from claimbench.cli import main; sys.exit(main())"
    options = [f"--model={tiny_model()}", f"--profile={tiny_profile}", "--claim=separable", "--no-report", "-n1"]
    command = [sys.executable, "-P", "-c", without_submitit, "sweep", "--executor=local", "--fail-on=errors", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and not (tmp_path / "ran").exists(), done.stdout + done.stderr


def test_the_callers_tf32_reaches_no_product_and_is_kept(evaluate, tiny_model):
    (network, tokenizer), seen = tiny.loaded(tiny_model()), set()

    class Watching(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if getattr(function, "__name__", "") in ("linear", "matmul", "__matmul__", "bmm", "baddbmm", "addmm"):
                seen.add(torch.backends.cuda.matmul.fp32_precision)
            return function(*args, **kwargs or {})

    torch.set_float32_matmul_precision("high")
    try:
        with Watching():
            assert evaluate(network, tokenizer, claims=["erased", "beyond-prior", "prefers"]).findings
            claimbench.Model(network, tokenizer).hidden_states(["the manager left"])
            claimbench.erase(np.random.default_rng(0).normal(size=(40, 2, 4)), list(map(str, range(40))))
        assert seen == {"ieee"} and torch.get_float32_matmul_precision() == "high"
    finally:
        torch.set_float32_matmul_precision("highest")


def test_the_training_copy_of_a_loaded_model_seeks_no_kernel(tiny_model, monkeypatch):
    network, tokenizer = tiny.loaded(tiny_model())
    network._use_kernels, sought = True, []
    monkeypatch.setattr("transformers.modeling_utils.kernelize", lambda module, **_: sought.append(module))
    copied = claimbench.Model(network, tokenizer).trainable_copy().network.train()
    assert copied not in sought and network.train() in sought
