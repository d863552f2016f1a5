"""Seeded random kernels agree with a lane-by-lane model.

ANYMETAL_TEST_SEEDS=start:stop picks other seeds than the first 60.
"""

import os
from dataclasses import asdict

import numpy as np
import pytest

import anymetal as am
from random_kernels import expected_outputs, generate

SEEDS = range(*map(int, os.environ.get("ANYMETAL_TEST_SEEDS", "0:60").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_kernel_agrees_with_model(device, seed):
    case = generate(seed)
    print(case)  # pytest shows it on any failure, a compile error included
    expected = expected_outputs(case)

    arguments = {
        name: device.array(value) if isinstance(value, np.ndarray) else value
        for name, value in case.arguments.items()
    }
    am.compile(case.source).random_kernel(*arguments.values(), **asdict(case.launch))

    for name, values in expected.items():
        np.testing.assert_array_equal(device.numpy(arguments[name]), values, err_msg=name)
