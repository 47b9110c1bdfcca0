"""How often each test tells two equally good methods apart, at level 0.05.

Two ridge classifiers are equally good by construction, so every finding is false.
"""

import argparse
from collections import Counter

import numpy as np
from scipy.special import expit

from leaderboard.predictions import FoldPredictions, Part, Predictions
from leaderboard.statistics.bootstrap import bootstrap
from leaderboard.statistics.delong import delong
from leaderboard.statistics.paired import ALPHA, PairedTest, corrected_t, judge, plain_t
from protocols.metrics import areas

FEATURES, FOLDS, REPEATS, DRAWS = 10, 5, 5, 200
SETTINGS = ("disjoint features", "no signal", "seed noise")


def cohort(patients: int, setting: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each method's features, (2, patients, features), and labels, a third of them positive."""
    labels = (np.arange(patients) % 3 == 0).astype(int)
    features = rng.normal(size=(2, patients, FEATURES))
    features += (0 if setting == "no signal" else 0.35) * (labels[:, None] - 1 / 3)
    return features[[0, 0]] if setting == "seed noise" else features, labels


def ridge(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    gram = features.T @ features + np.eye(FEATURES)
    return np.linalg.solve(gram, features.T @ (labels - labels.mean()))


def fold_of(
    number: int, weights: np.ndarray, features: np.ndarray, labels: np.ndarray, test: np.ndarray
) -> FoldPredictions:
    risk = expit(np.einsum("mpf,mf->mp", features[:, test], weights))
    part = Part(test, labels[test], np.stack([1 - risk, risk], axis=2))
    # ROC-AUC needs no threshold, so the test part may stand in for the validation part.
    return FoldPredictions(*divmod(number, FOLDS), part, part, test)


def fold_aucs(folds: list[FoldPredictions]) -> dict[str, np.ndarray]:
    def auc(proba: np.ndarray, labels: np.ndarray) -> float:
        return areas(proba[:, 1], labels == 1, np.ones((len(labels), 1)))[0, 0]

    return {"roc_auc": np.array([[auc(p, f.test.labels) for p in f.test.proba] for f in folds]).T}


def rejects(test: PairedTest, aucs: dict[str, np.ndarray]) -> bool:
    first, second = aucs["roc_auc"].mean(axis=1, keepdims=True)
    error = test.standard_error("roc_auc", np.array([0]), np.array([1]))
    return judge(first - second, error, test.degrees)["p"].item() < ALPHA


def fixed_model_tests(
    folds: list[FoldPredictions], labels: np.ndarray, seed: int
) -> dict[str, PairedTest]:
    predictions = Predictions(["first", "second"], np.arange(len(labels)), labels, folds)
    return {
        "patient bootstrap": bootstrap(predictions, 1, seed, DRAWS),
        "DeLong": delong(predictions),
    }


def cross_validate(
    features: np.ndarray, labels: np.ndarray, share: float, repeats: int, rng: np.random.Generator
) -> list[FoldPredictions]:
    """Each method trains on its own random `share` of the training patients."""
    folds: list[FoldPredictions] = []
    for _ in range(repeats):
        deck = np.lexsort((rng.random(len(labels)), labels))
        for test in (deck[number::FOLDS] for number in range(FOLDS)):
            rest = np.delete(np.arange(len(labels)), test)
            drawn = [rest[rng.random(len(rest)) < share] for _ in features]
            weights = [ridge(x[own], labels[own]) for x, own in zip(features, drawn, strict=True)]
            folds.append(fold_of(len(folds), np.array(weights), features, labels, test))
    return folds


def cross_validation_study(patients: int, setting: str, seed: int) -> dict[str, bool]:
    rng = np.random.default_rng([seed, patients, SETTINGS.index(setting)])
    features, labels = cohort(patients, setting, rng)
    folds = cross_validate(features, labels, 0.5 if setting == "seed noise" else 1, REPEATS, rng)
    once, repeated = fold_aucs(folds[:FOLDS]), fold_aucs(folds)
    others = {"plain t": plain_t(once)} | fixed_model_tests(folds[:FOLDS], labels, seed)
    return {
        "corrected t": rejects(corrected_t(once, FOLDS), once),
        f"corrected t, {REPEATS} repeats": rejects(corrected_t(repeated, FOLDS), repeated),
    } | {name: rejects(test, once) for name, test in others.items()}


def external_study(patients: int, setting: str, seed: int) -> dict[str, bool]:
    """Both methods have the same fixed fold models, each applied to its own features."""
    rng = np.random.default_rng([seed, patients])
    features, labels = cohort(patients, setting, rng)
    weights, everyone = rng.normal(1, 0.5, (FOLDS, FEATURES)) / FEATURES, np.arange(patients)
    folds = [fold_of(n, weights[[n, n]], features, labels, everyone) for n in range(FOLDS)]
    aucs = fold_aucs(folds)
    tests = {"corrected t": corrected_t(aucs, FOLDS)} | fixed_model_tests(folds, labels, seed)
    return {name: rejects(test, aucs) for name, test in tests.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=600)
    studies = parser.parse_args().studies
    designs = {
        "Cross-validation": (
            cross_validation_study,
            [(n, s) for n in (150, 1520) for s in SETTINGS],
        ),
        "External cohort": (external_study, [(n, SETTINGS[0]) for n in (30, 150, 500)]),
    }
    for design, (study, cases) in designs.items():
        for case, (patients, setting) in enumerate(cases):
            found: Counter[str] = Counter()
            for seed in range(studies):
                found.update({name: int(p) for name, p in study(patients, setting, seed).items()})
            if not case:
                print(f"\n| {design} | {' | '.join(found)} |\n|---|{'--:|' * len(found)}")
            rates = " | ".join(f"{count / studies:.1%}" for count in found.values())
            print(f"| {patients:,} patients, {setting} | {rates} |", flush=True)


if __name__ == "__main__":
    main()
