"""Turns a seed into a kernel, a launch and arguments."""

from random import Random

from . import syntax as s
from .case import Case, Launch
from .expressions import uint
from .interface import Interface
from .model import executed_statements
from .scope import Level, Scope, Value
from .statements import HASH, Statements

LINES = range(30, 86)  # signatures included
MIN_EXECUTED_FRACTION = 0.8  # dead code tests little


def generate(seed):
    random = Random(seed)
    while True:
        case = draft(random)
        if case.source.count("\n") in LINES and executed_fraction(case) >= MIN_EXECUTED_FRACTION:
            return case


def executed_fraction(case):
    return len(executed_statements(case)) / len(set(s.find(s.Statement, case.kernel)))


def draft(random):
    interface = Interface(random)
    body = kernel_body(Statements(random, interface), interface)

    used = set(s.find(s.Variable, body))
    parameters = [parameter for parameter in interface.parameters if parameter.variable in used]
    parameters.sort(key=lambda parameter: parameter.attribute != "buffer")
    # A helper calls only those with lower numbers.
    helpers = sorted(set(s.find(s.Function, body)), key=lambda helper: helper.name)

    def arguments(attribute):
        variables = [p.variable for p in parameters if p.attribute == attribute]
        return {variable.name: interface.arguments[variable] for variable in variables}

    launch = Launch(
        threads=(*interface.threads, 1, 1)[:3],
        group_size=(*interface.group_size, 1, 1)[:3],
        threadgroup_memory=list(arguments("threadgroup").values()),
    )
    return Case(s.Kernel("random_kernel", parameters, body, helpers), launch, arguments("buffer"))


def kernel_body(statements, interface):
    random = statements.random
    for _ in range(random.choice([0, 0, 1, 1, 2])):
        statements.add_helper()

    scope = Scope([*interface.values, Value(HASH, Level.DATA)], [*interface.inputs])
    # Real kernels often return before their first barrier.
    returns_first = statements.uses_barriers and statements.chance(0.5)
    body = statements.early_return(scope) if returns_first else []
    body += statements.function_body(scope, random.randint(12, 19) - 2 * len(statements.helpers))
    if statements.uses_barriers and not any(s.find(s.Barrier, body)):
        body += statements.exchange(scope)
    body.append(s.Assign(interface.hashes.at(interface.gid), HASH))

    on_entry = Scope(interface.values, interface.inputs)
    setup = statements.threadgroup_setup(on_entry, used=set(s.find(s.Variable, body)))
    body = [s.Declare(HASH, random.choice([uint(1), interface.gid])), *setup, *body]

    used = set(s.find(s.Variable, body))
    return [*(each for each in interface.prologue if each.variable in used), *body]
