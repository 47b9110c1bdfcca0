import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from methods.contract import Context
from methods.planted import planted, split
from methods.registry import built_in
from protocols.code import PACKAGES
from protocols.errors import InputError

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
REQUIRED = [*PROJECT["dependencies"], *EXTRAS["imaging"], *EXTRAS["cluster"]]


def names(requirements):
    return {re.match(r"[\w-]*", line)[0].lower().replace("_", "-") for line in requirements}


def test_every_imported_library_is_declared_and_pinned():
    imported = set()
    for file in (file for package in PACKAGES for file in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    libraries, providers = (
        imported - {*PACKAGES, *sys.stdlib_module_names},
        packages_distributions(),
    )
    assert len(libraries) > 20
    declared = names(REQUIRED)
    assert [m for m in libraries if not names([m, *providers.get(m, [])]) & declared] == []
    pinned = names((ROOT / "constraints.txt").read_text().splitlines())
    assert (declared | names(EXTRAS["dev"])) - pinned == set()


@pytest.mark.parametrize("name, package", [("xgb", "xgboost"), ("lgbm", "lightgbm")])
@pytest.mark.parametrize(
    "error, remedy",
    [
        ("OSError('Library not loaded: @rpath/libomp.dylib')", "brew install libomp"),
        ("ImportError('No module named core')", "pip install --force-reinstall"),
    ],
)
def test_a_booster_that_does_not_import_names_the_remedy(
    name, package, error, remedy, tmp_path, monkeypatch
):
    (tmp_path / f"{package}.py").write_text(f"raise {error}")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, package, raising=False)
    method = built_in()[name]
    model = method(method.preset("quick"), Context())
    train, validation, _ = split(planted(patients=40))
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(InputError, match=f"{package} cannot be imported.*{remedy}"):
        model.fit(train, validation)
    with pytest.raises(InputError, match=remedy):
        model.load_model(tmp_path / "model")
