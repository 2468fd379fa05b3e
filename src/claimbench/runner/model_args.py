"""`--model-arg KEY=VALUE`: the user's arguments for transformers' `from_pretrained`."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from claimbench.credentials import MASK, is_secret_name, masked_data
from claimbench.errors import InputError

_RUNS_CODE = ("use_kernels", "kernel_config", "allow_all_kernels")
_INSTEAD = {
    "dtype": "use --dtype",
    "torch_dtype": "use --dtype",
    "trust_remote_code": "use --trust-remote-code",
    "revision": "write --model=NAME@REVISION",
    "token": "run `hf auth login`, or set HF_TOKEN",
    "use_auth_token": "run `hf auth login`, or set HF_TOKEN",
    "proxies": "set HTTPS_PROXY",
    "headers": "the model is loaded from files that are already downloaded",
    "cache_dir": "set HF_HUB_CACHE",
    "ignore_mismatched_sizes": "it would measure random weights",
    # Each of these would load other files than those that the record and the cache identify the model by.
    **dict.fromkeys(
        ("config", "subfolder", "variant", "gguf_file", "use_safetensors"), "save that model to a folder, and name it"
    ),
}


def parse(given: Sequence[str]) -> dict[str, Any]:
    """Read KEY=VALUE texts. A value is JSON where it can be read as such, and otherwise text."""
    found = {}
    for argument in given:
        key, equals, text = (part.strip() for part in argument.partition("="))
        if not (equals and key.isidentifier() and text):
            raise InputError("--model-arg takes KEY=VALUE, as in device_map=auto")  # it may be a password
        if key in _INSTEAD:
            raise InputError(f"--model-arg cannot set {key}: {_INSTEAD[key]}")
        try:
            found[key] = json.loads(text.lower() if text in ("True", "False") else "null" if text == "None" else text)
        except ValueError as error:
            if text.startswith(("{", "[")):
                raise InputError(f"--model-arg {key} is not JSON, with keys in double quotes: {error}") from error
            found[key] = text
        if is_secret_name(key) or masked_data(found[key]) != found[key]:
            raise InputError(
                f"--model-arg {key} holds a credential, which the results would publish. The model is loaded from "
                "files that are already downloaded: for the download, set HF_TOKEN or HTTPS_PROXY"
            )
    return found


def inherited(stored: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Give the arguments of a run whose baseline has `stored` ones. A value of None takes one of those away."""
    taken = {
        key: value for key, value in stored.items() if key not in (*_INSTEAD, *given) and MASK not in json.dumps(value)
    }
    for key, value in taken.items():  # a baseline is data, and must not make a run execute code
        names_kernel = key.endswith("_implementation") and "/" in str(value)
        if names_kernel or (value and key in _RUNS_CODE) or (key == "weights_only" and not value):
            raise InputError(
                f"the baseline's model was loaded with {key}, which runs downloaded code: pass it with --model-arg"
            )
    return taken | {key: value for key, value in given.items() if value is not None or key not in stored}
