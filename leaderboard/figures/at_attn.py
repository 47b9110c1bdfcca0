"""AT-Attn's mean trajectories, subgroup gains and attention patterns."""

from itertools import cycle

import numpy as np
import pandas as pd

from leaderboard.analyses import SMALLEST_CLASS, SMALLEST_GROUP
from leaderboard.figures.sheet import Drawing, Sheet, label_rows, name, room_for, short
from leaderboard.figures.style import BLUE, INK, PALE, PALETTE, SKY
from leaderboard.results import Run


def trajectories(run: Run, table: pd.DataFrame) -> Drawing:
    inputs, handles = table.groupby("input", sort=False), {}
    title = "Mean trajectories by outcome"
    sheet = Sheet(
        run, title, height=1.3, panels=len(inputs), columns=4, gaps=(0.5, 0.8), above=0.55
    )
    for axes, (text, means) in zip(sheet.axes, inputs, strict=True):
        for group, colour, marker in zip(run.classes, cycle(PALETTE), cycle("osD^v"), strict=False):
            if len(own := means[means["class"] == group]):
                points = own["months"], own["mean"], own["standard_error"]
                handles[group] = axes.errorbar(*points, c=colour, marker=marker, ms=3, lw=1)
        axes.set(title=short(str(text), 24), xlabel="Months from baseline")
        axes.locator_params(nbins=4)
    sheet.legend(list(handles.values()), [short(group, 20) for group in handles], 5)
    caption = (
        "Means ± standard error of the patients seen at each visit, by true class, in place of "
        f"single patients' trajectories. Points of under {SMALLEST_GROUP} patients are left out, "
        "as are the censored. Later points hold only those who stayed, so they understate decline."
    )
    return sheet.finish("trajectories", caption)


def subgroups(run: Run, gains: pd.DataFrame, pair: tuple[str, str]) -> Drawing:
    titles = {"pr_auc": "PR-AUC", "macro_f1": "F1 (macro, or of one class)"}
    if len(run.classes) > 2 or run.focus != run.classes[-1]:
        titles["focus_pr_auc"] = f"{short(run.focus, 16)} PR-AUC"
    by_class = gains[gains["metric"].str.startswith("f1_")]
    classes = by_class["metric"].str.removeprefix("f1_")
    sizes = classes.map(dict(zip(run.classes, run.class_counts, strict=True)))
    by_class = by_class.assign(
        factor="Class", group=classes, patients=sizes, scored=sizes, metric="macro_f1"
    )
    shown = pd.concat([gains[gains["metric"].isin(list(titles))], by_class])
    shown["row"] = shown.groupby(["factor", "group"], sort=False).ngroup()
    groups = shown.drop_duplicates("row")
    labels = [
        f"{factor}{': ' if group else ''}{short(group, 16)} "
        + (f"(n = {n:,})" if n == size else f"(n = {n:,} of {size:,})")
        for factor, group, n, size in groups[["factor", "group", "scored", "patients"]].to_numpy()
    ]
    sheet = Sheet(
        run,
        f"Gain of {name(run, pair[0])} over {name(run, pair[1])}, by subgroup",
        height=0.19 * len(labels) + 0.1,
        panels=len(titles),
        columns=len(titles),
        sides=(room_for(labels), 0.2),
        gaps=(0.3, 0),
        below=0.35,
    )
    for axes, (metric, title) in zip(sheet.axes, titles.items(), strict=True):
        own = shown[shown["metric"] == metric]
        label_rows(axes, labels if axes is sheet.axes[0] else [""] * len(labels))
        axes.axvline(0, color=INK, linewidth=0.7)
        for row in groups.drop_duplicates("factor")["row"].iloc[1:]:
            axes.axhline(row - 0.5, color=PALE, linewidth=0.5)
        axes.hlines(own["row"], own["ci_low"], own["ci_high"], BLUE, linewidth=1.3)
        axes.plot(own["difference"], own["row"], "o", color=BLUE, ms=3.5)
        axes.set_title(f"Δ {title}")
        axes.locator_params("x", nbins=4)
    caption = (
        "Right of zero favours the model with MRI. The 95% intervals come from the patient "
        "bootstrap; they ignore how the models vary with their training and are not corrected for "
        f"the many groups, so are exploratory. Groups under {SMALLEST_GROUP} patients are "
        f"pooled. A class with under {SMALLEST_CLASS} patients in a group is left out; with one "
        "class there is no PR-AUC. Folds are pooled, so the first row can differ from the "
        "leaderboard."
    )
    return sheet.finish("subgroups", caption)


def attention(
    run: Run,
    method: str,
    distance: pd.DataFrame,
    peaks: pd.DataFrame,
    entropy: dict[str, np.ndarray],
) -> Drawing:
    title = f"Cross-attention of {name(run, method)}"
    sheet = Sheet(run, title, height=2, panels=3, columns=3, above=0.55)
    first, second, third = sheet.axes
    for axes, table in ((first, distance), (second, peaks)):
        places = np.arange(len(table))
        bars = axes.bar(
            places, table["attention"], 0.7, color=SKY, yerr=table["margin"], ecolor=INK
        )
        (even,) = axes.plot(places, table["even"], "D", color=INK, mfc="white", ms=3.5, zorder=3)
        axes.set_xticks(places, table["group"].str.replace(" ", "\n"))
        axes.locator_params("y", nbins=4)
    first.set(title="By time distance", xlabel="Years from the scan", ylabel="Share of attention")
    second.set(title="Which visit gets the most", ylabel="Share of scans")
    third.set(title="Spread over visits", ylabel="Normalised entropy")
    # Not a box plot, whose whiskers and median are single patients' values.
    for place, own in enumerate(entropy.values()):
        third.errorbar(place, own.mean(), own.std(ddof=1), fmt="o", color=BLUE, capsize=4)
    labels = [f"{short(text, 12)}\nn = {len(own):,}" for text, own in entropy.items()]
    third.set_xticks(range(len(labels)), labels)
    third.set_xmargin(0.25)
    third.ticklabel_format(axis="y", useOffset=False)
    sheet.legend([bars, even], ["the model (95% interval over folds)", "uniform attention"], 2)
    caption = (
        "How each MRI visit attends to the patient's cognitive scales, for test patients with two "
        "or more visits. The nearest visit is the scan's own. Diamonds show what the visit "
        "schedule alone would give. Entropy is 1 for uniform attention; it is shown as mean "
        f"± SD. Groups under {SMALLEST_GROUP} patients are left out."
    )
    return sheet.finish("attention", caption)
