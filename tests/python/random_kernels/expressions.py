"""Random expressions whose behaviour is defined for every thread."""

from . import syntax as s
from .bounds import bounds_of, overflows
from .interface import COUNTERS_PER_OPERATION, OUTPUT_SLOTS
from .scope import Array, Level
from .syntax import Bounds

CONSTANTS = (1, 1, 2, 3, 4, 5, 7, 8, 16, 31, 32, 100, 250, 255, 256, 65_500)
LARGE_CONSTANTS = (2**31 - 20, 2**31, 2**32 - 20, 2_654_435_761)
DIVISORS = (2, 3, 4, 5, 7, 8, 10, 16, 32, 48, 64, 1000)


def uint(value):
    return s.Literal(value, s.UINT)


def builtin(name, first, *rest):
    type = first.type
    rest = [s.Literal(each, type) if isinstance(each, int) else each.to(type) for each in rest]
    return s.Builtin(name, (first, *rest))


def as_integer(value):
    return value.to(s.INT) if value.type in (s.FLOAT, s.BOOL) else value


def convertible(value, type):
    """Adjusts a value, if need be, so that converting it to the type is defined and exact."""
    if bounds_of(value).within(type.bounds):
        return value
    return value & 1023 if type is s.FLOAT else as_integer(value)


def converted(value, type):
    return convertible(value, type).to(type)


def without_overflow(operator, left, right):
    result = s.Binary(operator, left, right)
    if not overflows(result):
        return result
    if result.type is s.FLOAT:
        return builtin("max", left.to(s.FLOAT), right)
    return s.Binary(operator, left.to(s.UINT), right)


