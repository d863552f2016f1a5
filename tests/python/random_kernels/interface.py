"""Chooses a launch, and the parameters and data that go with it."""

from dataclasses import dataclass
from math import prod

import numpy as np

from . import syntax as s
from .bounds import STORED_FLOATS
from .case import SIMD_WIDTH
from .scope import Array, Level, Value
from .syntax import Bounds

GROUP_SIZES = [
    *[(1,), (7,), (32,), (32,), (48,), (64,), (64,), (96,), (100,), (128,)],
    *[(8, 8), (16, 4), (32, 2), (7, 5), (1, 40)],
    *[(5, 3, 2), (4, 4, 4), (16, 2, 3)],
]
MAX_THREADS = 400
INPUT_LENGTH = 2**16  # so that any ushort is a valid index
OUTPUT_SLOTS = 3  # for each thread
COUNTERS_PER_OPERATION = 4
ATOMIC_OPERATIONS = ("add", "sub", "min", "max", "and", "or", "xor")


@dataclass(frozen=True, eq=False)
class Tile:
    """Threadgroup memory with one element for each thread."""

    pointer: s.Variable
    own_index: s.Expression


class Interface:
    """All that a kernel could use. Only what it does use ends up in its signature."""

    def __init__(self, random):
        self.random = random
        self.data = np.random.default_rng(random.getrandbits(64))
        self.parameters = []
        self.arguments = {}  # by variable; the size in bytes for dynamic threadgroup memory
        self.prologue = []
        self.values = []
        self.choose_launch()
        self.add_positions()
        self.add_scalars()
        self.add_inputs()
        self.add_outputs()
        self.add_threadgroup_memory()

    def choose_launch(self):
        random = self.random
        self.group_size = random.choice(GROUP_SIZES)
        while True:
            is_ragged = random.random() < 0.6
            self.threads = tuple(
                size * random.randint(1, 3 if size > 7 else 6) - is_ragged * random.randrange(size)
                for size in self.group_size
            )
            if prod(self.threads) <= MAX_THREADS:
                return

    def add_positions(self):
        threads, size = self.threads, self.group_size
        groups = [-(-n // group) for n, group in zip(threads, size, strict=True)]
        simdgroups = -(-prod(size) // SIMD_WIDTH)

        def indices(name, attribute, level, extents, type=s.UINT):
            return self.position(name, attribute, level, [Bounds(0, n - 1) for n in extents], type)

        def counts(name, attribute, level, limits):
            return self.position(name, attribute, level, [Bounds(1, n) for n in limits], s.UINT)

        def either_width():
            return self.random.choice([s.UINT, s.UINT, s.USHORT])

        grid = counts("grid", "threads_per_grid", Level.LAUNCH, threads)
        counts("groups", "threadgroups_per_grid", Level.LAUNCH, groups)
        indices("group", "threadgroup_position_in_grid", Level.GROUP, groups)
        actual_size = counts("size", "threads_per_threadgroup", Level.GROUP, size)
        counts("simds", "simdgroups_per_threadgroup", Level.GROUP, [simdgroups])
        indices("simd", "simdgroup_index_in_threadgroup", Level.SIMDGROUP, [simdgroups])
        indices("local", "thread_position_in_threadgroup", Level.LANE, size, either_width())
        (self.lid,) = indices("lid", "thread_index_in_threadgroup", Level.LANE, [prod(size)])
        (self.lane,) = indices(
            "lane", "thread_index_in_simdgroup", Level.LANE, [SIMD_WIDTH], either_width()
        )
        is_flat = len(threads) == 1
        self.coordinates = indices(
            "gid" if is_flat else "pos", "thread_position_in_grid", Level.LANE, threads
        )

        self.gid, self.group_threads = self.coordinates[-1], actual_size[-1]
        if is_flat:
            return
        for axis in reversed(range(len(threads) - 1)):
            self.gid = self.gid * grid[axis] + self.coordinates[axis]
            self.group_threads *= actual_size[axis]
        self.gid = self.derived("gid", self.gid, Level.LANE, Bounds(0, prod(threads) - 1))
        self.group_threads = self.derived(
            "group_threads", self.group_threads, Level.GROUP, Bounds(1, prod(size))
        )

    def position(self, name, attribute, level, bounds, type):
        if len(bounds) == 1:
            variable = s.Variable(name, type, bounds[0])
            components = [variable]
        else:
            variable = s.Variable(name, s.Vector(type, len(bounds)), bounds)
            components = [s.Component(variable, axis) for axis in range(len(bounds))]
        self.parameters.append(s.Parameter(variable, attribute=attribute))
        self.values += [Value(component, level) for component in components]
        return components

    def derived(self, name, value, level, bounds):
        variable = s.Variable(name, s.UINT, bounds)
        self.prologue.append(s.Declare(variable, value))
        self.values.append(Value(variable, level))
        return variable

    def add_scalars(self):
        def scalar(name, type, value):
            variable = s.Variable(name, type, Bounds(value, value))
            self.parameters.append(s.Parameter(variable, by_reference=True, attribute="buffer"))
            self.arguments[variable] = float(value) if type is s.FLOAT else value
            self.values.append(Value(variable, Level.LAUNCH))
            return variable

        self.thread_count = scalar("n", s.UINT, prod(self.threads))
        self.stride = scalar("stride", s.UINT, self.random.choice([0, 1, 1, 2, 3, 4, 17, 32]))
        scalar("key", s.UINT, self.random.getrandbits(32))
        scalar("bias", s.INT, self.random.randint(-40, 40))
        scalar("scale", s.FLOAT, self.random.randint(-5, 5))

    def add_inputs(self):
        # Two of one type, so that a condition can choose between them.
        types = [
            s.UINT,
            s.UINT,
            *self.random.sample([s.UCHAR, s.USHORT, s.INT, s.ULONG, s.FLOAT], 2),
        ]
        self.inputs = [
            Array(
                self.buffer(f"in{index}", s.Pointer(type, "device", const=True), INPUT_LENGTH),
                INPUT_LENGTH,
                Level.LAUNCH,
            )
            for index, type in enumerate(types)
        ]

    def add_outputs(self):
        threads, n, gid = prod(self.threads), self.thread_count, self.gid
        self.hashes = self.buffer("hashes", s.Pointer(s.UINT, "device"), threads)

        type = s.Pointer(self.random.choice(s.INTEGERS), "device")
        self.outputs = [self.buffer(f"out{i}", type, threads * OUTPUT_SLOTS) for i in range(2)]
        self.output_index = self.random.choice(
            [
                lambda slot: slot * n + gid,
                lambda slot: gid * OUTPUT_SLOTS + slot,
                lambda slot: slot * n + (n - 1 - gid),
                lambda slot: (n - 1 - gid) * OUTPUT_SLOTS + slot,
            ]
        )

        # Different atomic operations do not commute, so each has counters of its own.
        type = s.Pointer(self.random.choice([s.UINT, s.INT]), "device", atomic=True)
        length = len(ATOMIC_OPERATIONS) * COUNTERS_PER_OPERATION
        self.counters = self.buffer("counters", type, length)

    def buffer(self, name, type, length):
        """Outputs start out random too, so that a store by an inactive lane shows."""
        element = type.element
        if element is s.FLOAT:
            contents = self.data.integers(*STORED_FLOATS, length, endpoint=True).astype(np.float32)
        else:
            contents = self.data.integers(*element.bounds, length, element.code, endpoint=True)
        variable = s.Variable(name, type)
        self.parameters.append(s.Parameter(variable, attribute="buffer"))
        self.arguments[variable] = contents
        return variable

    def add_threadgroup_memory(self):
        self.tiles = []
        for index in range(self.random.randint(1, 2)):
            type = s.Pointer(self.random.choice(s.INTEGERS), "threadgroup")
            pointer = self.threadgroup_array(f"tile{index}", type, prod(self.group_size))
            own_index = self.random.choice([self.lid, self.group_threads - 1 - self.lid])
            self.tiles.append(Tile(pointer, own_index))

        type = s.Pointer(s.UINT, "threadgroup", atomic=True)
        self.tally = self.threadgroup_array("tally", type, COUNTERS_PER_OPERATION)
        self.tally_operation = self.random.choice(ATOMIC_OPERATIONS)

    def threadgroup_array(self, name, type, length):
        variable = s.Variable(name, type)
        if self.random.random() < 0.5:
            self.prologue.append(s.DeclareArray(variable, length))
        else:
            self.parameters.append(s.Parameter(variable, attribute="threadgroup"))
            self.arguments[variable] = -(-length * type.element.size // 16) * 16
        return variable
