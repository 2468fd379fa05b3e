"""SyntaxGym's formulas, such as `(6;%gap%) < (6;%no-gap%)`. They are parsed and walked, and never run as code."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

Surprisals = Mapping[str, Mapping[int, float]]  # by condition and region, in bits

_LONGEST = 1000  # characters
_REGION = re.compile(r"\(\s*(\d+|\*)\s*;\s*%([\w .-]+)%\s*\)")
_AS_PYTHON = str.maketrans({"[": "(", "]": ")", "&": " and ", "|": " or ", "=": "=="})
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Lt: operator.lt,
    ast.Gt: operator.gt,
    ast.Eq: lambda one, other: math.isclose(one, other, rel_tol=1e-5, abs_tol=1e-3),  # SyntaxGym's own tolerances
}


def is_true(formula: str, surprisals: Surprisals) -> bool:
    """Evaluate a formula. Raises ValueError, with the cause, if it is none or names a region that is not there."""
    tree, regions = _parsed(formula)

    def number(node: ast.expr) -> float:
        match node:
            case ast.Constant(int() | float() as constant):
                return constant
            case ast.Name(name):
                region, condition = regions[int(name.removeprefix("r"))]
                if condition not in surprisals or (region != "*" and int(region) not in surprisals[condition]):
                    raise ValueError(f"it has no region {region} in a condition {condition}, which the formula names")
                return sum(surprisals[condition].values()) if region == "*" else surprisals[condition][int(region)]
            case ast.UnaryOp(ast.USub(), operand):
                return -number(operand)
            case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
                return _OPERATORS[type(sign)](number(left), number(right))
        raise ValueError("the formula may only add and subtract regions and numbers")

    def truth(node: ast.expr) -> bool:
        match node:
            case ast.BoolOp(connective, parts):
                truths = list(map(truth, parts))  # all of them, so that a fault in any is found
                return all(truths) if isinstance(connective, ast.And) else any(truths)
            case ast.Compare(left, [ast.Lt() | ast.Gt() | ast.Eq() as relation], [right]):
                return _OPERATORS[type(relation)](number(left), number(right))
        raise ValueError("the formula must be comparisons of two sides by <, > or =, which & and | may join")

    return truth(tree)


@cache
def _parsed(formula: str) -> tuple[ast.expr, list[tuple[str, str]]]:
    """Give the syntax tree, in which the name r0 stands for the first of the regions."""
    if len(formula) > _LONGEST:
        raise ValueError(f"the formula has over {_LONGEST:,} characters")
    if stray := re.search(r"[^\d\s.()\[\]<>=&|+-]", _REGION.sub("", formula)):
        raise ValueError(f"the formula has {stray[0]!r} outside a region, which is written as (3;%condition%)")
    regions = _REGION.findall(formula)
    numbers = iter(range(len(regions)))
    source = _REGION.sub(lambda _: f" r{next(numbers)} ", formula).translate(_AS_PYTHON)
    try:
        return ast.parse(" ".join(source.split()), mode="eval").body, regions
    except (SyntaxError, RecursionError):
        raise ValueError("the formula cannot be parsed: check its brackets, and compare by <, > or =") from None
