"""Runs unmodified Metal compute kernels on CPUs and NVIDIA GPUs."""

from anymetal._native import Device, DeviceArray, Kernel, Parameter, devices
from anymetal.custom_kernel import MetalKernel, metal_kernel
from anymetal.errors import CompileError, DeviceError, Error, LaunchError, StrayReadWarning
from anymetal.library import Library, compile, compile_file

__all__ = [
    "CompileError",
    "Device",
    "DeviceArray",
    "DeviceError",
    "Error",
    "Kernel",
    "LaunchError",
    "Library",
    "MetalKernel",
    "Parameter",
    "StrayReadWarning",
    "compile",
    "compile_file",
    "devices",
    "metal_kernel",
    "synchronize",
]


def synchronize() -> None:
    """Waits for every device. Raises `LaunchError` if a kernel on a GPU made a stray write."""
    for device in devices():
        device.synchronize()
