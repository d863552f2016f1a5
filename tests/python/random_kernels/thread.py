"""Runs one thread of a kernel as ordinary sequential code.

A thread is a generator that pauses wherever it needs other threads, and says how far it has
got. Its `progress` is the path to the current statement: the index within each enclosing
block, the arm of each branch and the iteration of each loop. Progress only ever grows, in
the order of tuples, and two threads execute a statement together exactly when theirs is equal.

Numbers are Python integers, floats included. A pointer is a memory and a byte offset.
"""

import operator
import struct
from itertools import count
from typing import NamedTuple

from . import syntax as s
from .memory import Memory, SharedMemory, UndefinedBehaviour, decode


def divide(dividend, divisor):
    quotient = abs(dividend) // abs(divisor)
    return quotient if (dividend < 0) == (divisor < 0) else -quotient


OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": divide,
    "%": lambda dividend, divisor: dividend - divide(dividend, divisor) * divisor,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
BUILTINS = {
    "min": min,
    "max": max,
    "clamp": lambda value, low, high: min(max(value, low), high),
    "popcount": int.bit_count,
}
COMBINERS = {
    "add": operator.add,
    "sub": operator.sub,
    "min": min,
    "max": max,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}


def convert(value, type):
    low, high = type.bounds
    if low <= value <= high:
        return value
    if type is s.FLOAT:
        raise UndefinedBehaviour(f"{value} may be inexact as a float")
    return 1 if type is s.BOOL else (value - low) % (high - low + 1) + low


def arithmetic_result(value, type):
    converted = convert(value, type)
    if type is s.INT and converted != value:
        raise UndefinedBehaviour(f"{value} overflows an int")
    return converted


class Pause(NamedTuple):
    progress: tuple[int, ...]
    statement: s.Collective | s.Barrier
    operands: list[int]


