import os
from collections.abc import Mapping, Sequence
from typing import Literal, SupportsFloat, SupportsIndex, TypeAlias, final

_Size: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
_Value: TypeAlias = SupportsFloat | Sequence[SupportsFloat]
_Constants: TypeAlias = Mapping[int, _Value] | Mapping[str, _Value] | Mapping[int | str, _Value]

@final
class Device:
    """The CPU or a GPU."""

    def __init__(self, name: str) -> None:
        """Takes "cpu", "cuda" or "cuda:N". Raises `DeviceError`, saying what is missing."""

    @property
    def name(self) -> str: ...
    @property
    def description(self) -> str: ...
    @property
    def architecture(self) -> str: ...
    @property
    def cores(self) -> int: ...
    @property
    def memory(self) -> int: ...
    @property
    def max_threads_per_threadgroup(self) -> int: ...
    @property
    def max_threadgroup_memory(self) -> int: ...
    @property
    def native_half(self) -> bool: ...
    @property
    def native_bfloat(self) -> bool: ...
    @property
    def matrix_formats(self) -> list[str]: ...
    def synchronize(self) -> None:
        """Waits for all work on the device. Raises `LaunchError` after a stray write."""

def devices() -> list[Device]:
    """The CPU, then each usable GPU."""

@final
class DeviceArray:
    """A copy of a host array on a device, for callers who have no framework there."""

    def __init__(self, array: object, device: Device) -> None: ...
    def copy_to(self, array: object) -> None:
        """Waits for the device, and copies the contents into a host array of that size and type."""

@final
class Parameter:
    @property
    def name(self) -> str: ...
    @property
    def type(self) -> str: ...
    @property
    def kind(self) -> Literal["buffer", "threadgroup_memory", "builtin"]: ...
    @property
    def index(self) -> int: ...
    @property
    def builtin(self) -> str: ...
    @property
    def element(self) -> str: ...
    @property
    def is_writable(self) -> bool: ...
    @property
    def is_optional(self) -> bool: ...

@final
class Kernel:
    @property
    def name(self) -> str: ...
    @property
    def parameters(self) -> list[Parameter]: ...
    def __call__(
        self,
        *arguments: object,
        threads: _Size | None = None,
        threadgroups: _Size | None = None,
        group_size: _Size | None = None,
        threadgroup_memory: _Size | None = None,
        constants: _Constants | None = None,
    ) -> None:
        """Runs the kernel where its arrays are. Argument i binds to buffer i."""

@final
class CompileOptions:
    def __init__(
        self,
        include_dirs: Sequence[str | os.PathLike[str]],
        defines: Mapping[str, str],
        fast_math: bool,
        guards: bool,
    ) -> None: ...

@final
class Library:
    @staticmethod
    def compile(source: bytes, options: CompileOptions, name: str) -> Library: ...
    @staticmethod
    def compile_file(path: str | os.PathLike[str], options: CompileOptions) -> Library: ...
    @property
    def kernel_names(self) -> list[str]: ...
    @property
    def function_constants(self) -> dict[str, int]: ...
    @property
    def warnings(self) -> str: ...
    def kernel(self, name: str) -> Kernel: ...
    def emit(
        self, kernel: str, form: str, constants: _Constants | None, group_size: _Size
    ) -> str: ...
