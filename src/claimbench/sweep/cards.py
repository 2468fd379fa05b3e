"""Deal this machine's GPUs out to a sweep's local jobs."""

import argparse
import os
from collections.abc import Sequence

from claimbench.encoders import model_args
from claimbench.encoders.devices import devices


def shares(options: Sequence[str], jobs: int, parallel: int | None) -> list[str]:
    """A CUDA_VISIBLE_DEVICES for each job that runs at once. None with under two cards, or where a card is named."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--probe-device", default="")
    parser.add_argument("--model-arg", action="append", default=[])
    given = parser.parse_known_args(options)[0]
    if ":" in given.probe_device or (count := len(devices(given.device))) < 2:
        return []
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    cards = visible.split(",")[:count] if visible else [str(number) for number in range(count)]
    needs_all = "device_map" in model_args.parse(given.model_arg)
    at_once = min(jobs, count, parallel or (1 if needs_all else count))
    return [",".join(cards[first::at_once]) for first in range(at_once)]
