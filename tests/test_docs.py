"""The README and the manual: their examples run, and their links lead somewhere."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import gdfast

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


def as_script(page):
    """A page's examples as one program, each on the lines that it has in the page."""
    text, script = page.read_text("utf-8"), ""
    for example in EXAMPLE.finditer(text):
        script += "\n" * (text.count("\n", 0, example.start(1)) - script.count("\n")) + example[1]
    return script


def anchors(page):
    headings = re.findall(r"^#+ (.*)", EXAMPLE.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", list(filter(as_script, PAGES)), ids=lambda page: page.name)
def test_examples_run_without_warnings(page, tmp_path):
    # A process of its own, since examples start clusters and write files.
    script = tmp_path / "examples.py"
    script.write_text(as_script(page), "utf-8")
    home = str(Path(gdfast.__file__).parents[1])
    run = subprocess.run(
        [sys.executable, "-W", "error::UserWarning", "-W", "error::RuntimeWarning", script],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": home, "MPLBACKEND": "agg"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = EXAMPLE.sub("", page.read_text("utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_reference_names_every_function_and_parameter():
    words = set(re.findall(r"\w+", (ROOT / "docs" / "api.md").read_text("utf-8")))
    modules = gdfast.linear, gdfast.logistic, gdfast.plot, gdfast.schedules
    public = [getattr(module, name) for module in (gdfast, *modules) for name in module.__all__]
    lazy = [getattr(gdfast, name) for name in gdfast._HOMES]
    for thing in filter(callable, public + lazy):
        is_warning = isinstance(thing, type) and issubclass(thing, Warning)
        assert {
            thing.__name__,
            *(() if is_warning else inspect.signature(thing).parameters),
        } <= words
