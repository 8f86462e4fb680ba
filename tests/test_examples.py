"""The examples, and the code in the README and the docs, run as written."""

import re
import runpy
from pathlib import Path

import gdcore
from support import each

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


@each("path", {path.name: path for path in sorted(ROOT.glob("examples/*.py"))})
def test_examples_print_their_results(path, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(path, run_name="__main__")
    output = capsys.readouterr().out
    assert re.search(r"\d\.\d", output)
    assert not re.search(r"\b(nan|inf)\b", output)


@each("page", {page.name: page for page in sorted(PAGES) if "```python" in page.read_text("utf-8")})
def test_code_in_the_docs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    assert blocks
    exec(compile("\n".join(blocks), page.name, "exec"), {})


@each(
    "module",
    ["", "diagnostics", "evaluation", "metrics", "model_selection", "plot", "preprocessing"],
)
def test_the_api_page_names_everything(module):
    page = (ROOT / "docs/api.md").read_text("utf-8")
    names = (getattr(gdcore, module) if module else gdcore).__all__
    assert [name for name in names if f"`{name}`" not in page and name[0] != "_"] == []
