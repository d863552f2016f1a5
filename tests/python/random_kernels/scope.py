"""What the generator may use and do at one point of a kernel."""

from dataclasses import dataclass, field, replace
from enum import IntEnum

from . import syntax as s


class Level(IntEnum):
    """What a value depends on.

    LAUNCH and GROUP are promises, on which barriers and shuffles rely: all threads of a
    threadgroup that compute the value together agree on it. The rest only steer the mix. In
    particular, SIMDGROUP includes values that look uniform but were assigned under divergence,
    which are the ones a compiler is most likely to get wrong.
    """

    LAUNCH = 0
    GROUP = 1
    SIMDGROUP = 2
    LANE = 3
    DATA = 4


@dataclass(frozen=True, eq=False)
class Value:
    expression: s.Expression
    level: Level
    assigned_from: Level | None = None  # None if it is never assigned


@dataclass(frozen=True, eq=False)
class Array:
    """An input buffer or a private array: a thread may touch any element."""

    pointer: s.Expression
    length: int
    level: Level

    @property
    def element(self):
        return self.pointer.type.element

    @property
    def is_private(self):
        return self.pointer.type.space == "thread"


@dataclass
class Scope:
    values: list[Value]
    arrays: list[Array]
    helper_result: s.Scalar | None = None  # None within the kernel itself
    depth: int = 0
    repeats: int = 1  # how often one thread may get here
    jumps: tuple[type, ...] = ()  # of Break and Continue
    converged: bool = True  # all running threads of a threadgroup get here, or none
    allows_collectives: bool = True
    reads_threadgroup: bool = False  # between two barriers, with no writes to threadgroup memory
    unhashed: list[s.Expression] = field(default_factory=list)  # to hash at the end of the block

    def nested(self, level=Level.LAUNCH, **changes):
        """The scope of a block that is entered depending on a value of the given level."""
        inner = replace(self, values=[*self.values], arrays=[*self.arrays], unhashed=[])
        inner.depth += 1
        if self.converged and level > Level.GROUP:
            # A divergent jump out of a converged loop or switch could skip a barrier.
            inner.converged, inner.jumps = False, ()
        return replace(inner, **changes)

    def add(self, variable, level, assigned_from=None):
        self.values.append(Value(variable, level, assigned_from))
        self.unhashed.append(variable)

    @property
    def in_kernel(self):
        return self.helper_result is None

    @property
    def assignable(self):
        return [value for value in self.values if value.assigned_from is not None]

    @property
    def private_arrays(self):
        return [array for array in self.arrays if array.is_private]
