import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from bench import api
from bench.datasets.simulation import simulate, write_simulation
from bench.run.rows import requested_rows
from bench.study import read_study
from bench.views.compare import _overlap
from methods import registry
from methods.contract import Context
from methods.planted import planted, split
from protocols.errors import InputError
from tests.bench.clinic import bench, train, visits, write_cohort

STUDY = """
protocol = "staging5fold"
data = "cohort.toml"
out = "run"
compare = [["full", "base"]]
importance = ["full"]
trials = 2
jobs = 1

[inputs]
marker = ["memory"]

[rows.full]
method = "history_lr"
label = "With the marker"

[rows.base]
method = "history_lr"
without = ["marker", "fluency"]
set = { C = 0.1 }
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("study")
    write_cohort(home)
    (home / "study.toml").write_text(STUDY)
    assert bench("run", "--study", home / "study.toml") == 0
    return home


def test_one_command_answers_whether_an_input_helps(home):
    hypotheses = pd.read_csv(home / "run" / "hypotheses.csv").query("metric == 'roc_auc'")
    assert hypotheses[["method", "reference", "verdict"]].values.tolist() == [
        ["full", "base", "better"]
    ]
    run = json.loads((home / "run" / "run.json").read_text())
    assert run["hypotheses"][0]["in_advance"]
    assert {name: row["inputs"]["scales"] for name, row in run["rows"].items()} == {
        "full": ["memory", "fluency"],
        "base": [],
    }
    assert run["rows"]["base"]["settings"]["C"] == 0.1


def test_the_inputs_that_carry_the_signal_lead_the_importance_table(home):
    drops = pd.read_csv(home / "run" / "report" / "importance.csv").set_index(["kind", "input"])
    assert set(drops.loc["column"].index[:2]) == {"memory", "fluency"}
    assert drops.loc["group"].index[0] == "scales"
    assert drops.ci_low["group", "scales"] > 0.2
    assert drops.score["group", "scales"] == pytest.approx(0.5, abs=0.1)
    assert drops.ci_low["group", "static"] < 0 < drops.ci_high["group", "static"]


def test_runs_that_share_patients_are_compared_as_one_cohort(home, tmp_path):
    study = {"rows": {"full": {"method": "last_visit"}, "base": {"method": "prior"}}}
    renamed, others = visits(prefix="again-"), visits(seed=1)
    for name, table in {"renamed": renamed, "others": others}.items():
        train(None, write_cohort(tmp_path / name, table), tmp_path / name / "run", **study)
    runs = [home / "run", tmp_path / "renamed" / "run", tmp_path / "others" / "run"]
    assert bench("compare", *runs, "--out", tmp_path / "all", "--reference", "base") == 0
    assert list(pd.read_csv(tmp_path / "all" / "differences.csv").cohort) == [1, 1, 2]
    best = pd.read_csv(tmp_path / "all" / "leaderboard.csv").iloc[0]
    assert (best.method, best.mean_rank, best.verdict) == ("full", 1, "better")
    for suffix in ("html", "md", "tex"):
        assert (
            "settings differ between runs"
            in (tmp_path / "all" / f"leaderboard.{suffix}").read_text()
        )
    declared = api.compare(runs, tmp_path / "all", same_patients=[runs[1:]])
    assert declared.cohorts.max() == 1


@pytest.mark.parametrize(
    ("ages", "shared"), [(["60-69", "70-79"], True), ([61.4, None], True), ([80, 50], False)]
)
def test_shared_ids_are_the_same_patients_unless_numeric_ages_differ(ages, shared):
    one, other = (
        SimpleNamespace(traits={"patient": ["a", "b"], "age": own}, histories={})
        for own in ([61, 75], ages)
    )
    assert _overlap(one, other) == _overlap(other, one) == shared
    assert _overlap(other, other)


def test_a_saved_row_still_does_without_its_inputs(home, tmp_path):
    new = visits(seed=1, prefix="new-").drop(columns="stage")
    changed = new.assign(patient=1, id="other-" + new.id, memory=new.memory[::-1].to_numpy())
    both = pd.concat([new, changed]).assign(stage=np.nan)
    found = api.predict(home / "run", write_cohort(tmp_path, both), tmp_path / "new.csv", jobs=1)
    for name, same in {"base": True, "full": False}.items():
        one, other = found.table[found.table.method == name].p_ill.to_numpy().reshape(2, -1)
        assert np.allclose(one, other) == same


def test_tuning_a_study_compares_its_tuned_rows(home, tmp_path):
    study = dict(read_study(home / "study.toml"))
    del study["methods"], study["data"], study["protocol"], study["out"], study["importance"]
    study["rows"]["base"].set.clear()
    _, board = train(None, home / "cohort.toml", tmp_path / "run", **study)
    assert [(h.method, h.reference) for h in board.run.hypotheses] == [("full+tuned", "base+tuned")]
    assert board.run.tuned_reference == "base+tuned"
    assert board.run.spaces["full+tuned"] == {"C": "0.001 to 100, log scale"}
    assert len(board.run.choices["full+tuned"]) == 5


def test_options_take_precedence_and_paths_start_at_the_file(tmp_path):
    (file := tmp_path / "study.toml").write_text(
        'methods = ["lr", "mine.py:Net"]\nseed = 3\ndata = "a.csv"\n'
        '[set]\nlr.C = 2\n"xgb.patience" = 5'
    )
    study = read_study(file, seed=0, data=None, set={"lr.C": 3})
    assert (study.seed, study.data) == (0, str(tmp_path / "a.csv"))
    assert study.methods == ["lr", f"{tmp_path}/mine.py:Net"]
    assert study.set == {"lr.C": 3, "xgb.patience": 5}


def test_a_rows_own_setting_yields_only_to_its_name():
    rows = {name: {"method": "lr", "set": {"C": 1}} for name in "ab"} | {"c": {"method": "lr"}}
    found = requested_rows(read_study({"rows": rows, "set": {"lr.C": 2, "b.C": 3}}))
    assert [row.overrides["C"] for row in found] == [1, 3, 2]


@pytest.mark.parametrize(
    ("study", "cause"),
    [
        ({"row": {}}, "did you mean 'rows'"),
        ({"rows": {"a": {"method": "controls"}}}, "is a group"),
        ({"rows": {"xgb": {"method": "lr"}}}, "cannot be called 'xgb'"),
        ({"rows": {"a": {"method": "lr", "set": {"depth": 1}}}}, "no setting 'depth'"),
        ({"rows": {"a": {"method": "lr", "without": ["memry"]}}}, "memry"),
        ({"rows": {"a": {"method": "lr", "without": ["pet"]}}}, "input pet"),
        ({"rows": {"a": {"method": "static_only", "only": ["memory", "age"]}}}, "does not read"),
        ({"rows": {"a": {"method": "scale_only", "only": ["age"]}}}, "cannot run"),
        ({"inputs": {"mri": ["memory"]}}, "must be a new group"),
    ],
)
def test_a_study_that_cannot_mean_what_it_says_is_refused(home, tmp_path, study, cause):
    with pytest.raises(InputError, match=cause):
        train(None, home / "cohort.toml", tmp_path / "run", **study)


def test_a_planted_biomarker_is_found_and_a_useless_one_is_not(tmp_path):
    data = write_simulation(simulate("conversion", biomarkers=True), tmp_path, "adnimerge")
    without = {"planted": ["ABETA40"], "useless": ["PTAU"], "base": ["PTAU", "ABETA40"]}
    rows = {name: {"method": "history_lr", "without": columns} for name, columns in without.items()}
    study = {"rows": rows, "require": ["PTAU"], "compare": ["planted,base", "useless,base"]}
    _, board = train(None, data, tmp_path / "run", "conversion5fold", **study)
    verdicts = board.primary_hypotheses("declared").set_index("method").verdict
    assert verdicts.to_dict() == {"planted": "better", "useless": "not distinguishable"}
    assert board.run.reference == "base"


def test_a_shared_cache_carries_nothing_from_a_withheld_stream(tmp_path):
    data = planted(["mri"], patients=60, volumes=tmp_path)
    train_part, validation, test = split(data)

    def predictions(withheld, cache):
        method = registry.load("history_lr")
        model = method(method.defaults, Context(cache=tmp_path / cache))
        model.fit(
            *(replace(p, patients=p.patients.without(withheld)) for p in (train_part, validation))
        )
        return model.predict_proba(test.patients.without(withheld)).tolist()

    assert (
        predictions([], "shared") != predictions(["mri"], "shared") == predictions(["mri"], "own")
    )
