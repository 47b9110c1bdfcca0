import json
import shutil
import subprocess
import sys
from datetime import timedelta

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from bench import api
from bench.store.folder import RunFolder
from bench.views import publish
from methods import registry
from tests.bench.clinic import bench, files, visits, write_cohort, write_methods


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    home = tmp_path_factory.mktemp("first")
    data = write_cohort(home)
    return api.run("lr,prior,at_attn", "staging5fold", data=data, out=home / "run", jobs=2), data


@pytest.fixture
def again(first, tmp_path):
    """Runs into a copy of the first run's folder."""
    shutil.copytree(first[0].folder, tmp_path / "run")
    shared = ["--protocol", "staging5fold", "--data", first[1], "--out", tmp_path / "run"]
    return lambda *arguments: bench("run", *shared, "--jobs", 1, *arguments)


def table(folder, name):
    return pd.read_csv(folder / f"{name}.csv")


def test_the_leaderboard_follows_from_the_files(first):
    folder = first[0].folder
    folds, predictions = table(folder, "folds"), table(folder, "predictions")
    assert list(folds) == ["patient", "repeat", "fold", "role", "label", "weight"]
    held_out = folds[folds.role != "train"]
    assert len(predictions.merge(held_out)) == len(predictions) == 2 * len(held_out)

    test = predictions.query("role == 'test' and method == 'lr'")
    aucs = [roc_auc_score(f.label == "ill", f.p_ill) for _, f in test.groupby("fold")]
    board = table(folder, "leaderboard").set_index("method")
    assert board.roc_auc_mean.to_dict() == pytest.approx({"lr": sum(aucs) / 5, "prior": 0.5})
    assert board.roc_auc_mean["lr"] > 0.8
    assert set(table(folder, "comparisons").reference) == {"lr"}
    assert "MRI" in first[0].skipped["at_attn"]


def test_results_do_not_depend_on_jobs_order_or_company(first, tmp_path):
    other = api.run("xgb,prior,lr", "staging5fold", data=first[1], out=tmp_path, jobs=1)
    same_methods = other.predictions.query("method != 'xgb'").reset_index(drop=True)
    pd.testing.assert_frame_equal(same_methods, first[0].predictions, check_exact=True)


def test_finished_work_is_reused_until_the_code_or_a_setting_changes(again, tmp_path):
    mine = write_methods(tmp_path)

    def fits(*arguments):
        (tmp_path / "fits.log").write_text("")
        assert again("--methods", f"{mine}:Mine", *arguments) == 0
        return len((tmp_path / "fits.log").read_text().split())

    assert [fits(), fits(), fits("--set", "Mine.C=3"), fits()] == [5, 0, 5, 0]
    assert set(table(tmp_path / "run", "leaderboard").method) == {"lr", "prior", "Mine"}
    mine.write_text(mine.read_text() + "\nEDITED = True\n")
    assert fits() == 5


def test_more_repeats_add_folds_and_set_aside_rows_that_lack_them(again, tmp_path, capsys):
    assert again("--methods", "prior", "--repeats", 2) == 0
    assert "5 fits to do, 5 reused" in capsys.readouterr().out
    assert list(table(tmp_path / "run", "scores").method) == ["prior"] * 10
    assert "has 5 of 10 folds" in (tmp_path / "run" / "leaderboard.md").read_text()
    assert again("--methods", "prior", "--repeats", 1) == 0
    assert set(table(tmp_path / "run", "scores").method) == {"lr", "prior"}


def test_failing_methods_stop_no_other_and_are_tried_again(again, tmp_path, capsys):
    mine, run = write_methods(tmp_path), tmp_path / "run"
    names = [f"{mine}:{name}" for name in ("Broken", "Unsure", "DiesOnce", "Hostile")]
    assert again("--methods", ",".join(names)) == 1
    assert "KeyError: 'patient-" in capsys.readouterr().out
    assert set(json.loads((run / "run.json").read_text())["failed"]) == {"Broken", "Unsure"}
    finished = {"lr", "prior", "DiesOnce", "'=<b>x</b>/../$y_"}
    assert set(table(run, "leaderboard").method) == finished
    assert set(table(run, "predictions").method) == finished
    for shared in [run / "run.json", *run.glob("leaderboard.*")]:
        assert "patient-0" not in shared.read_text()

    (tmp_path / "mended").touch()
    assert again("--methods", names[0]) == 0
    assert "Broken" in set(table(run, "leaderboard").method)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--methods", "xbg"], "Did you mean xgb?"),
        (["--methods", "absent.py:Net"], "Cannot import"),
        (["--protocol", "adni"], "Unknown protocol 'adni'"),
        (["--protocol", "adni5fold"], "needs the classes CN, MCI, DEM"),
        (["--data", "absent.csv"], "absent.csv"),
        (["--seed", 1], "other folds"),
        (["--repeats", 0], "--repeats must be"),
        (["--reference", "svm"], "--reference svm is not in this run"),
        (["--set", "lr.depth=3"], "no setting 'depth'"),
        (["--set", "lr.C=high"], "expected a value like"),
        (["--set", "lr.C=-1"], "C"),
        (["--set", "svm.C=1"], "method or group in --methods"),
        (["--trials", 3], "bench tune"),
    ],
)
def test_bad_input_exits_2_and_changes_nothing(again, tmp_path, capsys, arguments, cause):
    before = files(tmp_path)
    assert again("--methods", "lr,rf", *arguments) == 2
    assert cause in capsys.readouterr().err
    assert files(tmp_path) == before


