import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.bench.clinic import bench

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TEXT = "\n".join(page.read_text() for page in PAGES)
PACKAGES = "(?:bench|leaderboard|methods|protocols)"


def test_every_import_and_dotted_name_in_the_docs_exists():
    from pkgutil import resolve_name

    statements = set(re.findall(rf"^from {PACKAGES}[\w.]* import .+$", TEXT, re.M))
    names = set(re.findall(rf"`({PACKAGES}(?:\.\w+)+)`", TEXT))
    names = {name for name in names if not re.search(r"\.(csv|md|tex|html|py|pdf)$", name)}
    assert len(statements) > 3 and len(names) > 3
    for statement in statements:
        exec(statement, {})
    for name in names:
        resolve_name(name)


def test_every_source_file_and_page_that_the_docs_name_exists():
    files = set(re.findall(rf"`((?:{PACKAGES}|benchmarks|examples|tests)/[\w/.]*)`", TEXT))
    assert [file for file in files if not (ROOT / file).exists()] == []
    links = [(p, link) for p in PAGES for link in re.findall(r"\]\(([\w/.-]+)[#)]", p.read_text())]
    assert [link for page, link in links if not (page.parent / link).exists()] == []


def test_the_tutorial_reaches_its_conclusion(shared_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(shared_data / "paquid" / "paquid.rda", tmp_path)
    text = (ROOT / "docs" / "tutorial.md").read_text()
    commands = re.findall(r"^bench (.+)$", text.replace("\\\n", ""), re.M)
    assert len(commands) >= 3
    for command in commands:
        assert bench(*shlex.split(command)) == 0
    scores = pd.read_csv("runs/paquid5fold-paquid/leaderboard.csv").set_index("method").roc_auc_mean
    printed = dict(re.findall(r"^\| `(\w+)` \| (0\.\d+)", text, re.M))
    assert {name: float(auc) for name, auc in printed.items()} == pytest.approx(
        scores.to_dict(), abs=0.0015
    )
    tested = pd.read_csv("runs/paquid5fold-paquid/hypotheses.csv").query("metric == 'roc_auc'")
    outcomes = re.findall(r"^\| `(\w+)` minus `(\w+)` \| (\w+)", text, re.M)
    assert outcomes == list(tested[["method", "reference", "outcome"]].itertuples(index=False))
