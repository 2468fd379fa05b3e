"""Fixtures for the user's own cases. In another suite: `pytest_plugins = ["claimbench.plugin.vectors"]`."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from torch import Tensor

    from claimbench.encoders.model import Model, Runtime

RUN = pytest.StashKey[tuple["Runtime", Mapping[str, "Model"]]]()  # set where bench/ is running


class WordVectors:
    def __init__(self, runtime: "Runtime", models: Mapping[str, "Model"]) -> None:
        self.device, self._runtime, self._models = runtime.device, runtime, dict(models)

    def __call__(
        self,
        model: str | os.PathLike[str],
        texts: Sequence[str],
        spans: Sequence[tuple[int, int]],
        *,
        pooling: str = "mean",
        start_token: bool = False,
        echo: bool = False,
    ) -> "Tensor":
        """As `claimbench.embed`, but through the disk cache, and as a tensor on the run's device."""
        import numpy as np
        import torch

        from claimbench.encoders.embedding import check_targets, refuse_problems
        from claimbench.encoders.model import Model
        from claimbench.encoders.source import describe
        from claimbench.encoders.store import Targets, VectorStore

        check_targets(texts, spans, pooling)
        if (name := os.fspath(model)) not in self._models:
            self._models[name] = Model(describe(name), self._runtime)
        layers = range(self._models[name].source.layers + 1)
        store = VectorStore(self._models[name], layers, pooling, None, start_token, echo)
        targets = Targets(list(texts), [(int(start), int(end)) for start, end in spans])
        read = [store.read(targets, layer, range(len(texts)), echoed=echo) for layer in layers]
        refuse_problems(name, read[0][1], texts, spans)
        return torch.from_numpy(np.stack([vectors for vectors, _ in read], axis=1)).to(self.device)


@pytest.fixture(scope="session")
def word_vectors(pytestconfig: pytest.Config) -> WordVectors:
    """A function of a model, texts and spans. Outside bench/, CLAIMBENCH_DEVICE names the device."""
    from claimbench import suite
    from claimbench.cache import Cache
    from claimbench.encoders.devices import devices
    from claimbench.encoders.model import Runtime

    if RUN in pytestconfig.stash:
        return WordVectors(*pytestconfig.stash[RUN])
    device = devices(os.environ.get("CLAIMBENCH_DEVICE", "auto"))[0]
    return WordVectors(Runtime(Cache(suite.cache_folder()), device), {})


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """In bench/, a test that takes `run_model` is run for the name of each of the run's models."""
    if "run_model" in metafunc.fixturenames and RUN in metafunc.config.stash:
        models = metafunc.config.stash[RUN][1]
        metafunc.parametrize("run_model", [name for name, model in models.items() if not model.source.unavailable])
