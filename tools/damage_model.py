"""Write a damaged copy of a model, to find out what the gate catches (docs/reference/gate-rules.md).

python tools/damage_model.py MODEL FOLDER [--noise=X] [--relative-noise=X] [--zero-attention] [--seed=N]
"""

import argparse
import re
import shutil
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from claimbench.models.finding.source import describe

ATTENTION_OUTPUT = re.compile(r"attention\.(output\.dense|out_lin)\.")  # BERT's and DistilBERT's


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("folder", type=Path, help="a new folder")
    parser.add_argument("--noise", type=float, default=0.0, help="standard deviation of noise on every weight")
    parser.add_argument("--relative-noise", type=float, default=0.0, help="the same, as a share of each tensor's own")
    parser.add_argument("--zero-attention", action="store_true", help="zero the attention output in every layer")
    parser.add_argument("--seed", type=int, default=0, help="of the noise")
    args = parser.parse_args()

    path = shutil.copytree(describe(args.model).folder(), args.folder) / "model.safetensors"
    weights = {name: weight.clone() for name, weight in load_file(path).items()}
    torch.manual_seed(args.seed)
    for name, weight in weights.items():
        if weight.is_floating_point():
            weight += (args.noise + args.relative_noise * weight.std()) * torch.randn_like(weight)
        if args.zero_attention and ATTENTION_OUTPUT.search(name):
            weight.zero_()
    path.unlink()
    save_file(weights, path, {"format": "pt"})


if __name__ == "__main__":
    main()
