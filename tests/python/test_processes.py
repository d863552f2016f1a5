"""The disk cache, threads, fork and memory."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import anymetal as am

ADD = "kernel void add(device int* x, uint i [[thread_position_in_grid]]) { x[i] += AMOUNT; }"


def run_add(device, source=ADD, **options):
    x = device.zeros(1000, np.int32)
    am.compile(source, **options).add(x)
    (value,) = set(device.numpy(x).tolist())
    return value


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ANYMETAL_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def entries(cache):
    return {path: path.stat().st_ino for path in cache.glob("llvmcache-*")}


def test_second_compile_comes_from_the_cache(device, cache):
    assert run_add(device, defines={"AMOUNT": 1}) == 1
    written = entries(cache)
    assert run_add(device, defines={"AMOUNT": 1}) == 1
    assert entries(cache) == written
    assert len(written) >= 2
    assert run_add(device, defines={"AMOUNT": 2}) == 2
    assert cache.stat().st_mode & 0o077 == 0


@pytest.mark.usefixtures("cache")
def test_cache_follows_included_files(device, tmp_path):
    folders = [tmp_path / "first", tmp_path / "second"]
    for folder in folders:
        folder.mkdir()
    # The same length each time, and then a new file that hides the old one.
    for folder, amount in [(folders[1], 3), (folders[1], 4), (folders[0], 5)]:
        (folder / "amount.h").write_text(f"#define AMOUNT {amount}")
        assert run_add(device, f'#include "amount.h"\n{ADD}', include_dirs=folders) == amount


@pytest.mark.usefixtures("cache")
def test_cache_tells_attributes_apart(device):
    for attribute, last in [("thread_position_in_grid", 63), ("thread_index_in_simdgroup", 31)]:
        source = f"kernel void k(device uint* x, uint i [[{attribute}]]) {{ x[i] = i; }}"
        x = device.zeros(64, np.uint32)
        am.compile(source).k(x, group_size=64)
        assert device.numpy(x).max() == last


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-99] + b"?" + data[-98:],
    ],
    ids=["empty", "cut", "changed"],
)
def test_damaged_entry_is_a_miss(device, cache, damage):
    run_add(device, defines={"AMOUNT": 6})
    for path in entries(cache):
        path.write_bytes(damage(path.read_bytes()))
    assert run_add(device, defines={"AMOUNT": 6}) == 6


def test_unusable_cache_folder_only_costs_time(device, cache):
    cache.write_text("a file is in the way")
    assert run_add(device, defines={"AMOUNT": 7}) == 7


def test_processes_share_one_cache(cache):
    program = f"""
import numpy, anymetal
for amount in range(20):
    x = numpy.zeros(100, "int32")
    anymetal.compile({ADD!r}, defines={{"AMOUNT": amount}}).add(x)
    assert (x == amount).all()
"""
    workers = [subprocess.Popen([sys.executable, "-c", program]) for _ in range(4)]
    assert [worker.wait() for worker in workers] == [0] * 4
    assert len(entries(cache)) == 40


def test_threads_compile_and_launch_together(device):
    shared = am.compile(ADD, defines={"AMOUNT": 1})

    def work(number):
        x = device.zeros(50_000, np.int32)
        for _ in range(50):
            shared.add(x, group_size=32 * (1 + number % 3))
        with pytest.raises(am.CompileError):
            am.compile("kernel void")
        return set(device.numpy(x).tolist()), run_add(device, defines={"AMOUNT": 100 + number})

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(16))) == [({50}, 100 + number) for number in range(16)]


def test_python_runs_while_a_kernel_does():
    library = am.compile("""#include <metal_stdlib>
        using namespace metal;
        kernel void wait(device atomic_int* flags) {
          atomic_store_explicit(flags, 1, memory_order_relaxed);
          while (atomic_load_explicit(flags + 1, memory_order_relaxed) == 0) {}
        }""")
    flags = np.zeros(2, np.int32)
    waiter = threading.Thread(target=library.wait, args=(flags,), kwargs={"threads": 1})
    waiter.start()
    while flags[0] == 0 and waiter.is_alive():
        pass
    flags[1] = 1
    waiter.join()
    assert flags[0] == 1


def test_daemon_thread_may_still_be_launching_at_exit():
    program = f"""
import threading, time, numpy, anymetal
add, x = anymetal.compile({ADD!r}, defines=["AMOUNT"]).add, numpy.zeros(100, "int32")
def launch():
    while True:
        add(x)
threading.Thread(target=launch, daemon=True).start()
while x[0] < 100:
    time.sleep(0.01)
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.filterwarnings("ignore:.*fork")
def test_child_of_fork_launches_and_compiles():
    library = am.compile(ADD, defines={"AMOUNT": 1})
    x = np.zeros(1 << 20, np.int32)
    library.add(x)
    child = os.fork()
    if child == 0:
        try:
            library.add(x)
            am.compile(ADD, defines={"AMOUNT": 40}).add(x)
        finally:
            os._exit(int(x.min()))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 42


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def test_memory_does_not_grow_with_launches(device):
    kernel = am.compile("kernel void k(device int* x, constant int& n) { x[0] += n; }").k
    x = device.zeros(1, np.int32)
    for _ in range(20_000):
        kernel(x, 0)
    before = resident_bytes()
    for _ in range(100_000):
        kernel(x, 1)
    assert device.numpy(x)[0] == 100_000
    assert resident_bytes() - before < 1 << 20
