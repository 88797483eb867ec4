"""Every example in the manual runs, in order, in a folder that holds the bundled data."""

import re
import shlex
import shutil

import pytest
from support import HERE

import oddsmith as odd
from oddsmith.formula.functions import FUNCTIONS
from oddsmith.loading.examples import example_path

ROOT = HERE.parent
PAGES = {
    path.name: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
BLOCK = re.compile(r"```(python|console|toml)\n(.*?)```", re.DOTALL)


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if BLOCK.search(text)])
def test_examples_run(page, cli, tmp_path):
    shutil.copytree(example_path("pima").parent, tmp_path, dirs_exist_ok=True)
    names = {}
    for language, code in BLOCK.findall(PAGES[page]):
        if language == "python":
            exec(code, names)
        elif language == "toml":
            (tmp_path / code.split()[1]).write_text(code, encoding="utf-8")
        else:
            for line in code.splitlines():
                status, _, errors = cli(*shlex.split(line.removeprefix("$ oddsmith ")))
                assert status == 0 and "could not be done" not in errors, line


def test_the_manual_names_every_function_and_call():
    assert [name for name in FUNCTIONS if f"`{name}" not in PAGES["formulas.md"]] == []
    calls = [name for name in vars(odd.Fit) if name[0] != "_" and name not in ("of", "summary")]
    assert [name for name in calls if name not in PAGES["api.md"] + PAGES["formulas.md"]] == []


def test_ci_runs_the_readmes_test_command():
    (command,) = (line for line in PAGES["README.md"].splitlines() if "pytest" in line)
    assert command in (ROOT / ".ci" / "run").read_text()
