"""The command line. The exit status is 1 if something failed; a missed target is only reported."""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path

import anymetal as am
import bench
from bench import report, suite
from bench.devices import DEVICES


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=bench.__doc__)
    parser.add_argument("--device", choices=DEVICES, help="default: every device present")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=suite.PARTS,
        default=suite.PARTS,
        metavar="NAME",
        help=f"some of: {', '.join(suite.PARTS)}",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the raw figures")
    options = parser.parse_args()

    present = {device.name.removesuffix(":0"): device.description for device in am.devices()}
    if options.device and options.device not in present:
        parser.error(f"anymetal finds no {options.device} device")
    chosen = [options.device] if options.device else [name for name in DEVICES if name in present]

    runs = []
    for name in chosen:
        try:
            device = DEVICES[name]()
        except ImportError as error:
            print(f"## {name}: skipped, since its peer is missing ({error})\n")
            continue
        runs.append(suite.run(device, present[name], options.only))
        print(report.render(runs[-1]), flush=True)
        if options.json:
            options.json.write_text(json.dumps([asdict(run) for run in runs], indent=2) + "\n")
    return 0 if runs and not any(run.failures for run in runs) else 1


if __name__ == "__main__":
    sys.exit(main())
