"""The code in the README and the docs, and every example at a small size, each in a process."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MARKDOWN = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = {
    page.name: blocks
    for page in MARKDOWN
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S))
}

EXPECTED = {"photographs": r"china.jpg: (palace|monastery).*flower.jpg: daisy.*accuracy: (1.0|0.9)"}


def run(folder, *arguments):
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "MPLBACKEND": "agg"}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("page", PAGES)
def test_the_code_of_a_page_runs(tmp_path, page):
    (tmp_path / "page.py").write_text("\n".join(PAGES[page]), "utf-8")
    run(tmp_path, "page.py")


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_an_example_runs(tmp_path, example):
    assert re.search(EXPECTED.get(example.stem, r"\S"), run(tmp_path, example, "--quick"), re.S)


@pytest.mark.parametrize("page", MARKDOWN, ids=lambda p: p.name)
def test_links_and_paths_lead_somewhere(page):
    text = page.read_text("utf-8")
    targets = [page.parent / link for link in re.findall(r"\]\(([\w./-]+)(?:#[\w-]*)?\)", text)]
    paths = re.findall(r"\b(?:examples|benchmarks|integration_tests|tests)/[\w/]+\.py", text)
    assert [str(t) for t in targets + [ROOT / path for path in paths] if not t.exists()] == []


def test_the_site_lists_every_page():
    listed = (ROOT / "docs/index.md").read_text("utf-8").split()
    assert [p.stem for p in ROOT.glob("docs/*.md") if p.stem not in listed] == ["index"]
