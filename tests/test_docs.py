import inspect
import re
import runpy

import pytest

import awe_automl
from tests.support import ROOT

PAGES = [
    path
    for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    if "```python" in path.read_text()
]


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_the_code_in_the_docs_runs(page, store):
    """Each page may use the frame X and the labels y, and goes on from its earlier blocks."""
    from sklearn.datasets import load_breast_cancer

    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    code = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
    exec(re.sub(r"time_budget=\d+", "time_budget=1", code), {"X": X.iloc[:, :8], "y": y})


@pytest.mark.parametrize(
    "path", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name
)
def test_examples_run(path, store, capsys):
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out


def test_every_public_name_has_a_docstring():
    modules = (awe_automl, awe_automl.mlflow, awe_automl.report, awe_automl.tuning)
    public = [getattr(module, name) for module in modules for name in module.__all__]
    members = [
        member
        for named in public
        if inspect.isclass(named)
        for name, member in inspect.getmembers(named)
        if not name.startswith("_")
    ]
    ours = [named.fget if isinstance(named, property) else named for named in [*public, *members]]
    assert [
        named
        for named in ours
        if (getattr(named, "__module__", None) or "").startswith("awe_automl")
        and callable(named)
        and not named.__doc__
    ] == []
