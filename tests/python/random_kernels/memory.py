"""The model's memory. It refuses what MSL leaves undefined, which keeps the generator honest."""

import struct

from .syntax import FLOAT, Vector


class UndefinedBehaviour(Exception):
    """The kernel has no single right answer: a bug in the generator, not in the compiler."""


class Memory:
    """Bytes that one thread owns, or that no thread writes."""

    def __init__(self, name, contents):
        self.name = name
        self.bytes = bytearray(contents)

    def load(self, offset, type, thread):
        self.access("read", offset, type, thread)
        return self.read(offset, type)

    def store(self, offset, type, thread, value):
        self.access("write", offset, type, thread)
        struct.pack_into(type.code, self.bytes, offset, value)

    def read(self, offset, type):
        return decode(type, self.bytes, offset)

    def access(self, kind, offset, type, thread):
        if offset % type.size or not 0 <= offset <= len(self.bytes) - type.size:
            raise UndefinedBehaviour(f"{kind} of a {type.name} at byte {offset} of {self.name}")


class SharedMemory(Memory):
    """Bytes that several threads may write, always as elements of one type."""

    def __init__(self, name, contents, *, initialised):
        super().__init__(name, contents)
        self.unwritten = set() if initialised else set(range(len(contents)))
        self.accesses = {}  # offset -> kind of access -> threads, since the last barrier

    def update(self, offset, type, thread, operation, combine):
        self.access(operation, offset, type, thread)
        struct.pack_into(type.code, self.bytes, offset, combine(self.read(offset, type)))

    def barrier(self):
        self.accesses.clear()

    def access(self, kind, offset, type, thread):
        super().access(kind, offset, type, thread)
        if kind == "write":
            self.unwritten.discard(offset)
        elif offset in self.unwritten:
            raise UndefinedBehaviour(f"{kind} of unwritten byte {offset} of {self.name}")

        # Reads commute with reads, and an atomic operation with itself. Nothing else does.
        earlier = self.accesses.setdefault(offset, {})
        for earlier_kind, threads in earlier.items():
            if (kind != earlier_kind or kind == "write") and threads != {thread}:
                raise UndefinedBehaviour(
                    f"{kind} races with {earlier_kind} at byte {offset} of {self.name}"
                )
        earlier.setdefault(kind, set()).add(thread)


def decode(type, contents, offset=0):
    values = struct.unpack_from(type.code, contents, offset)
    if isinstance(type, Vector):
        return values
    return int(values[0]) if type is FLOAT else values[0]
