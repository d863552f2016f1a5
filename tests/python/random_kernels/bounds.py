"""Interval arithmetic over expressions.

It lets the generator leave an index or a signed sum as it is whenever that is safe. Masking
every one would hide from the compiler the strides that it is meant to find.
"""

from . import syntax as s
from .syntax import Bounds

STORED_FLOATS = Bounds(-100, 100)


def bounds_of(expression):
    bounds = unwrapped_bounds(expression)
    return bounds if bounds.within(expression.type.bounds) else expression.type.bounds


def overflows(expression):
    """Whether the outermost operation may leave a type that does not wrap around."""
    type = expression.type
    return type in (s.INT, s.FLOAT) and not unwrapped_bounds(expression).within(type.bounds)


def unwrapped_bounds(expression):
    match expression:
        case s.Literal(value):
            return Bounds(value, value)
        case s.Variable(bounds=Bounds() as bounds):
            return bounds
        case s.Component(s.Variable(bounds=list() as bounds), index):
            return bounds[index]
        case s.Element(type=s.FLOAT):
            return STORED_FLOATS
        case s.Cast(operand):
            return bounds_of(operand)
        case s.Select(_, if_true, if_false):
            return hull(*bounds_of(if_true), *bounds_of(if_false))
        case s.Builtin("min" | "max" as name, (left, right)):
            return Bounds(*map(min if name == "min" else max, bounds_of(left), bounds_of(right)))
        case s.Builtin("clamp", (_, low, high)):
            return Bounds(bounds_of(low).low, bounds_of(high).high)
        case s.Builtin("popcount"):
            return Bounds(0, 8 * expression.type.size)
        case s.Binary(operator, left, right, type=type) if type is not s.BOOL:
            return binary_bounds(
                operator, bounds_of(left.to(type)), bounds_of(right.to(type)), type
            )
    return expression.type.bounds


def binary_bounds(operator, left, right, type):
    natural = left.low >= 0 and right.low >= 0
    valid_shift = right.within(Bounds(0, 8 * type.size - 1))
    match operator:
        case "+":
            return Bounds(left.low + right.low, left.high + right.high)
        case "-":
            return Bounds(left.low - right.high, left.high - right.low)
        case "*":
            return hull(*(a * b for a in left for b in right))
        case "/" if natural and right.low > 0:
            return Bounds(left.low // right.high, left.high // right.low)
        case "%" if right.low > 0:
            return Bounds(0 if natural else 1 - right.high, min(max(left.high, 0), right.high - 1))
        case "&" if right.low >= 0:
            return Bounds(0, min(left.high, right.high) if natural else right.high)
        case "|" | "^" if natural:
            return Bounds(0, 2 ** max(left.high, right.high).bit_length() - 1)
        case "<<" if valid_shift:
            return hull(*(a << b for a in left for b in right))
        case ">>" if valid_shift:
            return hull(*(a >> b for a in left for b in right))
    return type.bounds


def hull(*values):
    return Bounds(min(values), max(values))
