"""The subset of MSL that random kernels are written in, as a typed tree.

Expressions have no effects and involve one thread only. Calls and collectives are statements,
so the order of evaluation within an expression never matters.
"""

from __future__ import annotations

from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property
from typing import NamedTuple

node = dataclass(frozen=True, eq=False)


class Bounds(NamedTuple):
    low: int
    high: int

    def within(self, other):
        return other.low <= self.low and self.high <= other.high


# Types


@node
class Scalar:
    name: str
    size: int
    code: str  # as in `struct` and NumPy
    bounds: Bounds


BOOL = Scalar("bool", 1, "?", Bounds(0, 1))
UCHAR = Scalar("uchar", 1, "B", Bounds(0, 2**8 - 1))
USHORT = Scalar("ushort", 2, "H", Bounds(0, 2**16 - 1))
INT = Scalar("int", 4, "i", Bounds(-(2**31), 2**31 - 1))
UINT = Scalar("uint", 4, "I", Bounds(0, 2**32 - 1))
ULONG = Scalar("ulong", 8, "Q", Bounds(0, 2**64 - 1))
# Floats hold integers far enough below 2^24 to stay exact however fast maths regroups them.
FLOAT = Scalar("float", 4, "f", Bounds(-(2**20), 2**20))

INTEGERS = (UCHAR, USHORT, INT, UINT, ULONG)


def common_type(*types):
    """C++'s integer promotions and usual arithmetic conversions."""
    return next((type for type in (FLOAT, ULONG, UINT) if type in types), INT)


@dataclass(frozen=True)
class Vector:
    element: Scalar
    width: int

    @property
    def name(self):
        return f"{self.element.name}{self.width}"

    @property
    def size(self):
        return self.element.size * self.width

    @property
    def code(self):
        return self.element.code * self.width


@dataclass(frozen=True)
class Pointer:
    element: Scalar | Vector
    space: str
    const: bool = False
    atomic: bool = False

    @property
    def pointee_name(self):
        return f"{self.space} {'const ' * self.const}{'atomic_' * self.atomic}{self.element.name}"

    @property
    def name(self):
        return f"{self.pointee_name}*"


# Expressions

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


def _builds(operator):
    def build(left, right):
        if isinstance(right, int):
            right = Literal(right, common_type(left.type))
        return Binary(operator, left, right)

    return build


class Expression:
    """Python's operators build the MSL operators of the same name; `//` builds `/`."""

    __add__, __sub__, __mul__, __floordiv__, __mod__ = map(_builds, "+-*/%")
    __and__, __or__, __xor__, __lshift__, __rshift__ = map(_builds, ["&", "|", "^", "<<", ">>"])
    __lt__, __le__, __gt__, __ge__, equals, differs_from = map(_builds, COMPARISONS)

    def at(self, index):
        return Element(self, Literal(index, UINT) if isinstance(index, int) else index)

    def to(self, type):
        return self if self.type == type else Cast(self, type)

    def punned(self, element):
        return self.to(replace(self.type, element=element))


@node
class Literal(Expression):
    value: int
    type: Scalar


@node
class Variable(Expression):
    name: str
    type: Scalar | Vector | Pointer
    # Covers every value it ever holds, if that says more than the type. Vectors have a list.
    bounds: Bounds | list[Bounds] | None = None


@node
class Binary(Expression):
    operator: str
    left: Expression
    right: Expression

    @cached_property
    def operand_type(self):
        if self.operator in ("<<", ">>"):
            return common_type(self.left.type)
        return common_type(self.left.type, self.right.type)

    @cached_property
    def type(self):
        return BOOL if self.operator in COMPARISONS else self.operand_type


@node
class Logical(Expression):
    operator: str  # && or ||
    left: Expression
    right: Expression
    type = BOOL


@node
class Select(Expression):
    """`?:` with arms of one type. Only the chosen arm is evaluated."""

    condition: Expression
    if_true: Expression
    if_false: Expression

    @property
    def type(self):
        return self.if_true.type


@node
class Cast(Expression):
    operand: Expression
    type: Scalar | Pointer


@node
class AsType(Expression):
    operand: Expression
    type: Scalar | Vector


@node
class Component(Expression):
    vector: Expression
    index: int

    @property
    def type(self):
        return self.vector.type.element


@node
class Builtin(Expression):
    """A library function whose operands and result all have one type."""

    name: str
    operands: tuple[Expression, ...]

    @property
    def type(self):
        return self.operands[0].type


@node
class Offset(Expression):
    pointer: Expression
    count: Expression

    @property
    def type(self):
        return self.pointer.type


@node
class Element(Expression):
    pointer: Expression
    index: Expression

    @cached_property
    def type(self):
        return self.pointer.type.element


# Statements. A block is a list of them.


@node
class Declare:
    variable: Variable
    value: Expression


@node
class DeclareArray:
    """A private array is zero beyond its `values`; a threadgroup array has none."""

    variable: Variable
    length: int
    values: tuple[Expression, ...] = ()


@node
class Assign:
    target: Variable | Element
    value: Expression


@node
class AtomicUpdate:
    operation: str  # as in atomic_fetch_<operation>_explicit
    target: Element
    value: Expression


@node
class Collective:
    result: Variable
    name: str
    operands: tuple[Expression, ...] = ()


@node
class Barrier:
    pass


@node
class Call:
    result: Variable
    function: Function
    arguments: tuple[Expression, ...]


@node
class If:
    condition: Expression
    then: list
    otherwise: list = ()


@node
class For:
    start: Declare
    condition: Expression
    step: Assign
    body: list


@node
class While:
    condition: Expression
    body: list


@node
class DoWhile:
    condition: Expression
    body: list


@node
class SwitchCase:
    """Falls into the next case unless its body jumps."""

    labels: tuple[int | None, ...]  # None is `default`
    body: list


@node
class Switch:
    selector: Expression
    cases: list[SwitchCase]


@node
class Break:
    pass


@node
class Continue:
    pass


@node
class Return:
    value: Expression | None = None


Statement = (
    Declare | DeclareArray | Assign | AtomicUpdate | Collective | Barrier | Call
    | If | For | While | DoWhile | Switch | Break | Continue | Return
)  # fmt: skip


# Functions


@node
class Parameter:
    variable: Variable
    by_reference: bool = False
    attribute: str | None = None  # kernels only: "buffer", "threadgroup" or a position's name


@node
class Function:
    name: str
    parameters: list[Parameter]
    body: list
    result_type: Scalar


@node
class Kernel:
    name: str
    parameters: list[Parameter]
    body: list
    helpers: list[Function]


def find(kind, tree):
    """Yields the nodes of a given class in a tree, and in the functions that it calls."""
    if isinstance(tree, kind):
        yield tree
    if isinstance(tree, list | tuple):
        for child in tree:
            yield from find(kind, child)
    elif is_dataclass(tree) and not isinstance(tree, Scalar | Variable):
        for field in fields(tree):
            yield from find(kind, getattr(tree, field.name))
