import pytest

from leaderboard.board import build_board
from leaderboard.render.write import write_report
from leaderboard.results import Hypothesis, Row
from protocols.cohort import Source
from protocols.reads import Reads
from tests.leaderboard.made_up import HOSTILE_CLASSES, HOSTILE_METHODS, explained, made_up


@pytest.fixture(scope="session")
def report(tmp_path_factory):
    """The folder of a report with every section, whose names all try to be something else."""
    skills = {"at_attn": 1.5, "at_attn_clinical_only": 1.2, "cascade_net": 1, "lr+tuned": 1.1}
    skills |= {name: 0.3 + position for position, name in enumerate(HOSTILE_METHODS)}
    results = made_up(
        skills,
        120,
        HOSTILE_CLASSES,
        source=Source("=cohort <i>", "adni", True, ("<b>3</b> rows dropped",)),
        skipped={"image_only": "needs MRI"},
        failed={"svm": "<img src=x> ran out of $memory_"},
    )
    run = results.run
    run.funnel.notes.append("12 converters were already diagnosed.")
    run.rows["at_attn"].overrides = {"max_epochs": 10}
    run.rows["lr+tuned"] = Row(method="lr", group="tabular", trials=25, inputs=Reads(("MMSE",)))
    run.spaces = {"lr+tuned": {"C": "0.001 to 100, log scale"}}
    run.choices = {"lr+tuned": [{"C": 0.1 * fold} for fold in range(1, 6)]}
    run.notes.append("PARTIAL: 8 of 9 rows have finished")
    run.rows[HOSTILE_METHODS[0]] = Row(method=HOSTILE_METHODS[0], group="@x", imported=True)
    run.rows["at_attn_clinical_only"].ablation_of = "at_attn"
    run.hypotheses = [
        Hypothesis(method="at_attn", reference=name, in_advance=False)
        for name in (HOSTILE_METHODS[1], "svm")
    ]
    folder = tmp_path_factory.mktemp("report")
    results = explained(results)
    files = write_report(results, build_board(results), folder)
    assert set(files) == {path for path in folder.rglob("*") if path.is_file()}
    return folder
