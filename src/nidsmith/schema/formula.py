"""The arithmetic in which relations are written: a small, safe subset of Python expressions.

A name is a feature; a name that is no identifier goes in quotes. Comparisons give 1 or 0.
"""

import ast
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np

from nidsmith.errors import InputError

MAX_LENGTH = 600
# A tree is a number, a feature's name, or (operation, *operands).
Tree = float | str | tuple[Any, ...]
Operations = Mapping[str, Callable[..., Any]]

_OPERATORS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==",
}  # fmt: skip
_ARITY = {"min": 2, "max": 2, "floor": 1, "sqrt": 1, "where": 3}

ON_ARRAYS: Operations = {
    "number": np.float64,
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "<": lambda a, b: (a < b) * 1.0,
    "<=": lambda a, b: (a <= b) * 1.0,
    ">": lambda a, b: (a > b) * 1.0,
    ">=": lambda a, b: (a >= b) * 1.0,
    "==": lambda a, b: (a == b) * 1.0,
    "min": np.minimum,
    "max": np.maximum,
    "floor": np.floor,
    "sqrt": lambda a: np.sqrt(np.maximum(a, 0.0)),
    "where": lambda condition, a, b: np.where(condition != 0, a, b),
}


@cache
def parse_formula(text: str) -> Tree:
    if len(text) > MAX_LENGTH:
        raise InputError(f"a formula is longer than the limit of {MAX_LENGTH} characters")
    try:
        return _convert(ast.parse(text.strip(), mode="eval").body)
    except SyntaxError, ValueError, OverflowError, RecursionError, MemoryError:
        raise InputError(
            f"cannot read the formula {text!r}: use names, numbers, + - * /, comparisons, {', '.join(_ARITY)}"
        ) from None


def _convert(node: ast.expr) -> Tree:
    match node:
        case ast.Name(id=name) | ast.Constant(value=str(name)):
            return name
        case ast.Constant(value=int(number) | float(number)):
            return float(number)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return ("-", 0.0, _convert(operand))
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return (_OPERATORS[type(op)], _convert(left), _convert(right))
        case ast.Compare(left=left, ops=[test], comparators=[right]) if type(test) in _OPERATORS:
            return (_OPERATORS[type(test)], _convert(left), _convert(right))
        case ast.Call(func=ast.Name(id=name), args=args, keywords=[]) if _ARITY.get(name) == len(args):
            return (name, *map(_convert, args))
    raise SyntaxError


def names_in(tree: Tree) -> frozenset[str]:
    if isinstance(tree, tuple):
        return frozenset().union(*map(names_in, tree[1:]))
    return frozenset([tree] if isinstance(tree, str) else [])


def evaluate(tree: Tree, column: Callable[[str], Any], operations: Operations = ON_ARRAYS) -> Any:
    """The formula's value. Other `operations` compute it over other things than arrays, such as intervals."""
    if isinstance(tree, str):
        return column(tree)
    if isinstance(tree, float):
        return operations["number"](tree)
    operands = [evaluate(operand, column, operations) for operand in tree[1:]]
    with np.errstate(all="ignore"):
        return operations[tree[0]](*operands)
