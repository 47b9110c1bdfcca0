"""Joining a new command's rows to those that its folder already has."""

from bench.run.plan import Plan
from bench.store.fingerprints import fold_fingerprint
from bench.store.folder import RunFolder
from bench.store.migrations import FORMAT_1
from bench.store.records import RowRecord, RunRecord
from leaderboard.results import TUNED
from methods import registry
from protocols.code import CodeReader
from protocols.errors import InputError, some_of
from protocols.protocol import BUILT_IN
from protocols.task import Task


def check_same_study(earlier: RunRecord, run: RunRecord, task: Task, folder: RunFolder) -> None:
    if (earlier.data_fingerprint, earlier.simulated) != (run.data_fingerprint, run.simulated):
        patients = sum(earlier.class_counts) + earlier.censored
        what = (
            f"another cohort ({earlier.source.name}, {patients} patients under "
            f"{earlier.protocol.name}, imaging: {earlier.imaging})"
        )
        rule = earlier.protocol.conversion
        if task.data.follow_up and rule and rule.censored == "drop":
            name = run.protocol.name
            extends = f'extends = "{name}" and ' * (name in BUILT_IN)
            what += (
                ", of complete cases only. To add to it, give this --out and a protocol file with "
                f'{extends}conversion.censored = "drop"'
            )
    elif (earlier.seed, earlier.fold_fingerprint) != (
        run.seed,
        fold_fingerprint(task.folds(run.seed, earlier.repeats)),
    ):
        what = f"other folds ({earlier.protocol.folds}, from seed {earlier.seed})"
    else:
        return
    raise InputError(f"{folder.root} holds a run on {what}. For a new run, choose another --out.")


def merge(run: RunRecord, earlier: RunRecord | None, plan: Plan) -> None:
    """Keep the folder's earlier rows, except those that this plan replaces."""
    if earlier:
        run.rows, run.chosen_reference = dict(earlier.rows), earlier.chosen_reference
        run.hypotheses, run.margin = [h.model_copy() for h in earlier.hypotheses], earlier.margin
        run.skipped = {name: why for name, why in earlier.skipped.items() if name not in plan.rows}
        run.failed = {name: why for name, why in earlier.failed.items() if name not in plan.rows}
    for name, row in plan.rows.items():
        if name in run.rows and run.rows[name].key == row.key:
            row.disturbances = row.disturbances or run.rows[name].disturbances
    rows = run.rows | plan.rows
    run.skipped |= plan.skipped
    for name, row in rows.items():
        untuned = rows.get(name.removesuffix(TUNED), row)
        if row.trials and row.facts["objective"] != run.protocol.primary_metric:
            run.skipped[name] = "was tuned for another metric; tune it again"
        elif (row.code, row.withheld) != (
            untuned.code,
            untuned.withheld,
        ) or row.generation < untuned.generation:
            run.skipped[name] = "was tuned with other code, files or inputs; tune it again"

    # A tuned row follows its untuned one, and users' rows come in order of arrival.
    order = list(dict.fromkeys([*registry.built_in(), *(n.removesuffix(TUNED) for n in rows)]))
    kept = sorted(
        set(rows) - set(run.skipped), key=lambda n: (order.index(n.removesuffix(TUNED)), n)
    )
    run.rows = {name: rows[name] for name in kept}
    if not run.rows:
        reasons = "; ".join(f"{name} {why}" for name, why in plan.skipped.items())
        raise InputError(f"None of the methods can run on this data: {reasons}.")
    unplanned = {name: run.rows[name] for name in kept if name not in plan.rows}
    run.notes = older_code(unplanned, plan.reader)


def older_code(rows: dict[str, RowRecord], reader: CodeReader) -> list[str]:
    """A note on the built-in methods that have changed since these rows were fitted."""
    methods = registry.built_in()
    changed = [
        name
        for name, row in rows.items()
        if row.method in methods and row.code != reader.reach(methods[row.method]).fingerprint
    ]
    unchecked = [name for name, row in rows.items() if row.user_code.startswith(FORMAT_1)]
    notes = {
        "Fitted by another version of the code": changed,
        "Fitted by release 0.1.0, which kept no record of whether their files change": unchecked,
    }
    return [f"{note}: {some_of(names, 50)}." for note, names in notes.items() if names]


def merge_environments(run: RunRecord, earlier: RunRecord, fits_more: bool) -> None:
    """Versions and hardware list everything that has fitted in this folder."""

    def joined(old: str, new: str) -> str:
        parts = [*old.split("; "), *([new] if fits_more else [])]
        return "; ".join(filter(None, dict.fromkeys(parts)))

    run.hardware = joined(earlier.hardware, run.hardware)
    run.versions = earlier.versions | {
        name: joined(earlier.versions.get(name, ""), new) for name, new in run.versions.items()
    }


def set_reference(run: RunRecord, wanted: str | None) -> None:
    """The user's choice, else the protocol's, a study's or the first row: never by score."""
    names, by_protocol = [*run.rows, *run.failed], run.protocol.reference
    if wanted is not None and wanted not in names:
        why = f" ({run.skipped[wanted]})" if wanted in run.skipped else ""
        raise InputError(
            f"--reference {wanted} is not in this run{why}. It has {', '.join(names)}."
        )
    run.chosen_reference = wanted or run.chosen_reference
    if not run.chosen_reference and by_protocol not in (None, *names, *registry.registered()):
        raise InputError(f"The protocol's reference {by_protocol!r} is no method in this run.")
    studied = [n for n, row in run.rows.items() if n.removesuffix(TUNED) != row.method]
    declared = [h.reference.removesuffix(TUNED) for h in run.hypotheses]
    candidates = [by_protocol, *(name for name in declared if name in studied), *studied, *names]
    run.reference = run.chosen_reference or next(name for name in candidates if name in names)
