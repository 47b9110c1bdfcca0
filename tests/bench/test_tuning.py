from dataclasses import replace

import numpy as np
import optuna
import pytest
from mlflow import MlflowClient

from bench import api
from bench.run.fitting import Recipe
from bench.run.tuning import Search, distributions
from methods import registry
from methods.contract import Context, Method, Range
from methods.planted import planted
from tests.bench.clinic import bench, write_cohort


class Dial(Method):
    """Reads the planted signal through noise that vanishes at x = 0.7. Diverges above 0.95."""

    name = "dial"
    defaults = {"x": 0.1, "depth": None}
    space = {"x": Range(0.0, 1.0), "depth": Range(1, 5)}
    steps = []

    def fit(self, train, validation):
        if self.settings["x"] > 0.95:
            raise FloatingPointError
        self.error = abs(self.settings["x"] - 0.7)
        self.direction = np.corrcoef(self.signal(train.patients), train.labels)[0, 1]
        for step in range(20):
            self.steps.append(len(train))
            self.context.report(step, {"validation_loss": self.error + 1 / (1 + step)})

    def signal(self, patients):
        values = patients.scales.values[patients.last, 0]
        return (values - values.mean()) / values.std()

    def predict_proba(self, patients):
        noise = np.random.default_rng(0).normal(size=len(patients)) * 20 * self.error
        p = 1 / (1 + np.exp(-np.sign(self.direction) * self.signal(patients) - noise))
        return np.column_stack([1 - p, p])

    save = load = None


def study(folder, trials, **changes):
    recipe = Recipe("dial+tuned", "", "", False, Dial.defaults, trials=trials)
    Dial.steps.clear()
    return Search(Dial, replace(recipe, **changes), Context(seed=3), "roc_auc", folder)


LARGE = planted(("scales",), patients=600, missing=0)


def outline(trials):
    return [(trial.state, trial.params, trial.value) for trial in trials]


def test_tuning_starts_from_the_defaults_prunes_and_finds_the_optimum(tmp_path):
    tuner = study(tmp_path, 40)
    trials = tuner.run(LARGE, 450)
    assert (trials[0].state, trials[0].params) == ("COMPLETE", {"x": 0.1})
    assert tuner.best_settings(trials)["x"] == pytest.approx(0.7, abs=0.05)
    assert "PRUNED" in {trial.state for trial in trials}
    assert all((t.state == "FAIL") == (t.params["x"] > 0.95) for t in trials)
    assert set(Dial.steps) == {450}


def test_a_slow_learner_is_kept_and_a_stalled_one_is_pruned(tmp_path):
    def curve(rate, floor, reports):
        return list(-floor - (1.1 - floor) * np.exp(-rate * np.arange(reports)))

    finished = [curve(1.0, 0.5, 10), curve(0.5, 0.5, 15)]

    def pruned_at(curve):
        hopeless = study(tmp_path, 1).hopeless
        return next((n for n in range(1, len(curve)) if hopeless(curve[:n], finished)), None)

    assert pruned_at(curve(0.1, 0.48, 60)) is None
    assert pruned_at(curve(1.0, 0.7, 60)) < 10


def test_a_resumed_study_goes_on_as_an_uninterrupted_one(tmp_path):
    whole = study(tmp_path / "whole", 12).run(LARGE, 450)
    for trials in (1, 5, 10):
        study(tmp_path / "parts", trials).run(LARGE, 450)
    resumed = study(tmp_path / "parts", 12).run(LARGE, 450)
    assert len(Dial.steps) <= 2 * 20
    assert outline(resumed) == outline(whole)
    assert len({trial.params["x"] for trial in resumed}) == 12


def test_a_small_cohort_is_tuned_on_inner_folds_and_set_values_stay(tmp_path):
    trials = study(tmp_path, 2, pinned=("x",)).run(LARGE.take(np.arange(90)), 72)
    assert len(Dial.steps) == 2 * 3 * 20
    assert max(Dial.steps) < 60
    assert list(trials[1].params) == ["depth"]


@pytest.mark.parametrize("method", registry.built_in().values(), ids=registry.built_in())
def test_every_suggestion_is_a_valid_setting(method):
    assert bool(method.space) == bool(method.defaults)
    assert set(method.space) <= set(method.defaults)
    search = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    for _ in range(10):
        settings = method.preset("quick") | search.ask(distributions(method)).params
        method(settings, Context()).prepare(LARGE.patients)


def test_tuned_rows_stand_beside_untuned_ones_in_every_view(tmp_path, mlflow_database, with_mlflow):
    options = ["--protocol", "staging5fold", "--data", write_cohort(tmp_path), "--jobs", 1]
    run = tmp_path / "run"
    assert bench("tune", "--methods", "lr,prior", "--trials", 1, "--out", run, *options) == 0
    rows = api.report(run).predictions.groupby("method").p_ill.apply(list)
    assert sorted(rows.index) == ["lr", "lr+tuned", "prior"]
    assert rows["lr+tuned"] == rows["lr"]

    assert bench("tune", "--methods", "lr", "--trials", 4, "--out", run, *options) == 0
    studies = optuna.get_all_study_summaries(f"sqlite:///{run}/optuna.db")
    assert [summary.n_trials for summary in studies] == [4] * 5
    client = MlflowClient(mlflow_database)
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    (parent,) = client.search_runs(experiments, "params.trials = '4'")
    (child,) = client.search_runs(
        experiments, f"tags.mlflow.parentRunId = '{parent.info.run_id}' and tags.fold = '0'"
    )
    assert float(child.data.params["C"]) == studies[0].best_trial.params["C"]
    assert len(client.get_metric_history(child.info.run_id, "trial_value")) == 4


def test_tuning_on_no_signal_scores_chance(tmp_path):
    assert bench("data", "simulate", "--out", tmp_path, "--signal", "none", "--patients", 700) == 0
    (data,) = tmp_path.glob("*.csv")
    report = api.run("history_lr", data=data, out=tmp_path / "run", trials=6, jobs=1)
    assert report.leaderboard.roc_auc_mean.tolist() == pytest.approx([0.5, 0.5], abs=0.05)
    assert "simulated" in (tmp_path / "run" / "leaderboard.md").read_text().lower()
