"""Prints a tree as MSL."""

from collections import defaultdict
from itertools import count

from . import syntax as s

INDENT = "  "
LINE_WIDTH = 100
LITERAL_SUFFIXES = {s.INT: "", s.UINT: "u", s.ULONG: "ul", s.FLOAT: ".0f"}


def kernel_text(kernel):
    lines = ["#include <metal_stdlib>", "using namespace metal;", ""]
    for helper in kernel.helpers:
        lines += [*function_lines(helper.result_type.name, helper), ""]
    return "\n".join([*lines, *function_lines("kernel void", kernel), ""])


def function_lines(prefix, function):
    indices = defaultdict(count)
    lines = [f"{prefix} {function.name}("]
    for parameter in function.parameters:
        text = parameter_text(parameter, indices)
        text += ") {" if parameter is function.parameters[-1] else ", "
        if len(lines[-1]) + len(text) > LINE_WIDTH:
            lines.append(2 * INDENT)
        lines[-1] += text
    return [*map(str.rstrip, lines), *block_lines(function.body), "}"]


def parameter_text(parameter, indices):
    variable, attribute = parameter.variable, parameter.attribute
    type = variable.type.name
    if parameter.by_reference:
        type = f"{'constant' if attribute else 'thread'} {type}&"
    if attribute in ("buffer", "threadgroup"):
        attribute += f"({next(indices[attribute])})"
    return f"{type} {variable.name}" + (f" [[{attribute}]]" if attribute else "")


def block_lines(block):
    return [INDENT + line for statement in block for line in statement_lines(statement)]


def statement_lines(statement):
    match statement:
        case s.If(condition, [s.Break() | s.Continue() | s.Return() as jump], []):
            return [f"if ({text_of(condition)}) {simple_statement_text(jump)};"]
        case s.If(condition, then, otherwise):
            else_lines = ["} else {", *block_lines(otherwise)] if otherwise else []
            return [f"if ({text_of(condition)}) {{", *block_lines(then), *else_lines, "}"]
        case s.For(start, condition, step, body):
            head = [simple_statement_text(start), text_of(condition), simple_statement_text(step)]
            return [f"for ({'; '.join(head)}) {{", *block_lines(body), "}"]
        case s.While(condition, body):
            return [f"while ({text_of(condition)}) {{", *block_lines(body), "}"]
        case s.DoWhile(condition, body):
            return ["do {", *block_lines(body), f"}} while ({text_of(condition)});"]
        case s.Switch(selector, cases):
            lines = [line for case in cases for line in case_lines(case)]
            return [f"switch ({text_of(selector)}) {{", *lines, "}"]
    return [simple_statement_text(statement) + ";"]


def case_lines(case):
    labels = " ".join("default:" if label is None else f"case {label}:" for label in case.labels)
    return [f"{labels} {{", *block_lines(case.body), "}"]


def simple_statement_text(statement):
    match statement:
        case s.Declare(variable, value):
            return f"{variable.type.name} {variable.name} = {text_of(value)}"
        case s.DeclareArray(variable, length, _) if variable.type.space == "threadgroup":
            return f"{variable.type.pointee_name} {variable.name}[{length}]"
        case s.DeclareArray(variable, length, values):
            element = variable.type.element
            return f"{element.name} {variable.name}[{length}] = {{{list_text(values)}}}"
        case s.Assign(s.Element() as target, value) if target.pointer.type.atomic:
            return atomic_text("store", target, value)
        case s.Assign(target, s.Binary(operator, left, right) as value) if (
            left is target and value.type is not s.BOOL
        ):
            return f"{text_of(target)} {operator}= {text_of(right)}"
        case s.Assign(target, s.Offset(pointer, offset)) if pointer is target:
            return f"{text_of(target)} += {text_of(offset)}"
        case s.Assign(target, value):
            return f"{text_of(target)} = {text_of(value)}"
        case s.AtomicUpdate(operation, target, value):
            return atomic_text(f"fetch_{operation}", target, value)
        case s.Collective(result, name, operands):
            vote_to_bits = "(ulong)" if result.type is s.ULONG else ""
            return f"{result.type.name} {result.name} = {vote_to_bits}{name}({list_text(operands)})"
        case s.Call(result, function, arguments):
            return f"{result.type.name} {result.name} = {function.name}({list_text(arguments)})"
        case s.Barrier():
            return "threadgroup_barrier(mem_flags::mem_threadgroup)"
        case s.Break():
            return "break"
        case s.Continue():
            return "continue"
        case s.Return(value):
            return "return" if value is None else f"return {text_of(value)}"
    raise TypeError(f"not a statement: {statement}")


def atomic_text(operation, target, *values):
    operands = list_text([s.Offset(target.pointer, target.index), *values])
    return f"atomic_{operation}_explicit({operands}, memory_order_relaxed)"


def text_of(expression):
    match expression:
        case s.Literal(value, s.BOOL):
            return "true" if value else "false"
        case s.Literal(value, type) if type in LITERAL_SUFFIXES:
            return f"{value}{LITERAL_SUFFIXES[type]}"
        case s.Literal(value, type):
            return f"{type.name}({value})"
        case s.Variable(name):
            return name
        case s.Binary(operator, left, right) | s.Logical(operator, left, right):
            return f"{operand_text(left)} {operator} {operand_text(right)}"
        case s.Offset(pointer, offset):
            return f"{operand_text(pointer)} + {operand_text(offset)}"
        case s.Select(condition, if_true, if_false):
            return f"{operand_text(condition)} ? {operand_text(if_true)} : {operand_text(if_false)}"
        case s.Cast(operand, s.Pointer() as type):
            return f"({type.name}){operand_text(operand)}"
        case s.Cast(operand, type):
            return f"{type.name}({text_of(operand)})"
        case s.AsType(operand, type):
            return f"as_type<{type.name}>({text_of(operand)})"
        case s.Component(vector, index):
            return f"{operand_text(vector)}.{'xyzw'[index]}"
        case s.Builtin(name, operands):
            return f"{name}({list_text(operands)})"
        case s.Element(pointer) if pointer.type.atomic:
            return atomic_text("load", expression)
        case s.Element(pointer, index):
            return f"{operand_text(pointer)}[{text_of(index)}]"
    raise TypeError(f"not an expression: {expression}")


def operand_text(expression):
    match expression:
        case s.Binary() | s.Logical() | s.Offset() | s.Select() | s.Cast(type=s.Pointer()):
            return f"({text_of(expression)})"
    return text_of(expression)


def list_text(expressions):
    return ", ".join(map(text_of, expressions))
