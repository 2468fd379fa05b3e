"""Write a copy of a model with noise on every weight, to find out what the gate catches (docs/reference/gate-rules.md).

python tools/damage_model.py MODEL FOLDER --relative-noise=X [--seed=N]
"""

import argparse
import shutil
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from claimbench.models.finding.source import describe


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("folder", type=Path, help="a new folder")
    parser.add_argument("--relative-noise", type=float, required=True, help="as a share of each tensor's spread")
    parser.add_argument("--seed", type=int, default=0, help="of the noise")
    args = parser.parse_args()

    path = shutil.copytree(describe(args.model).checkpoint().base, args.folder) / "model.safetensors"
    weights = {name: weight.clone() for name, weight in load_file(path).items()}
    torch.manual_seed(args.seed)
    for weight in weights.values():
        if weight.is_floating_point():
            weight += args.relative_noise * weight.std() * torch.randn_like(weight)
    path.unlink()
    save_file(weights, path, {"format": "pt"})


if __name__ == "__main__":
    main()
