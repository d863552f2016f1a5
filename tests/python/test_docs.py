"""The examples run as they are written."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if EXAMPLE.search(page.read_text())
]


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_examples_of_a_page_hold_their_assertions(page):
    program = "\n".join(EXAMPLE.findall(page.read_text()))
    assert "assert" in program
    exec(compile(program, page.name, "exec"), {})  # noqa: S102


def test_demo(capsys):
    runpy.run_path(str(ROOT / "examples" / "softmax.py"), run_name="__main__")
    assert "matches NumPy" in capsys.readouterr().out
