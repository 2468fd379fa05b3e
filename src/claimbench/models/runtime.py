"""Where and how a run loads its models."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from claimbench.support.cache import Cache, MemoryCache


@dataclass(frozen=True)
class Runtime:
    cache: Cache | MemoryCache
    device: str = "cpu"
    dtype: str = "float32"
    trust_remote_code: bool = False
    arguments: Mapping[str, Any] = field(default_factory=dict, hash=False)  # for from_pretrained
    probes_on: str | None = None

    @property
    def probe_device(self) -> str:
        return self.probes_on or self.device

    @property
    def has_device_map(self) -> bool:
        return self.arguments.get("device_map") is not None
