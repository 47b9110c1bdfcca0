"""One Optuna study: a method in one outer fold. It never sees the fold's test patients."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna import distributions as spaces
from pydantic import ValidationError

from bench.run.fitting import Recipe, build, learns_from, probabilities
from bench.store.records import Trial
from methods.contract import Context, Method, Range, Settings
from protocols.atomic import write_text
from protocols.folds import Fold, make_folds
from protocols.hashing import derive_seed
from protocols.metrics import weighted_scores
from protocols.patients import Labelled

Distributions = dict[str, spaces.BaseDistribution]

# With fewer validation patients than this, the best of many trials is mostly luck.
SMALL_VALIDATION = 100
INNER_FOLDS = 3
RANDOM_TRIALS = 8
PACE_REPORTS = 3

optuna.logging.set_verbosity(optuna.logging.WARNING)


def distributions(method: type[Method], pinned: tuple[str, ...] = ()) -> Distributions:
    def translate(entry: Range | tuple[Any, ...]) -> spaces.BaseDistribution:
        if not isinstance(entry, Range):
            return spaces.CategoricalDistribution(entry)
        if isinstance(entry.low, int) and isinstance(entry.high, int):
            return spaces.IntDistribution(entry.low, entry.high, log=entry.log)
        return spaces.FloatDistribution(entry.low, entry.high, log=entry.log)

    return {name: translate(entry) for name, entry in method.space.items() if name not in pinned}


def frozen(trial: Trial, space: Distributions) -> optuna.trial.FrozenTrial:
    return optuna.trial.create_trial(
        state=optuna.trial.TrialState[trial.state],
        value=trial.value,
        params=trial.params,
        distributions={name: space[name] for name in trial.params},
        intermediate_values=dict(enumerate(trial.curve)),
        user_attrs={"seconds": trial.seconds},
    )


def fits_per_trial(train: Labelled, validation: Labelled) -> int:
    sizes = train.class_counts + validation.class_counts
    return (
        INNER_FOLDS if validation.class_counts.sum() < SMALL_VALIDATION and sizes.min() >= 5 else 1
    )


@dataclass(frozen=True)
class Search:
    """Each finished trial is a file, and each suggestion depends only on the seed and the trials
    before it. So a resumed or extended study goes on exactly as an uninterrupted one would."""

    method: type[Method]
    recipe: Recipe
    context: Context
    metric: str
    folder: Path

    @cached_property
    def space(self) -> Distributions:
        return distributions(self.method, self.recipe.pinned)

    def space_as_json(self) -> dict[str, str]:
        return {name: spaces.distribution_to_json(d) for name, d in self.space.items()}

    def run(self, development: Labelled, n_train: int) -> list[Trial]:
        """`development` is the fold's `n_train` training patients, then its validation patients."""
        train, validation = np.split(np.arange(len(development)), [n_train])
        inner = []
        if fits_per_trial(development.take(train), development.take(validation)) > 1:
            inner = make_folds(development, self.context.shared_seed, folds=INNER_FOLDS)
        folds = inner or [Fold(0, 0, train, validation, validation)]

        trials: list[Trial] = []
        for number in range(self.recipe.trials):
            path = self.folder / f"{number:05}.json"
            try:
                trials.append(Trial.model_validate_json(path.read_bytes()))
            except (FileNotFoundError, ValidationError):
                trials.append(self._try(trials, development, folds))
                write_text(path, trials[-1].model_dump_json())
        return trials

    def best_settings(self, trials: list[Trial]) -> Settings:
        """Of equal trials the earliest wins, so the defaults stay unless something beats them."""
        best = max((t for t in trials if t.state == "COMPLETE"), key=lambda t: t.value or 0)
        return self.recipe.settings | best.params

    def hopeless(self, curve: list[float], finished: list[list[float]]) -> bool:
        """Whether a trial would end below the median finished one even if it kept its pace.

        Curves are the best score so far. Comparing them at the same step, as Optuna's pruners do,
        would stop every trial with a low learning rate.
        """
        if len(finished) < 2 or len(curve) <= PACE_REPORTS:
            return False
        pace = (curve[-1] - curve[-1 - PACE_REPORTS]) / PACE_REPORTS
        reports = max(map(len, [curve, *finished]))
        return bool(curve[-1] + pace * reports < np.median([other[-1] for other in finished]))

    def _try(self, earlier: list[Trial], development: Labelled, folds: list[Fold]) -> Trial:
        number = len(earlier)
        seed = derive_seed(self.context.seed, number)
        study = optuna.create_study(
            direction="maximize",
            sampler=optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed),
        )
        study.add_trials(frozen(trial, self.space) for trial in earlier)
        params = study.ask(self.space).params if number else self._defaults_in_space()
        trial = Trial(number=number, state="COMPLETE", params=params)
        finished = [t.curve for t in earlier if t.state == "COMPLETE" and t.curve]

        def report(_: int, metrics: Mapping[str, float]) -> None:
            if "validation_loss" in metrics:
                trial.curve.append(max([-float(metrics["validation_loss"]), *trial.curve[-1:]]))
                if self.hopeless(trial.curve, finished):
                    raise optuna.TrialPruned

        started = time.perf_counter()
        try:
            context = replace(self.context, report=report)
            trial.value = float(np.mean(list(self._scores(trial, context, development, folds))))
        except optuna.TrialPruned:
            trial.state = "PRUNED"
        except ArithmeticError:
            # Divergence fails this trial only. Any other error fails the unit.
            if number == 0:
                raise
            trial.state = "FAIL"
        trial.seconds = time.perf_counter() - started
        return trial

    def _scores(
        self, trial: Trial, context: Context, development: Labelled, folds: list[Fold]
    ) -> Iterator[float]:
        for fold in folds:
            if self.context.checkpoint:
                checkpoint = self.context.checkpoint / f"trial{trial.number}-{fold.number}"
                checkpoint.mkdir(exist_ok=True)
                context = replace(context, checkpoint=checkpoint)
            method = build(self.method, self.recipe.settings | trial.params, context)
            train, validation = development.take(fold.train), development.take(fold.validation)
            method.fit(*learns_from(method, train, validation))
            scored = development.take(fold.test).uncensored()
            proba = probabilities(method, scored.patients, len(scored.classes))
            weights = np.ones(len(scored)) if scored.weights is None else scored.weights
            yield weighted_scores(scored.labels, proba, weights[:, None])[self.metric].item()
            context = self.context  # only the first inner fold's curve prunes

    def _defaults_in_space(self) -> Settings:
        def fits(value: Any, entry: Range | tuple[Any, ...]) -> bool:
            if isinstance(entry, Range):
                return isinstance(value, int | float) and entry.low <= value <= entry.high
            return value in entry

        settings = self.recipe.settings.items()
        return {k: v for k, v in settings if k in self.space and fits(v, self.method.space[k])}
