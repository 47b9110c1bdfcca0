import pytest

from leaderboard.board import build_board
from leaderboard.tables.papers import paper_tables
from leaderboard.tables.published import published
from leaderboard.text import provenance
from leaderboard.text.methods_paragraph import methods_paragraph
from protocols.cohort import Source
from protocols.protocol import load_protocol
from tests.leaderboard.made_up import made_up

REAL = {"source": Source("ADNI", "adni"), "simulated": False}
SKILLS = {"at_attn": 1.5, "at_attn_no_gate": 2.5, "cascade_net": 1, "mine": 1}


def texts(**changes):
    tables = paper_tables(build_board(made_up(SKILLS, 60, **changes)))
    return {t.name: [[cell.text for cell in row] for row in t.rows] for t in tables}


def test_published_figures_stand_under_ours_on_real_adni():
    rows = texts(**REAL)["at_attn_ablations"]
    assert [row[0] for row in rows] == [
        *("at_attn", "at_attn (published)", "Architecture and fusion"),
        *("at_attn_no_gate", "at_attn_no_gate (published)"),
    ]
    assert rows[1][1:4] == ["0.7192 ± 0.0242", "0.7211 ± 0.0225", "0.8733 ± 0.0130"]


def test_each_paper_stands_only_under_its_own_protocol():
    rows = texts(**REAL, classes=("stable", "converter"), protocol=load_protocol("cascade5fold"))
    (row,) = (row for row in rows["performance"] if "published" in row[0])
    assert [row[0], row[3], row[5]] == ["cascade_net (published)", "0.87 ± 0.01", "0.80"]


def test_the_cascade_papers_own_sample_of_250_and_250_keeps_its_published_row():
    sampled = {"name": "mine", "balance": True, "max_per_class": 250}
    for name, found in (("cascade5fold", True), ("adni5fold", False)):
        protocol = load_protocol(name).model_copy(update=sampled)
        assert bool(published(made_up(SKILLS, 30, **REAL, protocol=protocol).run)) == found


@pytest.mark.parametrize(
    "changes",
    [
        {"simulated": True},
        {"source": Source("ADNI", "adni", simulated=True)},
        {"source": Source("Ours", "table")},
        {"external": True},
        {"protocol": load_protocol("staging5fold")},
        {"protocol": load_protocol("adni5fold").model_copy(update={"scales": ("MMSE",)})},
    ],
)
def test_published_figures_stand_nowhere_else(changes):
    assert published(made_up(SKILLS, 30, **REAL | changes).run) is None


def test_bold_marks_the_best_of_our_rows():
    table = paper_tables(build_board(made_up(SKILLS, 300, **REAL)))[1]
    assert [row[0].text for row in table.rows if len(row) > 1 and row[3].strong] == [
        "at_attn_no_gate"
    ]


def test_the_paragraph_is_filled_in_from_the_run():
    changes = {"protocol": load_protocol("conversion5fold"), "versions": {"torch": "2.13.0"}}
    results = made_up(SKILLS, 60, ("stable", "converter"), repeats=2, seed=7, **REAL, **changes)
    results.run.rows["mine"].overrides = {"depth": 3}
    text = methods_paragraph(build_board(results))
    for words in (
        "Of the 120 patients in ADNI, the protocol conversion5fold excluded 60 without an MRI.",
        "the remaining 60 patients (30 stable, 30 converter)",
        "predict DEM by month 36",
        "5-fold cross-validation over patients, repeated 2 times (seed 7)",
        "fewer epochs). † Changed for mine: depth=3.",
        "jackknife variance over patients",
        "torch 2.13.0",
    ):
        assert words in text
    assert "SIMULATED" not in text
    assert "bootstrap" in methods_paragraph(build_board(made_up(SKILLS, 30, external=True)))


def test_the_paragraph_tells_the_two_sensitivities_apart():
    text = methods_paragraph(build_board(made_up(SKILLS, 30, ("well", "ill"), focus="well")))
    assert "Sensitivity and specificity are for ill, called from probability 0.5." in text
    assert "Sens@90Spe is the sensitivity for well at the lowest threshold" in text


def test_the_paragraph_says_who_was_left_out_and_where_thresholds_and_tuning_came_from():
    results = made_up(SKILLS, 30, external=True)
    results.run.rows["mine"].trials = 9
    text = methods_paragraph(build_board(results))
    assert "excluded 30 without an MRI" in text
    assert "on the training cohort's validation patients" in text
    assert "Tuning maximised ROC-AUC" in text


def test_an_edited_protocol_does_not_pass_for_the_built_in_one(tmp_path):
    path = tmp_path / "adni5fold.toml"
    for edit, name in (("", "adni5fold"), ('scales = ["MMSE"]', "adni5fold (changed)")):
        path.write_text(f'extends = "adni5fold"\n{edit}')
        board = build_board(made_up(SKILLS, 30, protocol=load_protocol(path)))
        assert provenance.columns(board.run)["protocol"] == name
        assert f"Protocol: {name}," in provenance.stamp(board.run)
        assert f"{name} excluded" in methods_paragraph(board)


def test_a_users_subclass_of_an_ablation_has_a_row():
    results = made_up(SKILLS, 30)
    for name in ("at_attn_no_gate", "mine"):
        results.run.rows[name].group = "ablations"
    performance = paper_tables(build_board(results))[0]
    assert [row[0].text for row in performance.rows] == ["at_attn", "cascade_net", "mine"]
