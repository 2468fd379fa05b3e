"""Fixtures for the user's own cases. In another suite: `pytest_plugins = ["claimbench.plugin.vectors"]`."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import pytest

from claimbench.errors import one_of

if TYPE_CHECKING:
    from torch import Tensor

    from claimbench.models.devices import Runtime
    from claimbench.models.model import Model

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
        start_token: bool = True,
        echo: bool = False,
        language: str | None = None,
    ) -> "Tensor":
        """Give what `claimbench.embed` does, but through the disk cache, and as a tensor on the run's device."""
        import numpy as np
        import torch

        from claimbench.encoders.store import Targets, VectorStore
        from claimbench.models.arguments import POOLINGS, check_language, check_texts
        from claimbench.models.finding.source import describe
        from claimbench.models.model import Model
        from claimbench.models.on_disk import OnDisk

        targets = Targets(*check_texts(texts, spans))  # type: ignore[arg-type]
        if (name := os.fspath(model)) not in self._models:
            self._models[name] = Model(OnDisk(describe(name), self._runtime))
        found, settings = self._models[name], {"start_token": start_token, "language": check_language(language)}
        layers = range(found.depth + 1)
        store = VectorStore(found, layers, one_of(POOLINGS, "pooling", pooling), echo=echo, **settings)  # type: ignore[arg-type]
        read = [store.read(targets, layer, range(len(texts)), echoed=echo) for layer in layers]
        if read[0][1]:
            found.hidden_states(texts, spans, echo=echo, **settings)  # type: ignore[arg-type]  # it refuses them by name
        return torch.from_numpy(np.stack([vectors for vectors, _ in read], axis=1)).to(self.device)


@pytest.fixture(scope="session")
def word_vectors(pytestconfig: pytest.Config) -> WordVectors:
    """A function of a model, texts and spans. Outside bench/, CLAIMBENCH_DEVICE names the device."""
    from claimbench.models.devices import AUTO, Runtime, devices
    from claimbench.support import suite
    from claimbench.support.cache import Cache

    if RUN in pytestconfig.stash:
        return WordVectors(*pytestconfig.stash[RUN])
    device = devices(os.environ.get("CLAIMBENCH_DEVICE", "auto"))[0]
    return WordVectors(Runtime(Cache(suite.cache_folder()), device, AUTO), {})


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Run a test in bench/ that takes `run_model` once for the name of each of the run's models."""
    if "run_model" in metafunc.fixturenames and RUN in metafunc.config.stash:
        models = metafunc.config.stash[RUN][1]
        metafunc.parametrize("run_model", [name for name, model in models.items() if not model.source.unavailable])
