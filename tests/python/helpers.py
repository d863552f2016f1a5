import numpy as np

import anymetal as am

PREAMBLE = "#include <metal_stdlib>\nusing namespace metal;\n"


def compile_metal(source, **options):
    return am.compile(PREAMBLE + source, **options)


def evaluate(device, body, declarations="", count=8, dtype=np.float32, element="float"):
    """What one thread writes to `out`. It can read 1, 2, 3... from `in`, which nothing folds."""
    library = compile_metal(f"""{declarations}
        kernel void k(device float* in, device {element}* out) {{ {body} }}""")
    out = device.zeros(count, dtype)
    library.k(device.array(np.arange(1, 65), np.float32), out, threads=1)
    return device.numpy(out).tolist()
