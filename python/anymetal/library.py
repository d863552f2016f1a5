"""Compiling MSL source."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Literal, TypeAlias

from anymetal import _native
from anymetal.errors import LaunchError

if TYPE_CHECKING:
    from anymetal._native import _Constants, _Size

Path: TypeAlias = str | os.PathLike[str]
Defines: TypeAlias = Mapping[str, object] | Iterable[str]


class UnknownKernelError(LaunchError, AttributeError):
    """Also an `AttributeError`, so that `hasattr(library, name)` answers."""


class Library:
    """Parsed MSL. `library.name` and `library["name"]` are its kernels."""

    def __init__(self, native: _native.Library) -> None:
        self._native = native
        self._kernels: dict[str, _native.Kernel] = {}

    @property
    def kernel_names(self) -> list[str]:
        return self._native.kernel_names

    @property
    def function_constants(self) -> dict[str, int]:
        """The index of each, by name."""
        return self._native.function_constants

    @property
    def compiler_warnings(self) -> str:
        return self._native.warnings

    def emit_code(
        self,
        kernel: str,
        form: Literal["ir", "asm", "ptx"],
        *,
        constants: _Constants | None = None,
        group_size: _Size = 256,
    ) -> str:
        """The code that a launch with whole threadgroups of that size would run.

        On a GPU, that is a launch for which the host proves all that it can about bounds.
        """
        return self._native.emit(kernel, form, constants, group_size)

    def __getitem__(self, name: str) -> _native.Kernel:
        if name not in self._kernels:
            self._kernels.setdefault(name, self._native.kernel(name))
        return self._kernels[name]

    def __getattr__(self, name: str) -> _native.Kernel:
        if "_native" not in self.__dict__:  # As `copy` probes an empty instance.
            raise AttributeError(name)
        try:
            kernel = self.__dict__[name] = self[name]
        except LaunchError as error:
            raise UnknownKernelError(str(error)) from None
        return kernel

    def __iter__(self) -> Iterator[str]:
        return iter(self.kernel_names)

    def __contains__(self, name: str) -> bool:
        return name in self.kernel_names

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.kernel_names]


def _macro_text(value: object) -> str:
    if isinstance(value, bool):
        return str(int(value))
    return "1" if value is None else str(value)


def _options(
    include_dirs: Path | Iterable[Path], defines: Defines, fast_math: bool, guards: bool
) -> _native.CompileOptions:
    folders = [include_dirs] if isinstance(include_dirs, str | os.PathLike) else list(include_dirs)
    if not isinstance(defines, Mapping):
        pairs = (
            text.partition("=") for text in ([defines] if isinstance(defines, str) else defines)
        )
        defines = {name: value if equals else None for name, equals, value in pairs}
    macros = {name: _macro_text(value) for name, value in defines.items()}
    return _native.CompileOptions(folders, macros, bool(fast_math), bool(guards))


def compile(
    source: str | bytes,
    *,
    include_dirs: Path | Iterable[Path] = (),
    defines: Defines = (),
    fast_math: bool = True,
    guards: bool = True,
    name: str = "<source>",
) -> Library:
    """Parses MSL source. Each kernel becomes machine code when it is first launched.

    `defines` is a mapping of macros, or a list of "NAME" and "NAME=VALUE". With `guards` off, a
    kernel that leaves its memory can corrupt the process. `name` stands for the source in errors.
    """
    text = source.encode(errors="surrogatepass") if isinstance(source, str) else source
    options = _options(include_dirs, defines, fast_math, guards)
    return Library(_native.Library.compile(text, options, name))


def compile_file(
    path: Path,
    *,
    include_dirs: Path | Iterable[Path] = (),
    defines: Defines = (),
    fast_math: bool = True,
    guards: bool = True,
) -> Library:
    """As `compile`, for a file. Its own folder is searched for quoted includes."""
    options = _options(include_dirs, defines, fast_math, guards)
    return Library(_native.Library.compile_file(path, options))
