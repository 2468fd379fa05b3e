"""A fitted eraser that can be applied to new vectors, saved and loaded."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from claimbench.errors import InputError
from claimbench.files import replacing

FORMAT = "1"


@dataclass(frozen=True, eq=False)
class Eraser:
    """x -> x - ((x - centre) @ reads.T) @ directions. For INLP and mean, reads = directions and the centre is 0."""

    method: str
    directions: np.ndarray  # (rank, width), orthonormal
    reads: np.ndarray  # (rank, width)
    centre: np.ndarray  # (width,)

    def __call__(self, vectors: ArrayLike) -> np.ndarray:
        vectors = np.asarray(vectors)
        if vectors.shape[-1:] != self.centre.shape:
            raise InputError(f"this eraser is for vectors of width {len(self.centre)}, not of shape {vectors.shape}")
        return vectors - (vectors - self.centre) @ self.reads.T @ self.directions

    def save(self, path: str | PathLike[str]) -> None:
        arrays = {name: np.ascontiguousarray(getattr(self, name)) for name in ("directions", "reads", "centre")}
        with replacing(Path(path)) as scratch:
            save_file(arrays, scratch, metadata={"claimbench_eraser": FORMAT, "method": self.method})

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Eraser":
        try:
            with safe_open(path, framework="numpy") as stored:
                about = stored.metadata() or {}
                if about["claimbench_eraser"] != FORMAT:
                    found = about["claimbench_eraser"]
                    raise InputError(f"{path} has eraser format {found}; this claimbench reads format {FORMAT}")
                return cls(about["method"], *map(stored.get_tensor, ("directions", "reads", "centre")))
        except (OSError, SafetensorError, KeyError) as error:
            raise InputError(f"{path} is not a readable claimbench eraser ({error})") from error
