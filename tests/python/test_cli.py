import json
import subprocess
import sys

import numpy as np
import pytest

from anymetal.cli import main

SOURCE = """
constant float bias [[function_constant(3)]];
kernel void axpy(const device float* x, device float* y, device half* copy, constant float2& a,
                 uint i [[thread_position_in_grid]]) {
  copy[i] = y[i] += a.x * x[i] + a.y + bias + OFFSET;
}"""
COMMON = ["axpy.metal", "-DOFFSET=100", "--constant", "bias=10"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "axpy.metal").write_text(SOURCE)
    np.save("x.npy", np.asfortranarray(np.arange(6, dtype=">f4").reshape(2, 3)))
    np.save("y.npy", np.ones(6, np.float32))
    return tmp_path


def test_compile_lists_kernels(capsys):
    assert main(["compile", *COMMON]) == 0
    assert "device float * y [[buffer(1)]]" in capsys.readouterr().out
    assert main(["compile", *COMMON, "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["function_constants"] == {"bias": 3}
    assert [each["name"] for each in report["kernels"][0]["parameters"]] == [
        "x",
        "y",
        "copy",
        "a",
        "i",
    ]


@pytest.mark.parametrize(
    ("form", "mark"), [("ir", "fptrunc"), ("asm", "anymetal_kernel:"), ("ptx", ".entry metal_axpy")]
)
def test_compile_emits_code(folder, form, mark):
    assert main(["compile", *COMMON, "--emit", form, "-o", "code"]) == 0
    assert mark in (folder / "code").read_text()


def test_run_saves_results(device, capsys):
    arguments = ["axpy", "x.npy", "y.npy", "zeros:2x3", "2,0.5", "--device", device.name, "--json"]
    assert main(["run", *COMMON, *arguments]) == 0
    assert json.loads(capsys.readouterr().out) == {"y": "results/y.npy", "copy": "results/copy.npy"}
    expected = 111.5 + 2 * np.arange(6)
    np.testing.assert_array_equal(np.load("results/y.npy"), expected)
    np.testing.assert_array_equal(np.load("results/copy.npy"), expected.reshape(2, 3))
    assert np.load("y.npy").tolist() == [1] * 6


def test_run_takes_negative_numbers_and_options_anywhere():
    assert main(["run", *COMMON, "axpy", "x.npy", "--out", "o", "y.npy", "zeros:6", "-2e0,-1"]) == 0
    np.testing.assert_array_equal(np.load("o/y.npy"), 110 - 2 * np.arange(6))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compile {} -o axpy.metal", "would overwrite the source"),
        ("compile axpy.metal", "axpy.metal:5:47: error: use of undeclared identifier 'OFFSET'"),
        ("compile absent.metal", "cannot read absent.metal"),
        ("run {} other", "no kernel named 'other'"),
        ("run {} axpy x.npy", "argument 1 ('y', device float *) is missing"),
        ("run {} axpy absent.npy", "cannot read argument 0, 'absent.npy'"),
        ("run {} axpy cut.npy", "cannot read argument 0, 'cut.npy'"),
        ("run {} axpy x.npy y.npy zeros:5 1,2", "wrote outside buffer 2 ('copy')"),
        ("run {} axpy x.npy y.npy zeros:6 1,2 --out .", "would replace an input"),
        ("run {} axpy x.npy y.npy zeros:6 1,2 --device cuda:99", "driver"),
    ],
)
def test_faulty_input_exits_with_1(folder, capsys, arguments, message):
    (folder / "cut.npy").write_bytes((folder / "y.npy").read_bytes()[:-4])
    assert main(arguments.format(" ".join(COMMON)).split()) == 1
    assert message in capsys.readouterr().err
    assert not (folder / "results").exists()


@pytest.mark.parametrize("arguments", [[], ["compile"], ["compile", "a.metal", "--emit", "air"]])
def test_wrong_call_exits_with_2(arguments):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)


@pytest.mark.parametrize("command", ["compile", "run", "devices"])
def test_help_has_an_example(command):
    text = subprocess.check_output([sys.executable, "-m", "anymetal", command, "--help"], text=True)
    assert f"example:\n  anymetal {command}" in text


def test_devices(capsys):
    assert main(["devices", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)[0]["name"] == "cpu"
    assert main(["devices"]) == 0
    assert "cuda" in capsys.readouterr().out