def test_a_misspelt_search_space_is_refused(again, tmp_path, capsys):
    assert again("--methods", f"{write_methods(tmp_path)}:Misspelt") == 2
    assert "'c' is in `quick` or `space` but not in `defaults`" in capsys.readouterr().err


def test_another_cohort_is_refused_in_the_same_folder(again, tmp_path, capsys):
    changed = visits()
    changed.loc[0, "memory"] += 1
    data = write_cohort(tmp_path / "other", changed)
    before = files(tmp_path)
    assert again("--methods", "lr", "--data", data) == 2
    assert "another cohort" in capsys.readouterr().err
    assert files(tmp_path) == before


def test_work_of_over_a_day_needs_a_flag(again, tmp_path, capsys):
    slow = f"{write_methods(tmp_path)}:Slow"
    before = (tmp_path / "run" / "run.json").read_text()
    assert again("--methods", slow) == 2
    assert "--allow-long" in capsys.readouterr().err
    assert (tmp_path / "run" / "run.json").read_text() == before
    assert again("--methods", slow, "--allow-long") == 0


def test_a_folder_in_use_or_with_someone_elses_files_is_refused(again, tmp_path, capsys):
    with RunFolder(tmp_path / "run").locked():
        assert again("--methods", "lr") == 2
    assert "Another command" in capsys.readouterr().err
    (tmp_path / "report").mkdir()
    (tmp_path / "report" / "chapter.tex").write_text("mine")
    assert again("--methods", "lr", "--out", tmp_path) == 2
    assert (tmp_path / "report" / "chapter.tex").read_text() == "mine"


def test_the_report_is_rebuilt_from_a_moved_folder_without_its_cache(first, tmp_path):
    run = shutil.copytree(first[0].folder, tmp_path / "moved", ignore=lambda *_: ["cache"])
    (run / "leaderboard.csv").unlink()
    rebuilt = api.report(run, reference="prior")
    pd.testing.assert_frame_equal(rebuilt.scores, first[0].scores)
    assert set(table(run, "comparisons").reference) == {"prior"}


def test_listing_methods_imports_no_heavy_library():
    program = (
        "import sys, bench.cli; bench.cli.app(['methods'], standalone_mode=False);"
        "print({'torch', 'sklearn', 'pandas', 'xgboost', 'mlflow'} & set(sys.modules))"
    )
    lines = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()
    assert (len(lines), lines[-1]) == (1 + len(registry.built_in()) + 1, "set()")


def test_paquid_matches_the_reference_scripts(shared_data, tmp_path):
    data = shared_data / "paquid" / "paquid.rda"
    report = api.run("last_visit,history_lr,schedule_only", "paquid5fold", data=data, out=tmp_path)
    run = RunFolder(tmp_path).read_run()
    assert (run.class_counts, run.simulated) == ((372, 128), False)
    expected = {"last_visit": 0.948, "history_lr": 0.952, "schedule_only": 0.710}
    found = report.leaderboard.set_index("method").roc_auc_mean.to_dict()
    assert found == pytest.approx(expected, abs=0.03)


def test_a_long_run_shows_finished_rows_before_the_others(first, tmp_path, monkeypatch):
    monkeypatch.setattr(publish, "LONG", timedelta(0))
    monkeypatch.setattr(publish, "FIRST_REPORT_SECONDS", 0)
    write, boards = publish._write_report, []

    def write_and_read(*arguments):
        write(*arguments)
        boards.append(table(tmp_path, "leaderboard").set_index("method").roc_auc_mean)

    monkeypatch.setattr(publish, "_write_report", write_and_read)
    api.run("lr,prior", "staging5fold", data=first[1], out=tmp_path, jobs=1)
    early, final = boards
    assert len(early) == 1
    assert early.to_dict() == final[early.index].to_dict()
    assert set(final.index) == {"lr", "prior"}
    assert not list(tmp_path.glob("*earlier*"))


def test_a_run_by_site_tests_each_site_unseen(tmp_path):
    rows = visits(patients=160)
    rows["centre"] = "centre " + (rows.id.str[-3:].astype(int) // 16).astype(str)
    data = write_cohort(tmp_path, rows)
    data.write_text(data.read_text() + 'site = "centre"\n')
    rules = tmp_path / "sites.toml"
    rules.write_text('extends = "staging5fold"\nsplit_by = "site"')
    found = api.run("lr,prior", rules, data=data, out=tmp_path / "run", jobs=1)
    folds = table(found.folder, "folds")
    folds["centre"] = folds.patient.map(dict(zip(rows.id, rows.centre, strict=True)))
    assert folds.eval("role == 'test'").groupby([folds.fold, folds.centre]).nunique().max() == 1
    prior = table(found.folder, "comparisons").query("metric == 'roc_auc'").squeeze()
    assert (prior.test, prior.verdict) == ("site-level t", "worse")
