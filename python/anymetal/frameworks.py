"""Making and reshaping arrays in whichever framework the caller uses."""

import importlib
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

Array: TypeAlias = Any


def dtype_name(dtype: object) -> str:
    """NumPy's name for a type of NumPy, PyTorch or MLX, or for a name."""
    name = dtype.__name__ if isinstance(dtype, type) else str(dtype)
    return name.rpartition(".")[2].removesuffix("_")


def numpy_dtype(name: str) -> Any:
    module = "ml_dtypes" if name == "bfloat16" else "numpy"
    return getattr(importlib.import_module(module), "bool_" if name == "bool" else name)


def _package_of(value: object) -> str:
    packages = (base.__module__.partition(".")[0] for base in type(value).__mro__)
    return next((name for name in packages if name in ("torch", "cupy")), "numpy")


class Framework:
    """NumPy, or CuPy, which spells everything alike."""

    def __init__(self, package: str) -> None:
        self.module = importlib.import_module(package)

    def adopt(self, value: object) -> Array:
        """Lists become arrays of 32-bit numbers, as in MLX."""
        array = self.module.asarray(value)
        if isinstance(value, list | tuple) and array.dtype.itemsize == 8:
            return array.astype("float32" if array.dtype.kind == "f" else "int32")
        return array

    def contiguous(self, array: Array) -> Array:
        return array if array.flags.c_contiguous else array.copy(order="C")

    def strides(self, array: Array) -> list[int]:
        return [stride // array.itemsize for stride in array.strides]

    def flat_view(self, array: Array, length: int) -> Array:
        return self.module.lib.stride_tricks.as_strided(array, (length,), (array.itemsize,))

    def allocate(self, shape: Sequence[int], dtype: str, fill: float | None) -> Array:
        if fill is None:
            return self.module.zeros(shape, numpy_dtype(dtype))
        return self.module.full(shape, fill, numpy_dtype(dtype))


class Torch(Framework):
    def __init__(self, device: object) -> None:
        super().__init__("torch")
        self.device = device

    def adopt(self, value: object) -> Array:
        if isinstance(value, self.module.Tensor):
            return value
        return self.module.as_tensor(Framework("numpy").adopt(value), device=self.device)

    def contiguous(self, array: Array) -> Array:
        return array.contiguous()

    def strides(self, array: Array) -> list[int]:
        return list(array.stride())

    def flat_view(self, array: Array, length: int) -> Array:
        return array.as_strided((length,), (1,))

    def allocate(self, shape: Sequence[int], dtype: str, fill: float | None) -> Array:
        options = {"dtype": getattr(self.module, dtype), "device": self.device}
        return self.module.full(tuple(shape), 0 if fill is None else fill, **options)


def framework_of(values: Iterable[Array]) -> Framework:
    """That of the first array which is not NumPy's."""
    for value in values:
        package = _package_of(value)
        if package != "numpy":
            return Torch(value.device) if package == "torch" else Framework(package)
    return Framework("numpy")
