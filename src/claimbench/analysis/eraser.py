"""A fitted eraser that can be applied to new vectors, saved and loaded."""

import json
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args, overload

import numpy as np
from numpy.typing import ArrayLike
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from claimbench.errors import InputError
from claimbench.files import replacing

if TYPE_CHECKING:
    from torch import Tensor

Method = Literal["inlp", "mean", "leace"]
METHODS = get_args(Method)
UntilChance = Literal["until-chance"]
UNTIL_CHANCE: str = get_args(UntilChance)[0]
MAX_RANK = 64
FORMAT = "1"


@dataclass(frozen=True, eq=False)
class Eraser:
    """Removes what tells two classes apart: x -> x - ((x - centre) @ reads.T) @ directions.

    For INLP and the mean difference, reads = directions and the centre is 0.
    """

    method: str
    directions: np.ndarray  # (rank, width), orthonormal
    reads: np.ndarray  # (rank, width)
    centre: np.ndarray  # (width,)
    about: Mapping[str, Any] = field(default_factory=dict)  # where it comes from, as plain JSON

    @overload
    def __call__(self, vectors: "Tensor") -> "Tensor": ...
    @overload
    def __call__(self, vectors: ArrayLike) -> np.ndarray: ...
    def __call__(self, vectors: Any) -> Any:
        """Erase from vectors (..., width).

        An array gives an array. A tensor gives a tensor of its precision and device, and keeps its gradient.
        """
        is_tensor = "torch" in sys.modules and isinstance(vectors, sys.modules["torch"].Tensor)
        vectors = vectors if is_tensor else np.asarray(vectors)
        return self._on_tensors()(vectors) if is_tensor else _erased(vectors, self.centre, self.reads, self.directions)

    def _on_tensors(self) -> Callable[["Tensor"], "Tensor"]:
        """Give a function that erases, and that copies the arrays to a device only once."""
        import torch

        @cache
        def placed(device: torch.device, dtype: torch.dtype) -> list["Tensor"]:
            with torch.inference_mode(False):  # a later pass may need gradients
                return [
                    torch.tensor(each, device=device, dtype=dtype)
                    for each in (self.centre, self.reads, self.directions)
                ]

        def erase(vectors: "Tensor") -> "Tensor":
            # In half precision, the rounding of the product would leave part of the trace.
            exact = vectors.to(torch.promote_types(vectors.dtype, torch.float32))
            with torch.autocast(vectors.device.type, enabled=False):
                erased = _erased(exact, *placed(exact.device, exact.dtype))
            return erased.to(vectors.dtype) if vectors.is_floating_point() else erased

        return erase

    def attached(self, model: Any, layer: int | None = None, tokenizer: Any = None) -> AbstractContextManager[None]:
        """Inside the block, each word's vector is erased at that layer of a `Model` or a loaded transformers model.

        What an eraser is not fitted on stays as it is: padding, the tokens that frame a text, and a causal model's
        first position. An eraser that was exported from a run knows those tokens, and its layer. For any other, give
        `layer`, and a loaded model's `tokenizer` unless it lies in the model's folder.
        """
        from claimbench.models.attaching import attached

        if (layer := self.about.get("layer") if layer is None else layer) is None:
            raise InputError("this eraser does not say which layer it is for: pass layer=")
        return attached(model, layer, self._on_tensors(), tokenizer, self.about.get("framing_tokens"))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the arrays to the safetensors file `path`, with `claimbench_eraser` (1) and `method` as metadata."""
        arrays = {name: np.ascontiguousarray(getattr(self, name)) for name in ("directions", "reads", "centre")}
        metadata = {"claimbench_eraser": FORMAT, "method": self.method}
        with replacing(Path(path)) as scratch:
            save_file(arrays, scratch, metadata | ({"about": json.dumps(dict(self.about))} if self.about else {}))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Eraser":
        """Read the file `path`, which `save` or `--save-erasers` wrote."""
        try:
            with safe_open(path, framework="numpy") as stored:
                metadata = stored.metadata() or {}
                if metadata["claimbench_eraser"] != FORMAT:
                    found = metadata["claimbench_eraser"]
                    raise InputError(f"{path} has eraser format {found}; this claimbench reads format {FORMAT}")
                directions, reads, centre = map(stored.get_tensor, ("directions", "reads", "centre"))
                return cls(metadata["method"], directions, reads, centre, json.loads(metadata.get("about", "{}")))
        except (OSError, SafetensorError, KeyError, json.JSONDecodeError) as error:
            raise InputError(f"{path} is not a readable claimbench eraser ({error})") from error


def _erased(vectors: Any, centre: Any, reads: Any, directions: Any) -> Any:
    if vectors.shape[-1:] != centre.shape:
        raise InputError(f"this eraser is for vectors of width {len(centre)}, not of shape {tuple(vectors.shape)}")
    return vectors - (vectors - centre) @ reads.T @ directions