class Expressions:
    """Each method that takes a level uses only values of that level or below."""

    def __init__(self, random, interface):
        self.random = random
        self.interface = interface

    def chance(self, probability):
        return self.random.random() < probability

    def weighted(self, weights):
        return self.random.choices(list(weights), weights.values())[0]

    def one_of(self, *makers):
        return self.random.choice(makers)()

    def level(self):
        return self.weighted(dict(zip(Level, (2, 2, 2, 4, 4), strict=True)))

    # Numbers

    def number(self, scope, level, depth=2):
        if depth <= 0:
            return self.leaf(scope, level)
        make = self.weighted(
            {
                self.arithmetic: 6,
                self.bitwise: 2,
                self.shift: 1.5,
                self.division: 2,
                self.conversion: 2,
                self.reinterpretation: 1,
                self.library_call: 1.5,
                self.selection: 1,
                self.load: 8 if level is Level.DATA else 1,
            }
        )
        return make(scope, level, depth - self.random.randint(1, 2))

    def integer(self, scope, level, depth=1):
        return as_integer(self.number(scope, level, depth))

    def leaf(self, scope, level):
        if level is Level.DATA and self.chance(0.3):
            return self.load(scope, self.random.choice([Level.LANE] * 4 + [Level.DATA]), 0)
        # Favour the level that was asked for, and locals over the many parameters.
        weights = {
            value.expression: (6 if value.level is level else 1)
            * (1 if value in self.interface.values else 3)
            for value in scope.values
            if value.level <= level
        }
        return self.weighted(weights)

    def constant(self):
        if self.chance(0.12):
            return s.Literal(
                self.random.choice(LARGE_CONSTANTS), self.weighted({s.UINT: 3, s.ULONG: 1})
            )
        return s.Literal(self.random.choice(CONSTANTS), self.random.choice([s.INT, s.UINT]))

    def second_operand(self, scope, level, depth):
        if self.chance(0.4):
            return self.constant()
        return self.number(scope, min(level, self.level()), depth)

    def combined(self, operator, left, right):
        if s.FLOAT in (left.type, right.type):
            if operator in "+-*":
                left, right = convertible(left, s.FLOAT), convertible(right, s.FLOAT)
            else:
                left, right = as_integer(left), as_integer(right)
        return without_overflow(operator, left, right)

    def arithmetic(self, scope, level, depth):
        left, right = self.number(scope, level, depth), self.second_operand(scope, level, depth)
        if self.chance(0.25):
            left, right = right, left
        return self.combined(self.random.choice("++-*"), left, right)

    def bitwise(self, scope, level, depth):
        left, right = self.number(scope, level, depth), self.second_operand(scope, level, depth)
        return self.combined(self.random.choice("&|^^"), left, right)

    def shift(self, scope, level, depth):
        operator, value = self.random.choice(["<<", ">>"]), self.integer(scope, level, depth)
        if operator == "<<" and value.type is not s.ULONG:
            value = value.to(s.UINT)
        if self.chance(0.6):
            return s.Binary(operator, value, uint(self.random.choice([1, 2, 3, 5, 8, 16, 31])))
        # MSL masks the count itself, but to a width that is unclear for promoted operands.
        count = self.integer(scope, min(level, self.level()), 0)
        return s.Binary(operator, value, count if value.type.size >= 4 else count & 7)

    def division(self, scope, level, depth):
        dividend = self.integer(scope, level, depth)
        if self.chance(0.5):
            divisor = s.Literal(self.random.choice(DIVISORS), s.common_type(dividend.type))
            if divisor.type is s.INT and self.chance(0.3):
                divisor = s.Literal(-divisor.value, s.INT)
        else:
            divisor = self.integer(scope, min(level, self.level()), 0)
            if self.chance(0.3) and divisor.type is not s.INT:
                # Inactive lanes hold the zero here, and must not trap.
                quotient = s.Binary(self.random.choice("/%"), dividend, divisor & 7)
                return s.Select((divisor & 7).differs_from(0), quotient, dividend.to(quotient.type))
            if bounds_of(divisor).low <= 0:
                divisor = (divisor & self.random.choice([7, 255])) + 1
        return s.Binary(self.random.choice("/%"), dividend, divisor)

    def conversion(self, scope, level, depth):
        type = self.random.choice([*s.INTEGERS, s.FLOAT])
        return converted(self.number(scope, level, depth), type)

    def reinterpretation(self, scope, level, depth):
        value = self.integer(scope, level, depth)
        if self.chance(0.2):
            # Never zero, whose sign fast maths need not keep.
            return s.AsType(((value & 1023) + 1).to(s.FLOAT), s.UINT)
        if value.type.size == 1 or self.chance(0.2):
            return s.AsType(value.to(s.UINT), s.INT)
        part = self.random.choice(
            [type for type in (s.UCHAR, s.USHORT, s.UINT) if value.type.size // type.size in (2, 4)]
        )
        width = value.type.size // part.size
        return s.Component(s.AsType(value, s.Vector(part, width)), self.random.randrange(width))

    def library_call(self, scope, level, depth):
        value = self.number(scope, level, depth)
        if value.type is s.BOOL or self.chance(0.15):
            return builtin("popcount", converted(value, s.UINT))
        other = converted(self.second_operand(scope, level, depth), value.type)
        return builtin(self.random.choice(["min", "max"]), value, other)

    def selection(self, scope, level, depth):
        if_true = self.number(scope, level, depth)
        if if_true.type is s.BOOL:
            return if_true
        if_false = converted(self.second_operand(scope, level, depth), if_true.type)
        return s.Select(self.comparison(scope, min(level, self.level())), if_true, if_false)

    def below(self, limit, value):
        """Brings an integer into [0, limit)."""
        if bounds_of(value).within(Bounds(0, limit - 1)):
            return value
        if limit.bit_count() == 1 and self.chance(0.7):
            return value & (limit - 1)
        if bounds_of(value).within(Bounds(-4 * limit, 4 * limit)) and self.chance(0.5):
            return builtin("clamp", value.to(s.INT), 0, limit - 1)
        return (value.to(s.UINT) if value.type is s.INT else value) % limit

    def small(self, limit, scope, level):
        return self.below(limit, self.integer(scope, level, self.random.randint(0, 1)))

    # Conditions

    def condition(self, scope, level):
        if self.chance(0.25):
            operands = [self.comparison(scope, each) for each in (level, min(level, self.level()))]
            self.random.shuffle(operands)
            return s.Logical(self.random.choice(["&&", "||"]), *operands)
        return self.comparison(scope, level)

    def comparison(self, scope, level):
        """A test that stands a fair chance of going either way."""
        value = self.number(scope, level, self.random.choice([0, 0, 1]))
        if value.type is s.BOOL:
            return value
        low, high = bounds_of(value)
        order = self.random.choice(["<", "<=", ">", ">="])
        if 1 < high - low < 1000 and self.chance(0.6):
            threshold = self.random.randint(low + 1, max(low + 1, low + (high - low) * 2 // 3))
            operator = order if self.chance(0.9) else self.random.choice(["==", "!="])
            return s.Binary(operator, value, s.Literal(threshold, s.common_type(value.type)))
        if self.chance(0.2):
            other = self.integer(scope, min(level, self.level()), 0)
            return s.Binary(order, as_integer(value), other)
        modulus = self.random.choice([2, 3, 4])
        residue = self.below(modulus, as_integer(value))
        test = self.random.choice([residue.equals, residue.differs_from])
        return test(self.random.randrange(modulus))

    def rare_condition(self, scope, level):
        """A test that most threads fail, so that they go on to the rest of the kernel."""
        if level >= Level.LANE and self.chance(0.3):
            gid = self.interface.gid
            return gid >= bounds_of(gid).high * self.random.randint(6, 9) // 10 + 1
        modulus = self.random.choice([4, 5, 7, 8])
        residue = self.integer(scope, level).to(s.UINT) % modulus
        return residue.equals(self.random.randrange(1, modulus))

    # Memory

    def load(self, scope, level, depth):
        if level >= Level.SIMDGROUP and scope.reads_threadgroup and self.chance(0.4):
            return self.threadgroup_load(scope)
        if level is Level.DATA and scope.in_kernel and self.chance(0.05):
            return self.output_element(scope)
        weights = {a: 4 if a.is_private else 1 for a in scope.arrays if a.level <= level}
        array = self.weighted(weights)
        if array.is_private or level < Level.LANE:
            return self.element(array, scope, min(level, self.level()))
        return self.input_load(array, scope, level, depth)

    def element(self, array, scope, level):
        if self.chance(0.3):
            array = self.narrowed(array)
        if self.chance(0.15):
            return array.pointer.at(self.random.randrange(min(array.length, 64)))
        return array.pointer.at(self.below(array.length, self.integer(scope, level, 0)))

    def narrowed(self, array):
        """The same bytes as elements of a smaller type."""
        types = [type for type in (s.UCHAR, s.USHORT, s.UINT) if type.size < array.element.size]
        if not types:
            return array
        type = self.random.choice(types)
        length = array.length * array.element.size // type.size
        return Array(array.pointer.punned(type), length, array.level)

    def input_load(self, array, scope, level, depth):
        pointer, index = array.pointer, self.thread_index()
        distance = self.random.choice([1, 1, 2, 5, 33])
        fallback = s.Literal(self.random.randrange(100), array.element)
        # The lanes that skip one of these two loads hold addresses outside the buffer.
        if self.chance(0.12):
            return s.Select(index >= distance, pointer.at(index - distance), fallback)
        if self.chance(0.06):
            scattered = index * self.random.choice([1000, 2**24])
            return s.Select(scattered < array.length, pointer.at(scattered), fallback)
        if self.chance(0.06):
            return s.Offset(pointer, uint(distance)).at(index.to(s.INT) - distance)
        if level is Level.DATA and self.chance(0.3):
            index = self.integer(scope, level, depth)
        else:
            index = self.index_pattern(scope)
        return pointer.at(self.below(array.length, index))

    def thread_index(self):
        interface = self.interface
        weights = {interface.gid: 5, interface.lid: 1, interface.lane: 1}
        return self.weighted({interface.coordinates[0]: 2} | weights).to(s.UINT)

    def index_pattern(self, scope):
        """An index that follows from the thread's position in one of the usual ways."""
        interface, random = self.interface, self.random
        i, k = self.thread_index(), random.choice([2, 3, 4, 5, 8, 16, 32])
        n, stride, coordinates = interface.thread_count, interface.stride, interface.coordinates
        last = bounds_of(i).high

        def uniform():
            return self.below(64, self.integer(scope, random.choice(list(Level)[:3]), 0))

        return self.one_of(
            lambda: i,
            lambda: i + k,
            lambda: i + uniform(),
            lambda: i.to(s.INT) + k,
            lambda: i.to(s.ULONG) * k + uniform(),
            lambda: i * k + random.randrange(k),
            lambda: i << random.randint(1, 3),
            lambda: i * stride,
            lambda: uniform() * n + i,
            lambda: n - 1 - interface.gid,
            lambda: uint(last) - i,
            lambda: i // k,
            lambda: i % k,
            lambda: i // k * stride + i % k,
            lambda: i ^ k,
            lambda: builtin("min", i + k, last),
            lambda: builtin("max", i.to(s.INT) - k, 0),
            lambda: builtin("clamp", i.to(s.INT) - k, 0, last // 2),
            lambda: (i + (2**8 - k)).to(s.UCHAR),
            lambda: (i * k).to(s.UCHAR),
            lambda: (i + (2**16 - k)).to(s.USHORT),
            lambda: (i + (2**32 - k)) & (2**16 - 1),
            lambda: coordinates[-1] * stride + coordinates[0],
            lambda: coordinates[0] * k + coordinates[-1],
        )

    def output_element(self, scope):
        """One of the slots that belong to this thread."""
        first, second = self.random.sample(self.interface.outputs, 2)
        if self.chance(0.2):
            first = s.Select(self.comparison(scope, self.level()), first, second)
        if self.chance(0.6):
            slot = uint(self.random.randrange(OUTPUT_SLOTS))
        else:
            slot = self.below(OUTPUT_SLOTS, self.integer(scope, self.level(), 0)).to(s.UINT)
        return first.at(self.interface.output_index(slot))

    def threadgroup_load(self, scope):
        interface = self.interface
        lid, threads = interface.lid, interface.group_threads
        if self.chance(0.25):
            return interface.tally.at(self.small(COUNTERS_PER_OPERATION, scope, Level.LANE))
        index = self.one_of(
            lambda: uint(0),
            lambda: threads - 1 - lid,
            lambda: lid // 2,
            lambda: (lid + self.random.choice([1, 32, 33])) % threads,
            lambda: builtin("min", lid ^ self.random.choice([1, 32]), threads - 1),
            lambda: self.integer(scope, self.level(), 0).to(s.UINT) % threads,
        )
        return self.random.choice(interface.tiles).pointer.at(index)
