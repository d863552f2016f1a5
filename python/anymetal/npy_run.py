"""Runs a kernel on arguments spelled as on the command line, and saves what it can write."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anymetal._native import Device, DeviceArray, Kernel, Parameter
from anymetal.errors import LaunchError
from anymetal.frameworks import numpy_dtype


def _parse_argument(text: str, parameter: Parameter) -> object:
    element = "uint8" if parameter.element == "opaque" else parameter.element
    if text.startswith("zeros:"):
        shape = [int(extent) for extent in text.removeprefix("zeros:").replace(",", "x").split("x")]
        return np.zeros(shape, numpy_dtype(element))
    if text.lower().endswith(".npy"):
        # Mapping first refuses a cut-off file before anything is allocated for it.
        stored = np.load(text, mmap_mode="r")
        array = np.array(stored, dtype=stored.dtype.newbyteorder("="), order="C")
        # NumPy saves bfloat16 as plain pairs of bytes.
        return array.view(numpy_dtype(element)) if array.dtype == "V2" else array
    try:
        numbers = json.loads(f"[{text.lower()}]")
    except ValueError:
        numbers = [float(part) for part in text.split(",")]
    return numbers[0] if len(numbers) == 1 else numbers


def _save(array: NDArray[Any], path: Path) -> None:
    """Replaces an earlier result only with a whole new one."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        np.save(Path(folder, path.name), array)
        Path(folder, path.name).replace(path)


def run_on_files(
    kernel: Kernel, texts: Sequence[str], device: Device, folder: Path, **launch: Any
) -> dict[str, Path]:
    """Returns where each writable array went, by the name of its parameter."""
    parameters = {each.index: each for each in kernel.parameters if each.kind == "buffer"}
    arguments: list[object] = []
    results: dict[str, tuple[DeviceArray, NDArray[Any]]] = {}
    for index, text in enumerate(texts):
        parameter = parameters.get(index)
        try:
            value = _parse_argument(text, parameter) if parameter else None
        except (ValueError, EOFError, MemoryError, OSError) as error:
            raise LaunchError(
                f"kernel '{kernel.name}': cannot read argument {index}, '{text}': {error}"
            ) from None
        if parameter and isinstance(value, np.ndarray):
            array, value = value, DeviceArray(value, device)
            if parameter.is_writable:
                results[parameter.name or f"buffer{index}"] = value, array
        arguments.append(value)

    paths = {name: folder / f"{name}.npy" for name in results}
    inputs = {Path(text).resolve() for text in texts}
    for path in paths.values():
        if path.resolve() in inputs:
            raise LaunchError(f"the result {path} would replace an input; choose another --out")

    kernel(*arguments, **launch)
    device.synchronize()
    for name, (on_device, array) in results.items():
        on_device.copy_to(array)
        folder.mkdir(parents=True, exist_ok=True)
        _save(array, paths[name])
    return paths
