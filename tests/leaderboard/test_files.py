import io
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from pypdf import PdfReader
from rich.console import Console

from leaderboard.board import build_board
from leaderboard.render.terminal import show
from leaderboard.render.write import write_report
from leaderboard.text import escape
from tests.leaderboard.made_up import (
    HOSTILE_CLASSES,
    HOSTILE_METHODS,
    explained,
    made_up,
    without_class,
)

FIGURES = {
    *("differences", "pairs", "curves", "confusion", "learning", "cost", "funnel"),
    "decision_curves",
    *("subgroups", "attention", "attention_over_time", "brain_mri"),
}
MARKDOWN = MarkdownIt().enable(["table", "strikethrough"])


def text_of(path):
    if path.suffix == ".pdf":
        return " ".join(" ".join(page.extract_text() for page in PdfReader(path).pages).split())
    if path.suffix == ".svg":
        return " ".join(" ".join(ElementTree.parse(path).getroot().itertext()).split())
    return path.read_text("utf-8")


def test_every_figure_is_written_as_svg_and_as_pdf_with_its_own_content(report):
    for suffix in ("svg", "pdf"):
        assert {path.stem for path in report.glob(f"report/*.{suffix}")} == FIGURES
        assert "With at least one MRI" in text_of(report / f"report/funnel.{suffix}")
        assert "Month 12" in text_of(report / f"report/brain_mri.{suffix}")


def test_an_exported_figure_has_the_simulated_mark_but_no_title_or_footer(report):
    for path in report.glob("report/*.pdf"):
        text, title = text_of(path), PdfReader(path).metadata.subject.partition(". SIM")[0]
        assert "SIMULATED" in text and "Protocol" not in text and title not in text, path.name


def test_no_file_names_a_patient(report):
    for path in report.rglob("*.*"):
        assert "patient0" not in text_of(path), path.name


def test_no_file_describes_a_single_patient(report):
    """A case is told by its visit times in years, as in "4.0 y; 3/5"."""
    for path in report.rglob("*.*"):
        assert not re.search(r"\d y[ ;]|Top MRI visits", text_of(path)), path.name
    assert "Correct only with" in text_of(report / "leaderboard.html")
    for path in report.rglob("*.csv"):
        if "patients" in (table := pd.read_csv(path)):
            assert table["patients"].min() >= 10, path.name


def test_every_table_figure_and_page_says_where_it_came_from(report):
    said = (
        "SIMULATED",
        "=cohort",
        "quick",
        "MRI measures",
        "epochs=10",
        "25 trials per fold: Logistic regression (tuned)",
        "Imported",
    )
    said += ("Skipped: image", "Failed: svm", "240", "12 converters")
    for path in report.rglob("*.*"):
        if path.suffix == ".csv":
            first = pd.read_csv(path).iloc[0]
            assert first[["simulated", "preset", "imaging"]].tolist() == [
                True,
                "quick",
                "MRI measures",
            ]
        elif path.suffix in (".svg", ".pdf"):
            about = PdfReader(path).metadata.subject if path.suffix == ".pdf" else text_of(path)
            assert not [words for words in said[:4] if words not in about], path.name
        elif path.name not in ("report.tex", "references.bib", "tripod.md"):
            text = text_of(path)
            assert not [words for words in said if words not in text], path.name


def test_the_csv_files_keep_their_columns(report):
    def header(name):
        return (report / name).read_text("utf-8").splitlines()[0]

    assert header("scores.csv").startswith("method,repeat,fold,accuracy,macro_f1,roc_auc,")
    assert ",ece,threshold,fit_seconds," in header("scores.csv")
    assert header("leaderboard.csv").startswith("method,accuracy_mean,accuracy_sd,")
    assert header("comparisons.csv").startswith(
        "method,reference,metric,difference,ci_low,ci_high,p,p_holm,"
    )
    rows = pd.read_csv(report / "leaderboard.csv", index_col="method")
    assert (rows.overrides["at_attn"], rows.trials["lr+tuned"]) == ("max_epochs=10", 25)
    assert rows.index[rows["imported"]].tolist() == ["'" + HOSTILE_METHODS[0]]


def test_no_csv_cell_is_a_formula(report, tmp_path):
    for path in report.rglob("*.csv"):
        words = pd.read_csv(path).select_dtypes(exclude=["number", "bool"]).stack().dropna()
        assert not words.str.match(r"\s*[=+@-]").any(), path.name
    escape.write_csv(pd.DataFrame({"=a": ["-x", None, "y"], "b": -0.1 / 3}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().split()[:2] == ["'=a,b", f"'-x,{-0.1 / 3}"]


def test_names_stay_text_in_figures(report):
    for name in HOSTILE_METHODS:
        assert escape.plain(name) in text_of(report / "report/differences.svg")
    for name in HOSTILE_CLASSES:
        assert text_of(report / "report/attention_over_time.svg").count(name) == 2


def test_names_stay_text_in_markdown(report):
    page = ElementTree.XML(f"<p>{MARKDOWN.render(text_of(report / 'leaderboard.md'))}</p>")
    assert page[0].text == "Leaderboard on SIMULATED data"
    names = {row[0].text.rstrip("†‡") for row in page.iterfind("table/tbody/tr")}
    assert set(map(escape.plain, HOSTILE_METHODS)) <= names
    assert not {node.tag for node in page.iter()} & {"a", "b", "code", "em", "i", "img", "script"}


@given(st.text("a_ *`[]()<>&#;!|~\\:/$\n", min_size=1))
@example("![a](b) [a](b) <a@b.c> &amp; ~~a~~ _a_ __a__")
def test_any_text_survives_markdown(text):
    (paragraph,) = MARKDOWN.parseInline(f"a {escape.markdown(text)} a")
    assert [token.content for token in paragraph.children] == [f"a {escape.plain(text)} a"]


def test_names_stay_text_on_the_terminal():
    console = Console(file=io.StringIO(), width=200)
    results = made_up(dict.fromkeys(reversed(HOSTILE_METHODS), 1), 60, HOSTILE_CLASSES)
    show(build_board(results), console)
    text = console.file.getvalue()
    assert "\x1b" not in text
    assert all(escape.plain(name) in text for name in HOSTILE_METHODS + HOSTILE_CLASSES)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles_and_names_stay_text(report, tmp_path):
    folder = shutil.copytree(report, tmp_path / "run")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "report.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert subprocess.run(["bibtex", "-terse", "report"], cwd=folder).returncode == 0
    assert "Overfull" not in done.stdout and "too large" not in done.stdout
    text = text_of(folder / "report.pdf").replace(" ", "")
    assert "\\input{x}5%#&~^" in text and "[U+6A21]" in text


@pytest.mark.parametrize(
    ("results", "figures"),
    [
        (lambda: made_up({}, failed={"lr": ""}), {"funnel"}),
        (
            lambda: explained(made_up({"at_attn": 1}, 10, ("a", "b"))),
            {"curves", "decision_curves", "confusion", "learning", "cost", "attention", "funnel"},
        ),
        (
            lambda: without_class(made_up({"a": 0, "b": 0}, 20, ("x", "y"), external=True), "y"),
            {"differences", "pairs", "confusion", "learning", "cost", "funnel"},
        ),
    ],
    ids=["no method", "one method on ten patients", "twins on one external class"],
)
@pytest.mark.filterwarnings("error")
def test_degenerate_runs_get_what_can_be_shown(results, figures, tmp_path):
    results = results()
    files = write_report(results, build_board(results), tmp_path)
    assert {path.stem for path in files if path.suffix == ".svg"} == figures
    assert "nan" not in text_of(tmp_path / "leaderboard.md").split()
