import os
import shutil
import tempfile

import ml_dtypes
import numpy as np
import pytest

import anymetal as am


def pytest_configure(config):
    """The suite starts from an empty cache, and leaves the user's alone."""
    folder = os.environ["ANYMETAL_CACHE_DIR"] = tempfile.mkdtemp(prefix="anymetal-test-")
    config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))


class Device:
    """Moves arrays between NumPy and a device: NumPy's own on the CPU, PyTorch's on a GPU."""

    def __init__(self, name):
        self.name = name

    def array(self, values, dtype=None):
        values = np.array(values, dtype, order="C")
        if self.name == "cpu":
            return values
        torch = pytest.importorskip("torch")
        if values.dtype == ml_dtypes.bfloat16:
            return torch.from_numpy(values.view(np.int16)).view(torch.bfloat16).cuda()
        return torch.from_numpy(values).cuda()

    def zeros(self, shape, dtype=np.float32):
        return self.array(np.zeros(shape, dtype))

    def numpy(self, array):
        self.synchronize()
        if self.name == "cpu":
            return array
        torch = pytest.importorskip("torch")
        if array.dtype == torch.bfloat16:
            return array.cpu().view(torch.int16).numpy().view(ml_dtypes.bfloat16)
        return array.cpu().numpy()

    def synchronize(self):
        am.Device(self.name).synchronize()


def device_or_skip(name):
    try:
        am.Device(name)
    except am.DeviceError as error:
        pytest.skip(f"no GPU: {error}")
    return Device(name)


@pytest.fixture(params=["cpu", "cuda"], scope="session")
def device(request):
    return device_or_skip(request.param)


@pytest.fixture(scope="session")
def cuda():
    return device_or_skip("cuda")


@pytest.fixture
def rng():
    return np.random.default_rng(0)
