"""The `anymetal` command. Exit status 0 is clean, 1 a fault in the input, 2 a wrong call."""

import argparse
import json
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

import anymetal as am

Command: TypeAlias = Callable[[argparse.Namespace], None]

DEVICE_FIELDS = (
    "name description architecture cores memory max_threads_per_threadgroup "
    "max_threadgroup_memory native_half native_bfloat matrix_formats"
)
PARAMETER_FIELDS = "name type kind index builtin element is_writable is_optional"


def fields_of(record: object, names: str) -> dict[str, object]:
    return {name: getattr(record, name) for name in names.split()}


def size(text: str) -> list[int]:
    return [int(part) for part in text.replace("x", ",").split(",")]


def constant(text: str) -> tuple[int | str, object]:
    key, value = text.split("=")
    return int(key) if key.isdigit() else key, json.loads(f"[{value}]")


def load_library(options: argparse.Namespace) -> am.Library:
    library = am.compile_file(
        options.file,
        include_dirs=options.include_dirs,
        defines=options.defines,
        fast_math=options.fast_math,
        guards=options.guards,
    )
    print(library.compiler_warnings, end="", file=sys.stderr)
    return library


def describe_kernel(kernel: am.Kernel) -> str:
    lines = [kernel.name]
    for parameter in kernel.parameters:
        slot = "buffer" if parameter.kind == "buffer" else "threadgroup"
        binding = parameter.builtin or f"{slot}({parameter.index})"
        lines.append(f"  {parameter.type} {parameter.name} [[{binding}]]")
    return "\n".join(lines)


def compile_command(options: argparse.Namespace) -> None:
    library = load_library(options)
    if options.output and options.output.exists() and options.output.samefile(options.file):
        raise am.Error(f"-o would overwrite the source, {options.file}")
    kernels = [library[name] for name in options.kernels or library.kernel_names]
    code = {
        kernel.name: library.emit_code(
            kernel.name,
            options.emit,
            constants=dict(options.constants),
            group_size=options.group_size or 256,
        )
        for kernel in (kernels if options.emit else [])
    }
    if options.json:
        described = [
            {
                "name": kernel.name,
                "parameters": [fields_of(each, PARAMETER_FIELDS) for each in kernel.parameters],
                **({"code": code[kernel.name]} if code else {}),
            }
            for kernel in kernels
        ]
        report = {"kernels": described, "function_constants": library.function_constants}
        text = json.dumps(report, indent=2)
    else:
        text = "\n".join(code.values() if code else map(describe_kernel, kernels))
    if options.output:
        options.output.write_text(text + "\n", encoding="utf-8")
    else:
        print(text)


def run_command(options: argparse.Namespace) -> None:
    from anymetal.npy_run import run_on_files  # NumPy is slow to import

    results = run_on_files(
        load_library(options)[options.kernel],
        options.arguments,
        am.Device(options.device),
        options.out,
        threads=options.threads,
        threadgroups=options.threadgroups,
        group_size=options.group_size,
        threadgroup_memory=options.threadgroup_memory,
        constants=dict(options.constants),
    )
    if options.json:
        print(json.dumps({name: str(path) for name, path in results.items()}, indent=2))
    else:
        print("\n".join(f"{name}: {path}" for name, path in results.items()))


def devices_command(options: argparse.Namespace) -> None:
    devices = am.devices()
    if options.json:
        print(json.dumps([fields_of(device, DEVICE_FIELDS) for device in devices], indent=2))
        return
    for device in devices:
        native = ["half"] * device.native_half + ["bfloat"] * device.native_bfloat
        print(
            f"{device.name}: {device.description}, {device.cores} cores, "
            f"{device.memory / 2**30:.0f} GiB\n"
            f"  threadgroups: {device.max_threads_per_threadgroup} threads, "
            f"{device.max_threadgroup_memory // 1024} KiB\n"
            f"  native 16-bit arithmetic: {', '.join(native) or 'none'}\n"
            f"  matrix formats: {', '.join(device.matrix_formats) or 'none'}"
        )
    try:
        am.Device("cuda")
    except am.DeviceError as error:
        print(f"cuda: not available. {error}")


def add_source_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, help="MSL source")
    add("-I", dest="include_dirs", action="append", default=[], metavar="DIR", help="search DIR")
    add("-D", dest="defines", action="append", default=[], metavar="NAME[=VALUE]", help="a macro")
    add("--no-fast-math", dest="fast_math", action="store_false", help="use precise maths")
    add("--no-guards", dest="guards", action="store_false", help="do not check accesses")
    add("--group-size", type=size, metavar="X[,Y,Z]", help="threads in a threadgroup")
    add(
        "--constant",
        dest="constants",
        type=constant,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a function constant, by index or name",
    )


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="anymetal", description=am.__doc__, epilog="example: anymetal compile saxpy.metal"
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(name: str, run: Command, summary: str, example: str) -> argparse.ArgumentParser:
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=f"example:\n  anymetal {name} {example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        command.add_argument("--json", action="store_true", help="report as JSON")
        command.set_defaults(run=run)
        return command

    command = add_command(
        "compile",
        compile_command,
        "list a file's kernels, or show their code",
        "saxpy.metal --emit ptx",
    )
    add_source_options(command)
    add = command.add_argument
    add("--emit", choices=("ir", "asm", "ptx"), help="LLVM IR, this CPU's assembly, or PTX")
    add("--kernel", dest="kernels", action="append", metavar="NAME", help="only this kernel")
    add("-o", dest="output", type=Path, metavar="FILE", help="write there instead of printing")

    command = add_command(
        "run",
        run_command,
        "run a kernel on .npy files",
        "saxpy.metal saxpy x.npy y.npy zeros:1000 2.5 --out results",
    )
    add_source_options(command)
    add = command.add_argument
    add("kernel", help="its name")
    add(
        "arguments",
        nargs="*",
        metavar="ARGUMENT",
        help="for each buffer: FILE.npy, zeros:SHAPE (such as zeros:4x8), a number, 1,2,3 or null",
    )
    grid = command.add_mutually_exclusive_group().add_argument
    grid("--threads", type=size, metavar="X[,Y,Z]", help="default: the first array's elements")
    grid("--threadgroups", type=size, metavar="X[,Y,Z]", help="the grid, in threadgroups")
    add("--threadgroup-memory", type=size, metavar="BYTES[,...]", help="lengths, by index")
    add("--device", default="cpu", help="cpu (the default), cuda or cuda:N")
    add(
        "--out",
        type=Path,
        default=Path("results"),
        metavar="DIR",
        help="each writable array goes to DIR/PARAMETER.npy (default: results)",
    )

    add_command("devices", devices_command, "list the devices and what they support", "--json")
    return parser


def parse(words: Sequence[str]) -> argparse.Namespace:
    """Also takes a kernel's arguments after an option, and numbers such as -1e-3 and -1,2."""
    parser = make_parser()
    # With a space in front, they no longer look like options.
    options, rest = parser.parse_known_args([re.sub(r"^-(?=[\d.]|inf$)", " -", w) for w in words])
    if options.run is run_command and not any(word.startswith("-") for word in rest):
        options.arguments += rest
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return options


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse(sys.argv[1:] if arguments is None else arguments)
    try:
        options.run(options)
    except am.CompileError as error:
        print(error, file=sys.stderr)
        return 1
    except (am.Error, OSError) as error:
        print(f"anymetal: {error}", file=sys.stderr)
        return 1
    return 0
