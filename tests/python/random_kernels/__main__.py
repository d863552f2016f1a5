"""Prints the kernel, the launch and the expected outputs for a seed."""

import sys

from . import expected_outputs, generate

case = generate(int(sys.argv[1]))
print(case)
for name, values in expected_outputs(case).items():
    print(f"// {name} = {values.tolist()}")
