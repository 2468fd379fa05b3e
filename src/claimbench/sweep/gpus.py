"""Deal this machine's GPUs out to a sweep's local jobs."""

import os

from claimbench.models.devices import devices
from claimbench.runner import model_args
from claimbench.runner.settings import RunSettings


def shares(given: RunSettings, jobs: int, parallel: int | None) -> list[str]:
    """Give a CUDA_VISIBLE_DEVICES for each job that runs at once; none with under two GPUs, or where one is named."""
    if ":" in (given.probe_device or ""):
        return []
    usable = [int(name.removeprefix("cuda:")) for name in devices(given.device) if name.startswith("cuda:")]
    if (count := len(usable)) < 2:
        return []
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = [visible.split(",")[index] if visible else str(index) for index in usable]
    needs_all = "device_map" in model_args.parse(given.model_arg)
    at_once = min(jobs, count, parallel or (1 if needs_all else count))
    return [",".join(gpus[first::at_once]) for first in range(at_once)]
