"""Write the pages of docs/reference that the code already knows: the options, the claims and the Python interface."""

import argparse
import inspect
import re
import textwrap
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import claimbench
from claimbench.cli import COMMANDS
from claimbench.core import registry
from claimbench.runner.settings import add_flags

FOLDER = Path(__file__).parents[1] / "docs" / "reference"
_MARK = "<!-- written by tools/reference.py -->"
_IN_FULL = ("claim", "Scores")  # with their arguments, since every claim uses them
# In the order of the page, each with the members that users call.
_PYTHON = {
    "claim": "",
    "Scores": "",
    "prefers": "",
    "probe": "",
    "activation_patching": "",
    "evaluate": "",
    "Model": "loglikelihood token_logprobs likeliest rank_words hidden_states activations attention patch "
    "cache_activations untrained trainable_copy tokenize tokenize_gaps word_ids network tokenizer name depth "
    "heads dtype settings source runtime in_place identity cache framing_tokens weights",
    "Site": "",
    "Batch": "mask",
    "Tokens": "fed within",
    "ActivationCache": "rerun",
    "embed": "",
    "VectorStore": "read",
    "Targets": "",
    "FineTuning": "run save uses_lora identity",
    "Record": "finding rows failures rests_on save",
    "load": "",
    "summary": "",
    "compare": "",
    "compare_models": "",
    "TrainerCallback": "attach",
    "erase": "",
    "Erasure": "accuracy eraser",
    "Eraser": "attached save load",
    **dict.fromkeys(("InputError", "NotApplicable", "GateError", "RegressionWarning"), ""),
}


def _parser(command: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(add_help=False)
    if command == "run":
        add_flags(parser)
    else:
        import_module(f"claimbench.cli.{command.replace('-', '_')}").add_arguments(parser)
    return parser


def _spelt(action: argparse.Action) -> str:
    value = action.metavar or "|".join(map(str, action.choices or ())) or action.dest.upper()
    if not action.option_strings:
        return str(value)
    return action.option_strings[0] + {0: "", "?": f"[={value}]"}.get(action.nargs, f"={value}")


def options() -> Iterator[str]:
    yield f"# Options\n\n{_MARK}\n"
    yield "`claimbench COMMAND --help` prints the same. An option without an explanation is as in `run` or Slurm."
    of_run = {action.dest: action.help for action in _parser("run")._actions}
    for command, purpose in COMMANDS.items():
        yield f"\n## claimbench {command}\n\n{purpose[0].upper()}{purpose[1:]}.\n"
        plain = []
        for action in _parser(command)._actions:
            if command != "run" and action.option_strings and action.help in (None, of_run.get(action.dest)):
                plain.append(f"`{_spelt(action)}`")
            else:
                yield f"- `{_spelt(action)}`: {(action.help or COMMANDS[command]) % vars(action)}"
        if plain:
            yield f"- {', '.join(plain)}"


def claims() -> Iterator[str]:
    yield f"# Claims\n\n{_MARK}\n"
    yield "`claimbench show ID` gives a claim's source and threshold, and [Method](method.md) explains the"
    yield "measures. The word *quality* marks a claim with a better direction for [the gate](gate-rules.md)."
    for name, spec in registry.load().studies.items():
        yield f"\n## {spec.title} (`{name}`)\n"
        for claim in spec.claims.values():
            mark = " (control)" if claim.qualifies else " (quality)" if claim.kind == "quality" else ""
            yield f"- `{claim.id}`{mark}: {claim.statement}."


def _described(name: str, member: Any) -> tuple[str, str]:
    """Give the signature without its annotations, and the docstring's opening as Markdown."""
    text = inspect.getdoc(member) or ""
    text = text if name in _IN_FULL else text.partition("\n\n")[0]
    if found := re.search(r"Args:\n((?: .*\n?)+)", text):
        entries = re.split(r"\n(?=\S)", textwrap.dedent(found[1]).strip())
        items = ("- `{}`: {}".format(*" ".join(entry.split()).split(": ", 1)) for entry in entries)
        text = text.replace(found[0], "\n".join(items) + "\n")
    is_made_by_users = name in ("Model", "Scores", "Site", "VectorStore", "Targets", "FineTuning", "TrainerCallback")
    if not callable(member) or (inspect.isclass(member) and not is_made_by_users):
        return name, text.strip()
    signature = inspect.signature(member)
    shown = [
        each.replace(annotation=each.empty)
        for each in signature.parameters.values()
        if each.name not in ("self", "unnamed")
    ]
    return f"{name}{signature.replace(parameters=shown, return_annotation=signature.empty)}", text.strip()


def python() -> Iterator[str]:
    if _PYTHON.keys() != set(claimbench.__all__):
        raise SystemExit("_PYTHON must list the names of claimbench.__all__")
    yield f"# The Python interface\n\n{_MARK}\n"
    yield "All of these are in the package `claimbench`. Python's `help`, as in `help(claimbench.Model.loglikelihood)`,"
    yield "explains every argument with its shape and unit. [From Python](../python.md) has examples."
    for name, members in _PYTHON.items():
        signature, text = _described(name, owner := getattr(claimbench, name))
        yield f"\n## {name}\n\n{f'`{signature}`' if signature != name else ''}".rstrip() + f"\n\n{text}"
        for member in members.split():
            signature, text = _described(f"{name}.{member}", getattr(owner, member))
            yield f"\n**`{signature}`** {text}"


def pages() -> dict[Path, str]:
    return {FOLDER / f"{lines.__name__}.md": "\n".join(lines()) + "\n" for lines in (options, claims, python)}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