class Thread:
    def __init__(self, variables, threadgroup_memory, executed):
        self.variables = variables
        self.threadgroup_memory = threadgroup_memory
        self.executed = executed  # a set of statements, shared by the launch

    def run(self, block, progress=()):
        """Yields a Pause to be sent its result. Returns the jump that left the block, if any."""
        for index, statement in enumerate(block):
            self.executed.add(statement)
            match statement:
                case s.Assign() | s.Declare() | s.DeclareArray() | s.AtomicUpdate():
                    self.execute(statement)
                case s.Break() | s.Continue() | s.Return():
                    return statement
                case _:
                    if jump := (yield from self.run_compound(statement, (*progress, index))):
                        return jump
        return None

    def run_compound(self, statement, progress):
        match statement:
            case s.If(condition, then, otherwise):
                if self.evaluate(condition):
                    return (yield from self.run(then, (*progress, 0)))
                return (yield from self.run(otherwise, (*progress, 1)))
            case s.For() | s.While() | s.DoWhile():
                return (yield from self.run_loop(statement, progress))
            case s.Switch():
                return (yield from self.run_switch(statement, progress))
            case s.Call():
                yield from self.run_call(statement, progress)
            case s.Collective(result, _, operands):
                values = [self.evaluate(operand) for operand in operands]
                self.variables[result] = yield Pause(progress, statement, values)
            case s.Barrier():
                yield Pause(progress, statement, [])
        return None

    def run_loop(self, loop, progress):
        if isinstance(loop, s.For):
            self.execute(loop.start)
            self.executed.update((loop.start, loop.step))
        for iteration in count():
            is_tested = iteration > 0 or not isinstance(loop, s.DoWhile)
            if is_tested and not self.evaluate(loop.condition):
                return None
            match (yield from self.run(loop.body, (*progress, iteration))):
                case s.Break():
                    return None
                case s.Return() as jump:
                    return jump
            if isinstance(loop, s.For):
                self.execute(loop.step)

    def run_switch(self, switch, progress):
        entries = {label: i for i, case in enumerate(switch.cases) for label in case.labels}
        end = len(switch.cases)
        for index in range(
            entries.get(self.evaluate(switch.selector), entries.get(None, end)), end
        ):
            if jump := (yield from self.run(switch.cases[index].body, (*progress, index))):
                return None if isinstance(jump, s.Break) else jump
        return None

    def run_call(self, call, progress):
        bindings = list(zip(call.function.parameters, call.arguments, strict=True))
        caller = self.variables
        self.variables = callee = {
            parameter.variable: self.evaluate_as(argument, parameter.variable.type)
            for parameter, argument in bindings
        }
        jump = yield from self.run(call.function.body, progress)
        caller[call.result] = self.evaluate_as(jump.value, call.result.type)
        self.variables = caller
        # References never alias each other, so copying back is as good as sharing.
        for parameter, argument in bindings:
            if parameter.by_reference:
                caller[argument] = callee[parameter.variable]

    def execute(self, statement):
        match statement:
            case s.Assign(s.Variable() as variable, value) | s.Declare(variable, value):
                self.variables[variable] = self.evaluate_as(value, variable.type)
            case s.Assign(target, value):
                memory, offset = self.address(target.pointer, target.index)
                memory.store(offset, target.type, self, self.evaluate_as(value, target.type))
            case s.AtomicUpdate(operation, target, value):
                memory, offset = self.address(target.pointer, target.index)
                operand, type = self.evaluate(value), target.type
                combine = COMBINERS[operation]
                memory.update(
                    offset, type, self, operation, lambda old: convert(combine(old, operand), type)
                )
            case s.DeclareArray():
                self.variables[statement.variable] = self.allocate(statement), 0

    def allocate(self, array):
        name, element = array.variable.name, array.variable.type.element
        zeros = bytes(array.length * element.size)
        if array.variable.type.space == "threadgroup":
            if name not in self.threadgroup_memory:
                self.threadgroup_memory[name] = SharedMemory(name, zeros, initialised=False)
            return self.threadgroup_memory[name]
        memory = Memory(name, zeros)
        for index, value in enumerate(array.values):
            memory.store(index * element.size, element, self, self.evaluate(value))
        return memory

    def evaluate(self, expression):
        # The commonest nodes come first, and without subpatterns, which are slow.
        match expression:
            case s.Variable():
                return self.variables[expression]
            case s.Literal():
                return expression.value
            case s.Binary():
                return self.evaluate_binary(expression)
            case s.Cast():
                return self.evaluate_as(expression.operand, expression.type)
            case s.Element():
                memory, offset = self.address(expression.pointer, expression.index)
                return memory.load(offset, expression.type, self)
            case s.Component(vector, index):
                return self.evaluate(vector)[index]
            case s.Builtin(name, operands):
                return BUILTINS[name](*map(self.evaluate, operands))
            case s.Select(condition, if_true, if_false):
                return self.evaluate(if_true if self.evaluate(condition) else if_false)
            case s.Logical("&&", left, right):
                return self.evaluate(left) and self.evaluate(right)
            case s.Logical("||", left, right):
                return self.evaluate(left) or self.evaluate(right)
            case s.AsType(operand, type):
                return decode(type, struct.pack(operand.type.code, self.evaluate(operand)))
            case s.Offset(pointer, offset):
                return self.address(pointer, offset)
        raise TypeError(f"not an expression: {expression}")

    def evaluate_as(self, expression, type):
        value = self.evaluate(expression)
        if expression.type is type or not isinstance(type, s.Scalar):
            return value
        if expression.type is s.FLOAT and convert(value, type) != value:
            raise UndefinedBehaviour(f"the float {value} does not fit a {type.name}")
        return convert(value, type)

    def evaluate_binary(self, binary):
        type = binary.operand_type
        left = convert(self.evaluate(binary.left), type)
        right = convert(self.evaluate(binary.right), type)
        if binary.operator in ("<<", ">>"):
            right %= 8 * type.size
        return arithmetic_result(OPERATORS[binary.operator](left, right), binary.type)

    def address(self, pointer, index):
        memory, offset = self.evaluate(pointer)
        return memory, offset + self.evaluate(index) * pointer.type.element.size
