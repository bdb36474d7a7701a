"""Execution of the example scripts, docstring examples and Markdown code blocks."""

import doctest
import re
import runpy
import sys
from pathlib import Path

import pytest

import skseq
from skseq._regressors import fitting

ROOT = Path(__file__).parents[1]
CODE_BLOCK_PATTERN = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if CODE_BLOCK_PATTERN.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("docs/examples/*.py")), ids=lambda path: path.stem
)
def test_example_script_prints_finite_results(path, tmp_path, monkeypatch, capsys):
    start_training = fitting.start_training

    def start_short_training(settings, progress_label):
        """Limit the training, since this test does not check the accuracy of an example."""
        return start_training(settings._replace(max_iter=3, n_members=1), progress_label)

    monkeypatch.setattr(fitting, "start_training", start_short_training)
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(path), run_name="__main__")
    stdout = capsys.readouterr().out
    assert re.search(r"\d", stdout)
    assert not re.search(r"\b(nan|inf)\b", stdout, re.IGNORECASE)


@pytest.mark.parametrize("path", sorted(PAGES), ids=lambda path: path.stem)
def test_page_code_blocks_print_documented_output(path, tmp_path, monkeypatch):
    """A comment that starts with ``# prints`` gives the output of the call on its line."""
    monkeypatch.chdir(tmp_path)
    code = "\n".join(CODE_BLOCK_PATTERN.findall(path.read_text("utf-8")))
    output_by_line = {}

    def capture_output(*values):
        output_by_line[sys._getframe(1).f_lineno] = " ".join(map(str, values))

    exec(code, {"print": capture_output})
    for line_number, line in enumerate(code.splitlines(), 1):
        if match := re.search(r"# prints (.*)", line):
            assert output_by_line.get(line_number) == match[1], line


@pytest.mark.parametrize(
    "name", [name for name in skseq.__all__ if ">>>" in getattr(skseq, name).__doc__]
)
def test_docstring_examples_pass(name):
    example = doctest.DocTestParser().get_doctest(getattr(skseq, name).__doc__, {}, name, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0
