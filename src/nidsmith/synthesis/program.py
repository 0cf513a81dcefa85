"""Relations compiled to a list of vector instructions, which run several times faster than NumPy does."""

# ruff: noqa: E701

from collections.abc import Iterable
from functools import partial

import numba
import numpy as np

from nidsmith.schema.formula import evaluate
from nidsmith.schema.relation import Relation
from nidsmith.schema.schema import Schema
from nidsmith.schema.validity import ABSOLUTE_TOLERANCE, FLOAT_NOISE, RELATIVE_TOLERANCE

BLOCK = 512
ADD, SUBTRACT, MULTIPLY, DIVIDE, LESS, AT_MOST, EQUAL, MIN, MAX, FLOOR, ROUND, SQRT, WHERE = range(13)
# These change a column in place.
SET, LOWER, RAISE, FLAG_ABOVE, FLAG_NOT_FINITE = range(13, 18)
_MOVES = {"=": SET, "<=": LOWER, ">=": RAISE}
_CODES = {
    "+": ADD, "-": SUBTRACT, "*": MULTIPLY, "/": DIVIDE, "<": LESS, "<=": AT_MOST, "==": EQUAL,
    "min": MIN, "max": MAX, "floor": FLOOR, "sqrt": SQRT, "where": WHERE,
}  # fmt: skip


