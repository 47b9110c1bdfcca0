"""The default simulated cohort beside the AT-Attn paper's Tables I and II.

XGBoost is called directly, so that the figures owe nothing to the harness's own methods.
"""

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_validate
from xgboost import XGBClassifier

from bench.datasets.simulation import simulate, simulated_dataset
from protocols.protocol import load_protocol
from protocols.streams import Measures
from protocols.task import make_task


def main() -> None:
    data = make_task(simulated_dataset(simulate()).cohort, load_protocol("adni5fold")).data
    patients = data.patients
    assert isinstance(patients.mri, Measures)
    scales = patients.carry_forward(patients.scales.values)
    grid = np.full((len(patients), 9, scales.shape[1] + 1), np.nan)
    grid[patients.owner, patients.slots] = np.column_stack([scales, patients.months])
    clinical = np.hstack([grid.reshape(len(patients), -1), patients.static.values])
    volumes = patients.carry_forward(patients.mri.values)[patients.last]

    def scores(inputs: np.ndarray) -> str:
        model = XGBClassifier(n_estimators=100, max_depth=3, learning_rate=0.1, n_jobs=1)
        folds = StratifiedKFold(5, shuffle=True, random_state=0)
        metrics = ("accuracy", "roc_auc_ovr")
        result = cross_validate(model, inputs, data.labels, cv=folds, scoring=metrics)
        return " / ".join(f"{result[f'test_{metric}'].mean():.3f}" for metric in metrics)

    rows = {
        "Patients": (f"{len(patients):,}", "1,520"),
        "Visits": (f"{len(patients.months):,}", "6,566"),
        "Visits with MRI": (f"{patients.mri.available.mean():.1%}", "73.3%"),
        "XGBoost accuracy / AUC, scales and static": (scores(clinical), "0.719 / 0.870"),
        "The same with the last MRI measures": (scores(np.hstack([clinical, volumes])), "-"),
    }
    print("| Under adni5fold | Simulated | The paper, on ADNI |\n|---|---:|---:|")
    for name, (ours, theirs) in rows.items():
        print(f"| {name} | {ours} | {theirs} |")


if __name__ == "__main__":
    main()
