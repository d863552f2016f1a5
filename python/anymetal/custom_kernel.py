"""`metal_kernel`: a kernel from its body alone, with the conventions of `mx.fast.metal_kernel`."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral

from anymetal import library
from anymetal._native import Kernel
from anymetal.errors import Error, LaunchError
from anymetal.frameworks import Array, Framework, dtype_name, framework_of

MSL_TYPES = {
    "bool": "bool",
    **{f"{sign}int{bits}": f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    "float16": "half",
    "bfloat16": "bfloat",
    "float32": "float",
}
SCALAR_TYPES = {bool: "bool", int: "int32", float: "float32"}

# A builtin becomes a parameter if the body names it.
VECTOR_BUILTINS = """dispatch_threads_per_threadgroup grid_origin grid_size thread_position_in_grid
    thread_position_in_threadgroup threadgroup_position_in_grid threadgroups_per_grid
    threads_per_grid threads_per_threadgroup"""
SCALAR_BUILTINS = """dispatch_quadgroups_per_threadgroup dispatch_simdgroups_per_threadgroup
    quadgroup_index_in_threadgroup quadgroups_per_threadgroup simdgroup_index_in_threadgroup
    simdgroups_per_threadgroup thread_execution_width thread_index_in_quadgroup
    thread_index_in_simdgroup thread_index_in_threadgroup threads_per_simdgroup"""
BUILTINS = dict.fromkeys(VECTOR_BUILTINS.split(), "uint3") | dict.fromkeys(
    SCALAR_BUILTINS.split(), "uint"
)

MIN_DEVICE_ELEMENTS = 8  # Smaller inputs are in the constant address space.
MAX_GROUP_THREADS = 1024


def _check_names(names: Iterable[str]) -> None:
    for name in names:
        if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
            raise Error(f"metal_kernel: {name!r} is not a valid name in MSL")


@dataclass
class _Call:
    """The parameters of one call, and what binds to them."""

    parameters: list[str] = field(default_factory=list)
    arguments: list[object] = field(default_factory=list)

    def add(self, declaration: str, argument: object) -> None:
        self.parameters.append(f"{declaration} [[buffer({len(self.arguments)})]]")
        self.arguments.append(argument)


@dataclass
class MetalKernel:
    """What `metal_kernel` returns. It compiles once for each combination of types."""

    name: str
    input_names: Sequence[str]
    output_names: Sequence[str]
    source: str
    header: str
    ensure_row_contiguous: bool
    atomic_outputs: bool
    fast_math: bool
    _kernels: dict[str, Kernel] = field(default_factory=dict, repr=False)

    def __call__(
        self,
        *,
        inputs: Sequence[object],
        output_shapes: Sequence[Sequence[int]],
        output_dtypes: Sequence[object],
        grid: Sequence[int],
        threadgroup: Sequence[int],
        template: Sequence[tuple[str, object]] | None = None,
        init_value: float | None = None,
        verbose: bool = False,
        stream: object = None,  # noqa: ARG002 - the arrays choose the device and the stream
    ) -> list[Array]:
        """Runs `grid` threads, and returns new arrays of the inputs' framework and device."""
        self._check_count("inputs", inputs, self.input_names)
        self._check_count("output_shapes", output_shapes, self.output_names)
        self._check_count("output_dtypes", output_dtypes, self.output_names)

        framework = framework_of(inputs)
        call = _Call()
        for name, value in zip(self.input_names, inputs, strict=True):
            self._add_input(call, name, value, framework)
        outputs = []
        for name, shape, dtype in zip(self.output_names, output_shapes, output_dtypes, strict=True):
            element = self._msl_type(name, dtype)
            outputs.append(framework.allocate(shape, dtype_name(dtype), init_value))
            pointee = f"atomic<{element}>" if self.atomic_outputs else element
            call.add(f"device {pointee}* {name}", outputs[-1])

        source = self._whole_source(call.parameters, template or ())
        if verbose:
            print(f"Generated source code for `{self.name}`:\n```\n{source}\n```")
        if source not in self._kernels:
            self._kernels[source] = library.compile(source, fast_math=self.fast_math)[self.name]
        # Edge threadgroups shrink anyway, and clamping always would compile for each small grid.
        if math.prod(threadgroup) > MAX_GROUP_THREADS:
            threadgroup = [max(1, min(pair)) for pair in zip(threadgroup, grid, strict=False)]
        self._kernels[source](*call.arguments, threads=grid, group_size=threadgroup)
        return outputs

    def _check_count(self, what: str, given: Sequence[object], names: Sequence[str]) -> None:
        if len(given) != len(names):
            raise LaunchError(
                f"kernel '{self.name}': {what} needs one entry for each of {list(names)}, "
                f"but has {len(given)}"
            )

    def _msl_type(self, name: str, dtype: object) -> str:
        if dtype_name(dtype) not in MSL_TYPES:
            raise LaunchError(
                f"kernel '{self.name}': '{name}' has type {dtype_name(dtype)}, which Metal lacks"
            )
        return MSL_TYPES[dtype_name(dtype)]

    def _add_input(self, call: _Call, name: str, value: object, framework: Framework) -> None:
        if type(value) in SCALAR_TYPES:
            call.add(f"const constant {MSL_TYPES[SCALAR_TYPES[type(value)]]}& {name}", value)
            return

        array = framework.adopt(value)
        element = self._msl_type(name, array.dtype)
        shape, size = list(array.shape), math.prod(array.shape)
        if self.ensure_row_contiguous or size == 0 or min(framework.strides(array), default=0) < 0:
            array = framework.contiguous(array)
        strides = framework.strides(array)
        if not self.ensure_row_contiguous and size > 0:
            last = sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True))
            array = framework.flat_view(array, last + 1)

        space = "device" if size >= MIN_DEVICE_ELEMENTS else "constant"
        call.add(f"const {space} {element}{'*' if shape else '&'} {name}", array)
        for kind, suffix, description in (
            ("int*", "shape", shape),
            ("int64_t*", "strides", strides),
            ("int&", "ndim", len(shape)),
        ):
            if shape and f"{name}_{suffix}" in self.source:
                call.add(f"const constant {kind} {name}_{suffix}", description)

    def _whole_source(self, buffers: list[str], template: Sequence[tuple[str, object]]) -> str:
        builtins = [
            f"{kind} {name} [[{name}]]" for name, kind in BUILTINS.items() if name in self.source
        ]
        _check_names(name for name, _ in template)
        declared, given = [], []
        for name, value in template:
            is_integer = isinstance(value, Integral)
            kind = "bool" if isinstance(value, bool) else "int" if is_integer else None
            declared.append(f"{kind or 'typename'} {name}")
            given.append(str(value).lower() if kind else self._msl_type(name, value))

        function = f"custom_kernel_{self.name}"
        instance = f"{function}<{', '.join(given)}>"
        named = f'[[host_name("{self.name}")]]'
        lines = [
            "#include <anymetal/custom_kernel.h>",
            f'#line 1 "<header of {self.name}>"',
            self.header,
            f'#line 1 "<signature of {self.name}>"',
            f"template <{', '.join(declared)}>" if template else named,
            f"[[kernel]] void {function}(",
            ",\n".join(f"  {parameter}" for parameter in buffers + builtins) + ") {",
            f'#line 1 "<{self.name}>"',
            self.source,
            "}",
        ]
        if template:
            lines.append(f"template {named} [[kernel]] decltype({instance}) {instance};")
        return "\n".join(lines)


def metal_kernel(
    name: str,
    input_names: Sequence[str],
    output_names: Sequence[str],
    source: str,
    header: str = "",
    ensure_row_contiguous: bool = True,
    atomic_outputs: bool = False,
    compile_options: Mapping[str, str] | None = None,
) -> MetalKernel:
    """Makes a kernel from its body; its signature follows from the arrays of each call.

    `compile_options` may set "math_mode" to "safe" (the default), "relaxed" or "fast".
    """
    _check_names([name, *input_names, *output_names])
    options = dict(compile_options or {})
    math_mode = options.pop("math_mode", "safe")
    if options or math_mode not in ("safe", "relaxed", "fast"):
        raise Error(f"metal_kernel: cannot use the compile_options {compile_options}")
    return MetalKernel(
        name,
        tuple(input_names),
        tuple(output_names),
        source,
        header,
        ensure_row_contiguous,
        atomic_outputs,
        fast_math=math_mode != "safe",
    )