class Program:
    """Operands from 0 up are columns of the rows; negative ones are constants and intermediate results."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self._code: list[tuple[int, ...]] = []
        self._scratch: list[float] = []
        self._known: dict[tuple[float, ...], int] = {}
        self._operations = {name: partial(self.apply, code) for name, code in _CODES.items()} | {
            "number": self.number,
            ">": lambda a, b: self.apply(LESS, b, a),
            ">=": lambda a, b: self.apply(AT_MOST, b, a),
        }

    def number(self, value: float) -> int:
        if (value,) not in self._known:
            self._scratch.append(value)
            self._known[value,] = -len(self._scratch)
        return self._known[value,]

    def apply(self, code: int, *operands: int) -> int:
        """The operand that holds the result. One that is already at hand is not computed again."""
        if (key := (code, *operands)) not in self._known:
            self._scratch.append(np.nan)
            self._known[key] = -len(self._scratch)
            self._code.append((code, self._known[key], *(operands * 3)[:3]))
        return self._known[key]

    def change(self, code: int, column: int, *operands: int) -> None:
        self._code.append((code, column, *(operands * 3)[:3]))
        self._known = {key: result for key, result in self._known.items() if column not in key[1:]}

    def right_side(self, relation: Relation) -> int:
        return evaluate(relation.tree, self.schema.index.__getitem__, self._operations)  # type: ignore[arg-type]

    def enforce(self, relation: Relation, column: int | None = None) -> None:
        """As `validity.enforce`, on the relation's feature or on another column."""
        limit = self.right_side(relation)
        if self.schema[relation.feature].is_whole:
            noise = self.number(FLOAT_NOISE)
            if relation.op == "=":
                limit = self.apply(ROUND, limit)
            elif relation.op == "<=":
                limit = self.apply(FLOOR, self.apply(ADD, limit, noise))
            else:
                below = self.apply(FLOOR, self.apply(SUBTRACT, noise, limit))
                limit = self.apply(SUBTRACT, self.number(0.0), below)
        self.change(
            _MOVES[relation.op], self.schema.index[relation.feature] if column is None else column, limit
        )

    def confine(self, column: int, low: float, high: float, decimals: int | None) -> None:
        if decimals == 0:
            self.change(SET, column, self.apply(ROUND, column))
        elif decimals:
            scale = self.number(10.0**decimals)
            self.change(
                SET, column, self.apply(DIVIDE, self.apply(ROUND, self.apply(MULTIPLY, column, scale)), scale)
            )
        self.change(RAISE, column, self.number(low))
        self.change(LOWER, column, self.number(high))

    def flag_invalid(self, flags: int, must_be_finite: Iterable[int]) -> None:
        """Set the column `flags` for rows that the relations have left invalid."""
        for relation in self.schema.relations:
            value, limit = self.schema.index[relation.feature], self.right_side(relation)
            if relation.op != ">=":
                self.change(FLAG_ABOVE, flags, value, limit)
            if relation.op != "<=":
                self.change(FLAG_ABOVE, flags, limit, value)
        for name in dict.fromkeys(relation.feature for relation in self.schema.relations):
            value, (low, high) = self.schema.index[name], self.schema[name].bounds
            self.change(RAISE, flags, self.apply(LESS, value, self.number(low)))
            if np.isfinite(high):
                self.change(RAISE, flags, self.apply(LESS, self.number(high), value))
        for column in must_be_finite:
            self.change(FLAG_NOT_FINITE, flags, column)

    def compiled(self) -> "partial[None]":
        """A function that changes `columns`, a C-ordered array of columns by rows, in place."""
        code = np.array(self._code, np.int64).reshape(-1, 5)
        last_use = {operand: step for step, line in enumerate(self._code) for operand in line[1:]}
        constants = [-1 - index for index, value in enumerate(self._scratch) if not np.isnan(value)]
        slots = {operand: -1 - index for index, operand in enumerate(constants)}
        # Slots are reused as soon as they are free, which keeps them in the processor's cache.
        free, count = list[int](), len(slots)
        for step, (_, *operands) in enumerate(self._code):
            if operands[0] < 0:
                count += not free
                slots[operands[0]] = free.pop() if free else -count
            code[step, 1:] = [slots.get(operand, operand) for operand in operands]
            free += [slots[o] for o in set(operands) if o < 0 and last_use[o] == step and o not in constants]
        return partial(_run, code, np.array([self._scratch[-1 - o] for o in constants], float), count)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _run(code: np.ndarray, constants: np.ndarray, slots: int, columns: np.ndarray) -> None:
    scratch = np.empty((slots, BLOCK))
    for slot in range(len(constants)):
        for i in range(BLOCK):
            scratch[slot, i] = constants[slot]
    for start in range(0, columns.shape[1], BLOCK):
        size = min(BLOCK, columns.shape[1] - start)
        for step in range(len(code)):
            o, a, b, c = code[step, 1], code[step, 2], code[step, 3], code[step, 4]
            _execute(
                code[step, 0],
                size,
                columns[o, start:] if o >= 0 else scratch[-1 - o],
                columns[a, start:] if a >= 0 else scratch[-1 - a],
                columns[b, start:] if b >= 0 else scratch[-1 - b],
                columns[c, start:] if c >= 0 else scratch[-1 - c],
            )


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _execute(code: int, size: int, out: np.ndarray, a: np.ndarray, b: np.ndarray, c: np.ndarray) -> None:
    """One loop for each instruction, so that each is vectorised. Adding zero turns -0.0 into 0.0."""
    # fmt: off
    if code == ADD:
        for i in range(size): out[i] = a[i] + b[i]
    elif code == SUBTRACT:
        for i in range(size): out[i] = a[i] - b[i]
    elif code == MULTIPLY:
        for i in range(size): out[i] = a[i] * b[i]
    elif code == DIVIDE:
        for i in range(size): out[i] = a[i] / b[i]
    elif code == LESS:
        for i in range(size): out[i] = a[i] < b[i]
    elif code == AT_MOST:
        for i in range(size): out[i] = a[i] <= b[i]
    elif code == EQUAL:
        for i in range(size): out[i] = a[i] == b[i]
    elif code == MIN:
        for i in range(size): out[i] = a[i] if (a[i] < b[i]) | (a[i] != a[i]) else b[i]
    elif code == MAX:
        for i in range(size): out[i] = a[i] if (a[i] > b[i]) | (a[i] != a[i]) else b[i]
    elif code == FLOOR:
        for i in range(size): out[i] = np.floor(a[i])
    elif code == ROUND:
        for i in range(size): out[i] = np.rint(a[i]) + 0.0
    elif code == SQRT:
        for i in range(size): out[i] = np.sqrt(0.0 if a[i] < 0 else a[i])
    elif code == WHERE:
        for i in range(size):
            yes, no = b[i], c[i]
            out[i] = yes if a[i] != 0 else no
    elif code == SET:
        for i in range(size): out[i] = a[i]
    elif code == LOWER:
        for i in range(size): out[i] = a[i] if out[i] > a[i] else out[i]
    elif code == RAISE:
        for i in range(size): out[i] = a[i] if out[i] < a[i] else out[i]
    elif code == FLAG_ABOVE:
        for i in range(size):
            out[i] += a[i] - b[i] > RELATIVE_TOLERANCE * min(abs(a[i]), abs(b[i])) + ABSOLUTE_TOLERANCE
    elif code == FLAG_NOT_FINITE:
        for i in range(size): out[i] += a[i] - a[i] != 0
    # fmt: on
