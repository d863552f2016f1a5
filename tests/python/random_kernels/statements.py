"""Random statements. Each maker returns a list of them and adds what they declare to the scope.

Every thread keeps a running hash `h` of its variables and of the path that it took, and
stores it just before it returns.
"""

from itertools import count

from . import syntax as s
from .bounds import bounds_of, hull, unwrapped_bounds
from .case import SIMD_WIDTH
from .expressions import Expressions, as_integer, builtin, converted, convertible, uint
from .interface import ATOMIC_OPERATIONS, COUNTERS_PER_OPERATION
from .scope import Array, Level, Scope, Value
from .syntax import Bounds

HASH = s.Variable("h", s.UINT)
MAX_DEPTH = 4
MAX_REPEATS = 48  # of one statement in one thread, to keep the model quick
MAX_TRIPS = 6
FLOAT_VARIABLES = Bounds(-1000, 1000)


def hashed(*values):
    """`h = h * 31 + value` loses nothing: a wrong value never cancels out by itself."""
    result = HASH
    for value in values:
        if value.type is s.ULONG:
            value %= 2**32 - 5  # a prime, so that the upper half counts
        result = result * 31 + as_integer(value).to(s.UINT)
    return [s.Assign(HASH, result)] if values else []


class Statements(Expressions):
    def __init__(self, random, interface):
        super().__init__(random, interface)
        self.serial_numbers = count()
        self.helpers = []
        self.budget = 0  # statements left to make
        # Leaving features out lets the others appear in depth, and keeps some kernels simple.
        self.uses_collectives = self.chance(0.65)
        self.uses_barriers = self.chance(0.45)
        self.uses_atomics = self.chance(0.35)
        self.uses_returns = self.chance(0.6)

    def variable(self, prefix, type, bounds=None):
        return s.Variable(f"{prefix}{next(self.serial_numbers)}", type, bounds)

    # Blocks

    def statement(self, scope):
        self.budget -= 1
        may_nest = scope.depth < MAX_DEPTH and self.budget > 0
        may_repeat = 3 * scope.repeats <= MAX_REPEATS
        collectives = self.uses_collectives and scope.allows_collectives
        barriers = self.uses_barriers and scope.in_kernel
        make = self.weighted(
            {
                self.hash_update: 2,
                self.constant_declaration: 1.5,
                self.variable_declaration: 1.5 if len(scope.assignable) < 3 else 0.3,
                self.assignment: 4 * bool(scope.assignable) * bool(scope.depth),
                self.array_declaration: 0.7 * (scope.depth < 2 and len(scope.private_arrays) < 2),
                self.array_store: 4 * bool(scope.private_arrays),
                self.pointer_choice: 0.5 + len(scope.private_arrays),
                self.wide_load: 1,
                self.output_store: 2.5 * scope.in_kernel,
                self.atomic_update: 3 * (self.uses_atomics and scope.in_kernel),
                self.call: 3 * bool(self.callable_helpers(scope)),
                self.reduction: 3.5 * collectives,
                self.vote: 2 * collectives,
                self.shuffle: 2 * collectives,
                self.threadgroup_write: 2.5 * (barriers and not scope.reads_threadgroup),
                self.exchange: (3 + 6 * scope.depth) * (barriers and scope.converged),
                self.branch: 6 * may_nest,
                self.loop: (7 if scope.depth else 12) * (may_nest and may_repeat),
                self.switch: 4 * (may_nest and self.budget > 3),
                self.conditional_jump: 8 * bool(scope.jumps),
                self.early_return: (0.7 + 0.5 * scope.depth) * self.uses_returns
                + 3 * (not scope.in_kernel),
            }
        )
        return make(scope)

    def block(self, scope, most=3):
        statements = self.statement(scope)
        for _ in range(self.random.randrange(most)):
            if self.budget > 0:
                statements += self.statement(scope)
        return statements + self.hash_locals(scope)

    def function_body(self, scope, budget):
        self.budget, statements = budget, []
        while self.budget > 0:
            statements += self.statement(scope)
        return statements + self.hash_locals(scope)

    def hash_locals(self, scope):
        statements = []
        for array in scope.private_arrays:
            if array.pointer in scope.unhashed:
                scope.unhashed.remove(array.pointer)
                statements += hashed(*(array.pointer.at(i) for i in range(array.length)))
        return statements + hashed(*scope.unhashed)

    # Variables

    def hash_update(self, scope):
        return hashed(self.number(scope, self.level()))

    def constant_declaration(self, scope):
        level = self.level()
        return [self.define(scope, self.number(scope, level), level)]

    def define(self, scope, value, level):
        variable = self.variable("c", value.type, bounds_of(value))
        scope.add(variable, level)
        return s.Declare(variable, value)

    def variable_declaration(self, scope, type=None):
        type, level = type or self.random.choice([*s.INTEGERS, s.FLOAT]), self.level()
        variable = self.variable("v", type, FLOAT_VARIABLES if type is s.FLOAT else None)
        value = self.storable(self.number(scope, level, 1), variable)
        scope.add(variable, max(level, Level.SIMDGROUP), assigned_from=level)
        return [s.Declare(variable, value)]

    def assignment(self, scope):
        target = self.random.choice(scope.assignable)
        return [self.update(target.expression, scope, target.assigned_from)]

    def update(self, target, scope, level):
        value = self.number(scope, level, self.random.randint(0, 2))
        if self.chance(0.7):
            value = self.combined(self.random.choice("+++-*^"), target, value)
        return s.Assign(target, self.storable(value, target))

    def storable(self, value, target):
        value = convertible(value, target.type)
        if target.type is s.FLOAT and not bounds_of(value).within(FLOAT_VARIABLES):
            return builtin("clamp", value.to(s.FLOAT), *FLOAT_VARIABLES)
        return value

    # Memory

    def array_declaration(self, scope):
        if scope.private_arrays:
            element = scope.private_arrays[0].element  # so that a pointer can choose either
        else:
            element = self.random.choice([s.UINT, s.UINT, *s.INTEGERS])
        pointer, length = (
            self.variable("a", s.Pointer(element, "thread")),
            self.random.randint(2, 8),
        )
        values = [
            converted(self.leaf(scope, self.level()), element)
            for _ in range(min(length, self.random.randint(0, 4)))
        ]
        scope.arrays.append(Array(pointer, length, Level.SIMDGROUP))
        scope.unhashed.append(pointer)
        return [s.DeclareArray(pointer, length, tuple(values)), *self.array_store(scope)]

    def array_store(self, scope):
        target = self.element(self.random.choice(scope.private_arrays), scope, self.level())
        return [self.update(target, scope, self.level())]

    def pointer_choice(self, scope):
        first = self.random.choice(scope.private_arrays or scope.arrays)
        peers = [a for a in scope.arrays if a is not first and a.pointer.type == first.pointer.type]
        if peers:
            second = self.random.choice(peers)
        else:
            second = Array(s.Offset(first.pointer, uint(1)), first.length - 1, first.level)
        if second.length == 0:
            return self.hash_update(scope)
        level, pointer = self.level(), self.variable("p", first.pointer.type)
        choice = s.Select(self.condition(scope, level), first.pointer, second.pointer)
        array = Array(
            pointer, min(first.length, second.length), max(level, first.level, second.level)
        )
        element = self.element(array, scope, self.level())
        use = [self.update(element, scope, self.level())] if array.is_private else hashed(element)
        scope.arrays.append(array)
        return [s.Declare(pointer, choice), *use]

    def wide_load(self, scope):
        """Neighbouring elements, one by one or as a vector."""
        array, width = self.random.choice(self.interface.inputs), self.random.choice([2, 4])
        index = self.thread_index() if self.chance(0.5) else self.index_pattern(scope)
        index = self.below(array.length // width, index)
        if array.element is not s.UINT or self.chance(0.4):
            return hashed(*(array.pointer.at(index * width + k) for k in range(width)))
        vector = self.variable("w", s.Vector(s.UINT, width))
        for k in range(width):
            scope.add(s.Component(vector, k), Level.DATA)
        return [s.Declare(vector, array.pointer.punned(vector.type).at(index))]

    def output_store(self, scope):
        return [self.update(self.output_element(scope), scope, self.level())]

    def atomic_update(self, scope):
        operation = self.random.choice(ATOMIC_OPERATIONS)
        first = ATOMIC_OPERATIONS.index(operation) * COUNTERS_PER_OPERATION
        return [self.atomic(scope, operation, self.interface.counters, first)]

    def atomic(self, scope, operation, counters, first=0):
        index = self.small(COUNTERS_PER_OPERATION, scope, self.level())
        value = self.integer(scope, self.level()).to(counters.type.element)
        return s.AtomicUpdate(operation, counters.at(index + first if first else index), value)

    # Threadgroup memory. A thread writes only its own elements, and reads those of others only
    # within an exchange.

    def threadgroup_setup(self, scope, used):
        """Comes before any return, so that every element has a value."""
        interface, statements = self.interface, []
        for tile in interface.tiles:
            if tile.pointer in used:
                value = self.integer(scope, Level.LANE)
                statements.append(s.Assign(tile.pointer.at(tile.own_index), value))
        if interface.tally in used:
            i = self.variable("i", s.UINT)
            fill = s.Assign(interface.tally.at(i), i * 0x3FFF_FFFF)
            step = s.Assign(i, i + interface.group_threads)
            loop = s.For(s.Declare(i, interface.lid), i < COUNTERS_PER_OPERATION, step, [fill])
            statements += [loop, s.Barrier()]
        return statements

    def threadgroup_write(self, scope):
        interface = self.interface
        if self.chance(0.3):
            return [self.atomic(scope, interface.tally_operation, interface.tally)]
        tile = self.random.choice(interface.tiles)
        return [self.update(tile.pointer.at(tile.own_index), scope, Level.DATA)]

    def exchange(self, scope):
        write = self.threadgroup_write(scope)
        # No jump may skip the closing barrier, just as in a divergent block.
        inner = scope.nested(Level.LANE, reads_threadgroup=True)
        reads = [self.define(inner, self.threadgroup_load(inner), Level.DATA)]
        reads += self.block(inner, 2) if self.chance(0.5) else self.hash_locals(inner)
        return [*write, s.Barrier(), *reads, s.Barrier()]

    # Collectives

    def collective(self, scope, name, operands, type, level, bounds=None):
        result = self.variable("s", type, bounds)
        scope.add(result, level)
        return s.Collective(result, f"simd_{name}", tuple(operands))

    def collective_operand(self, scope):
        value = self.number(scope, self.level(), 1)
        return value.to(s.UINT) if value.type in (s.BOOL, s.ULONG) else value

    def reduction(self, scope):
        sums = ["sum", "sum", "prefix_inclusive_sum", "prefix_exclusive_sum"]
        name = self.random.choice([*sums, "min", "max", "and", "or", "xor", "broadcast_first"])
        value = self.collective_operand(scope)
        bounds = bounds_of(value)
        if name in sums:
            bounds = hull(0, *unwrapped_bounds(value * SIMD_WIDTH))
            if not bounds.within(value.type.bounds):
                wraps = value.type not in (s.INT, s.FLOAT)
                value, bounds = value if wraps else converted(value, s.UINT), None
        elif name in ("and", "or", "xor"):
            value, bounds = as_integer(value), None
        level = Level.DATA if name.startswith("prefix") else Level.SIMDGROUP
        return [self.collective(scope, name, [value], value.type, level, bounds)]

    def vote(self, scope):
        name = self.random.choice(["any", "all", "ballot", "active_threads_mask", "is_first"])
        has_operand = name in ("any", "all", "ballot")
        operands = [self.condition(scope, self.level())] if has_operand else []
        type = s.ULONG if name in ("ballot", "active_threads_mask") else s.BOOL
        level = Level.LANE if name == "is_first" else Level.SIMDGROUP
        vote = self.collective(scope, name, operands, type, level)
        if type is s.BOOL and scope.depth < MAX_DEPTH and self.chance(0.5):
            return [vote, *self.guarded(scope, vote.result, level)]
        return [vote]

    def shuffle(self, scope):
        """A shuffle whose result is dropped wherever its source is inactive."""
        name = self.random.choice(
            ["shuffle", "shuffle_xor", "shuffle_up", "shuffle_down", "broadcast"]
        )
        statements, lane = [], self.interface.lane
        if name != "shuffle" and self.chance(0.7):
            selector = uint(self.random.choice([1, 1, 2, 3, 4, 8, 16, 31]))
        else:
            level = self.level() if name == "shuffle" else Level.GROUP
            statements.append(self.define(scope, self.small(SIMD_WIDTH, scope, level), level))
            selector = statements[0].variable
        source = {
            "shuffle_xor": lane ^ selector,
            "shuffle_up": s.Select(lane >= selector, (lane - selector).to(lane.type), lane),
            "shuffle_down": s.Select(
                lane + selector < SIMD_WIDTH, (lane + selector).to(lane.type), lane
            ),
        }.get(name, selector)

        value = self.collective_operand(scope)
        active, result = self.variable("active", s.ULONG), self.variable("s", value.type)
        is_defined = ((active >> source) & 1).differs_from(0)
        return [
            *statements,
            s.Collective(active, "simd_active_threads_mask"),
            s.Collective(result, f"simd_{name}", (value, selector.to(s.USHORT))),
            self.define(scope, s.Select(is_defined, result, s.Literal(9, value.type)), Level.DATA),
        ]

    # Control flow

    def control_level(self, scope):
        if self.uses_barriers and scope.converged and self.chance(0.4):
            return self.random.choice([Level.LAUNCH, Level.GROUP])
        return self.level()

    def jump_level(self):
        """Leans to divergence, since a uniform jump is either dead or kills what follows it."""
        return max(self.level(), self.level())

    def branch(self, scope):
        level = self.control_level(scope)
        return self.guarded(scope, self.condition(scope, level), level)

    def guarded(self, scope, condition, level):
        then = self.block(scope.nested(level))
        otherwise = self.block(scope.nested(level), 2) if self.chance(0.45) else []
        return [s.If(condition, then, otherwise)]

    def conditional_jump(self, scope):
        level = (
            self.random.choice([Level.LAUNCH, Level.GROUP])
            if scope.converged
            else self.jump_level()
        )
        condition, inner = self.condition(scope, level), scope.nested(level)
        before = self.block(inner, 2) if self.chance(0.45) else []
        return [s.If(condition, [*before, self.random.choice(inner.jumps)()])]

    def early_return(self, scope):
        level = self.jump_level()
        condition = (self.rare_condition if scope.in_kernel else self.condition)(scope, level)
        inner = scope.nested(level)
        before = self.block(inner, 1) if self.chance(0.4) else []
        return [s.If(condition, [*before, *self.leave(scope)])]

    def leave(self, scope):
        if not scope.in_kernel:
            value = self.number(scope, self.level(), 1)
            return [s.Return(convertible(value, scope.helper_result))]
        (update,) = hashed(self.leaf(scope, Level.SIMDGROUP))
        return [s.Assign(self.interface.hashes.at(self.interface.gid), update.value), s.Return()]

    def switch(self, scope):
        level, values = self.control_level(scope), self.random.randint(3, 6)
        selector = self.small(values, scope, level)
        labels = self.random.sample([*range(values), None], self.random.randint(2, 4))
        cases, is_fallen_into = [], False
        while labels:
            own = tuple(labels.pop() for _ in range(min(len(labels), self.weighted({1: 4, 2: 1}))))
            inner = scope.nested(level)
            inner.jumps = tuple(dict.fromkeys([*inner.jumps, s.Break]))
            # Whether lanes that enter by different labels reconverge is unspecified.
            inner.allows_collectives &= not is_fallen_into and len(own) == 1
            body = self.block(inner, 2)
            is_fallen_into = self.chance(0.35)
            if not is_fallen_into:
                body.append(s.Break() if self.chance(0.7) else self.random.choice(inner.jumps)())
            cases.append(s.SwitchCase(own, body))
        return [s.Switch(selector, cases)]

    def loop(self, scope):
        level = self.control_level(scope)
        trips = self.random.randint(3, min(MAX_TRIPS, MAX_REPEATS // scope.repeats))
        start, condition, step, counter_level = self.counting(scope, level, trips)
        if self.chance(0.15):
            condition = s.Logical("&&", condition, self.comparison(scope, level))

        # A uniform trip count makes no loop converged if its jumps are to be divergent.
        stays_converged = self.uses_barriers and self.chance(0.7)
        inner = scope.nested(level if stays_converged else Level.LANE)
        inner.jumps, inner.repeats = (s.Break, s.Continue), scope.repeats * trips
        inner.values.append(Value(start.variable, counter_level))

        before, each_trip = [], []
        if self.chance(0.25):
            before, each_trip = self.walking_pointer(scope, inner, trips)
        elif self.chance(0.4):
            before, each_trip = self.escaping_value(scope, inner)
        body = each_trip + self.block(inner)

        form = self.weighted({"for": 5, "while": 2, "do": 2, "forever": 1})
        if form == "for":
            return [*before, s.For(start, condition, step, body)]
        scope.add(start.variable, max(counter_level, Level.SIMDGROUP))
        # The step comes first, where `continue` cannot skip it.
        if form == "forever":
            exit = s.If(condition.equals(0), [s.Break()])
            return [*before, start, s.While(s.Literal(1, s.BOOL), [exit, step, *body])]
        return [
            *before,
            start,
            (s.While if form == "while" else s.DoWhile)(condition, [step, *body]),
        ]

    def counting(self, scope, level, trips):
        """The start, condition and step of a loop of at most `trips`, and its counter's level."""
        interface = self.interface
        if level >= Level.LANE and self.chance(0.25):
            first, stride = self.random.choice(
                [(interface.lane, uint(SIMD_WIDTH)), (interface.gid, interface.thread_count)]
            )
            distance = bounds_of(stride).high
            end = self.random.randint(distance, distance * trips)
            i = self.variable("i", s.UINT, Bounds(0, end + 2 * distance))
            return s.Declare(i, first), i < end, s.Assign(i, i + stride), Level.LANE

        type = self.random.choice([s.UINT, s.UINT, s.INT, s.INT, s.USHORT, s.UCHAR])
        if level is Level.LAUNCH and self.chance(0.4):
            limit = uint(trips)
        elif level >= Level.LANE and self.chance(0.6):
            limit = self.small(trips + 1, scope, level)
        else:
            limit = self.small(trips, scope, level) + 1
        if self.chance(0.25):
            i = self.variable("i", s.INT, Bounds(-1, trips))
            return s.Declare(i, limit), i > 0, s.Assign(i, i - 1), level
        if self.chance(0.15):
            i = self.variable("i", s.UINT, Bounds(0, 2**trips - 1))
            bits = self.small(2**trips, scope, level) | 2
            return s.Declare(i, bits), i.differs_from(0), s.Assign(i, i >> 1), level
        i = self.variable("i", type, Bounds(0, trips))
        return s.Declare(i, s.Literal(0, type)), i < limit, s.Assign(i, i + 1), Level.LAUNCH

    def escaping_value(self, scope, inner):
        """A variable that is uniform in each iteration, but not once the lanes have left."""
        variable = self.variable("v", self.random.choice(s.INTEGERS))
        start = s.Declare(variable, self.integer(scope, Level.GROUP, 0))
        update = self.update(variable, inner, Level.GROUP)
        inner.values.append(Value(variable, Level.SIMDGROUP))
        scope.add(variable, Level.SIMDGROUP, assigned_from=Level.GROUP)
        return [start], [update]

    def walking_pointer(self, scope, inner, trips):
        """A pointer that advances in each iteration and is still of use afterwards."""
        roomy = [array for array in scope.private_arrays if array.length > trips]
        if roomy and self.chance(0.7):
            array = self.random.choice(roomy)
            first, step = self.small(array.length - trips, scope, self.level()), uint(1)
        else:
            array = self.random.choice(self.interface.inputs)
            first = self.one_of(
                lambda: self.below(2**12, self.index_pattern(scope)),
                lambda: self.small(64, scope, self.level()),
            )
            step = self.one_of(
                lambda: uint(self.random.choice([1, 4, SIMD_WIDTH])),
                lambda: self.interface.thread_count,
                lambda: self.small(8, scope, self.level()),
            )
        pointer = self.variable("p", array.pointer.type)
        room = array.length - bounds_of(first).high - trips * bounds_of(step).high
        for each in (scope, inner):
            each.arrays.append(Array(pointer, room, Level.SIMDGROUP))
        scope.unhashed.append(pointer.at(0))
        start = s.Declare(pointer, s.Offset(array.pointer, first))
        return [start], [*hashed(pointer.at(0)), s.Assign(pointer, s.Offset(pointer, step))]

    # Helper functions

    def add_helper(self):
        interface, result = self.interface, self.random.choice(s.INTEGERS)
        argument = self.variable("x", self.random.choice(s.INTEGERS))
        reference = self.variable("r", self.random.choice(s.INTEGERS))
        values = [
            *interface.values,
            Value(HASH, Level.DATA),
            Value(argument, Level.SIMDGROUP),
            Value(reference, Level.SIMDGROUP, assigned_from=self.level()),
        ]
        # Starting out as a loop body would, a helper has room for one loop of its own.
        scope = Scope(values, [*interface.inputs], result, 2, MAX_REPEATS // 4, converged=False)
        scope.unhashed.append(argument)
        body = self.function_body(scope, self.random.randint(2, 3))
        body += [self.update(reference, scope, self.level()), *self.leave(scope)]

        # The kernel's own variables are passed along under their own names.
        used = set(s.find(s.Variable, body))
        outer = [each.variable for each in [*interface.parameters, *interface.prologue]]
        parameters = [
            s.Parameter(argument),
            s.Parameter(reference, by_reference=True),
            s.Parameter(HASH, by_reference=True),
            *(s.Parameter(variable) for variable in outer if variable in used),
        ]
        self.helpers.append(s.Function(f"helper{len(self.helpers)}", parameters, body, result))

    def callable_helpers(self, scope):
        if scope.repeats > MAX_REPEATS // 3:
            return []
        if scope.allows_collectives:
            return self.helpers
        return [helper for helper in self.helpers if not any(s.find(s.Collective, helper))]

    def call(self, scope):
        helper = self.random.choice(self.callable_helpers(scope))
        _, reference, *passed_along = (parameter.variable for parameter in helper.parameters)
        statements = []
        if not any(value.expression.type is reference.type for value in scope.assignable):
            statements = self.variable_declaration(scope, reference.type)
        targets = [v.expression for v in scope.assignable if v.expression.type is reference.type]
        arguments = self.integer(scope, self.level()), self.random.choice(targets), *passed_along
        result = self.variable("c", helper.result_type)
        scope.add(result, Level.SIMDGROUP)
        return [*statements, s.Call(result, helper, arguments)]
