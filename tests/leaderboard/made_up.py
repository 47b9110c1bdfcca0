"""Made-up results, so that the report can be tested without training anything."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import softmax

from leaderboard.predictions import Part, Predictions
from leaderboard.results import Explanation, Results, Row, Run
from protocols.cohort import Source
from protocols.funnel import Funnel, Step
from protocols.protocol import load_protocol

THREE = {"at_attn": 1.5, "last_visit": 1.45, "schedule_only": 0.4}
HOSTILE_METHODS = (
    '=HYPERLINK("x")',
    "</svg><script>x=1</script>",
    r"_$\frac{$ \input{x} 5% #&~^",
    "[bold]a|b[/] `*c*` \x1b[2J é模型",
)
HOSTILE_CLASSES = ("=1+1", "<b>$x_", "_[/]|%")
GRID = np.array([0, 6, 12, 18, 24, 36, 48, 60, 72.0])


def made_up(
    skills=THREE, patients=300, classes=("CN", "MCI", "DEM"), repeats=1, seed=0, **changes
) -> Results:
    """A method's skill is how far it lifts the true class's logit. `changes` go into the run."""
    generator = np.random.default_rng(seed)
    ids = np.array([f"patient{number:06d}" for number in range(patients)])
    labels = np.arange(patients) % len(classes)
    truth = np.eye(len(classes))[labels]
    shared = generator.normal(size=truth.shape)
    parts, fits, curves = {}, [], []
    for repeat in range(repeats):
        deck = np.lexsort((generator.random(patients), labels))
        for fold in range(5):
            test = np.arange(patients) if changes.get("external") else deck[fold::5]
            roles = {"validation": deck[(fold + 1) % 5 :: 5], "test": test}
            proba = {role: [] for role in roles}
            for position, (method, skill) in enumerate(skills.items()):
                unit = {"method": method, "repeat": repeat, "fold": fold}
                for role, rows in roles.items():
                    noise = shared[rows] + 0.3 * generator.normal(size=truth[rows].shape)
                    proba[role].append(softmax(skill * (truth[rows] * skill + noise), axis=1))
                fits.append(unit | {"fit_seconds": 0.02 * 2.0 ** (position * 7 % 11)})
                for step in range(1, 21 + fold) if position % 4 < 3 else ():
                    loss = 0.7 + np.exp(-step / (2 + position % 5)) + 0.004 * step + 0.02 * fold
                    curves.append(unit | {"step": step, "metric": "validation_loss", "value": loss})
            parts[repeat, fold] = tuple(
                Part(ids[rows], labels[rows], np.array(proba[role])) for role, rows in roles.items()
            )
    visits = generator.integers(1, 10, patients)
    table = pd.DataFrame(
        {
            "patient": ids,
            "baseline_diagnosis": np.array(classes)[np.maximum(labels - (visits > 6), 0)],
            "visits": visits,
            "mri_visits": np.maximum(generator.binomial(visits, 0.73), 1),
            "follow_up_months": GRID[visits - 1],
            "sex": generator.choice(["Female", "Male"], patients),
            "age": generator.normal(73, 7, patients),
            "apoe4": generator.choice([0, 1, 2, np.nan], patients, p=[0.55, 0.33, 0.1, 0.02]),
        }
    )
    scans = int(table["mri_visits"].sum())
    steps = [
        Step("Read", 2 * patients, 2 * int(visits.sum()), scans, 0),
        Step("With at least one MRI", patients, int(visits.sum()), scans, 0),
    ]
    run = Run(
        protocol=load_protocol("adni5fold"),
        source=Source("Made-up cohort", "adni", simulated=True),
        simulated=True,
        imaging="MRI measures",
        classes=classes,
        class_counts=np.bincount(labels).tolist(),
        focus=classes[1],
        funnel=Funnel(steps),
        data_fingerprint="d" * 20,
        fold_fingerprint="f" * 20,
        preset="quick",
        seed=seed,
        repeats=repeats,
        reference=next(iter(skills), "at_attn"),
        rows={name: Row(method=name, group="made-up", preset="quick") for name in skills},
    )
    return Results(
        run.model_copy(update=changes),
        Predictions.of(list(skills), parts),
        pd.DataFrame(fits, columns=["method", "repeat", "fold", "fit_seconds"]),
        pd.DataFrame(curves, columns=["method", "repeat", "fold", "step", "metric", "value"]),
        table,
    )


def explained(results: Results) -> Results:
    """Adds attention that falls with time distance, and maps that peak in one corner."""
    visits = results.patients.set_index("patient")["visits"]
    explanations = {"at_attn": [], "cascade_net": []}
    for one in results.predictions.folds:
        repeat, fold, ids = one.repeat, one.number, one.test.ids
        months = np.where(np.arange(9) < visits[ids].to_numpy()[:, None], GRID, np.nan)
        attention = np.exp(-np.abs(months[:, :, None] - months[:, None]) / (24 + fold))
        attention /= np.maximum(np.nansum(attention, axis=2, keepdims=True), 1e-9)
        weights = (months + 1) / np.nansum(months + 1, axis=1, keepdims=True)
        arrays = {"months": months, "cross_attention": attention, "mri_weights": weights}
        explanations["at_attn"].append(Explanation(repeat, fold, ids, arrays))

        x, y, z = np.ogrid[-1:1:24j, -1:1:28j, -1:1:24j]
        spot = np.exp(-((x - 0.4) ** 2 + (y + 0.2) ** 2 + (z + 0.3) ** 2) * 30)
        strength = np.outer(np.arange(len(results.run.classes)) + 1, [1, 2, 3])
        sizes = np.bincount(
            one.test.labels[one.test.weights > 0], minlength=len(results.run.classes)
        )
        arrays = {
            "months": months,
            "mri_patients": np.outer(sizes, [1, 1, 1]),
            "grid_months": GRID[:5],
            "grid_attention": 0.4 + months[:, :5] / (100 + 10 * fold),
            "map_months": np.array([0, 12, 24.0]),
            "mri_map": strength[:, :, None, None, None] * spot,
            "mri_mean": np.maximum(0.8 - x**2 - y**2 - z**2, 0) ** 0.3,
        }
        explanations["cascade_net"].append(Explanation(repeat, fold, ids, arrays))
    kept = {name: found for name, found in explanations.items() if name in results.run.rows}
    return replace(results, explanations=kept)


def without_class(results: Results, name: str) -> Results:
    """An external cohort that holds no patient of one class."""
    run, parts = results.run, {}
    counts = tuple(n * (c != name) for c, n in zip(run.classes, run.class_counts, strict=True))
    for fold in results.predictions.folds:
        test, rest = fold.test, fold.test.labels != run.classes.index(name)
        test = Part(test.ids[rest], test.labels[rest], test.proba[:, rest])
        parts[fold.repeat, fold.number] = fold.validation, test
    kept = Predictions.of(results.predictions.methods, parts)
    return replace(results, run=run.model_copy(update={"class_counts": counts}), predictions=kept)


def in_folds(predictions: Predictions, edges: list[int]) -> Predictions:
    """The first repeat's test predictions, cut into new folds at these positions."""
    proba = np.array([predictions.pooled(method)[0] for method in predictions.methods])
    parts = {}
    for number, rows in enumerate(np.split(np.arange(len(predictions.ids)), edges)):
        test = Part(predictions.ids[rows], predictions.labels[rows], proba[:, rows])
        parts[0, number] = predictions.folds[0].validation, test
    return Predictions.of(predictions.methods, parts)
