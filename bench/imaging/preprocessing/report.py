"""What preprocessing leaves to read: the list of volumes, the list of all scans, and the page."""

from collections import Counter
from importlib.resources import files
from pathlib import Path

import pandas as pd
from jinja2 import Environment, StrictUndefined

from bench.imaging.manifest import write_manifest
from bench.imaging.preprocessing.scan import LIMITS, Outcome
from leaderboard.text.escape import plain, write_csv
from protocols.atomic import atomically, write_text

PAGE, TABLE = "qc.html", "qc.csv"
FACTS = (
    "patient",
    "modality",
    "visit_code",
    "date",
    "image_id",
    "description",
    "tesla",
    "slice_mm",
)
SHOWN_REASONS = 10


def write_report(out: Path, outcomes: list[Outcome]) -> None:
    outcomes = sorted(outcomes, key=_worst_first)
    table = pd.DataFrame(
        {
            **{name: getattr(o.scan, name) for name in FACTS},
            "status": o.result.status,
            "reason": o.result.reason,
            **{name: o.result.scores.get(name) for name in LIMITS},
            "steps": "; ".join(o.result.steps),
            "file": o.scan.volume if o.result.status == "done" else "",
            "source": str(o.scan.source.resolve()),
        }
        for o in outcomes
    )
    write_manifest(out, table[table["status"] == "done"].sort_values(["patient", "date", "file"]))
    with atomically(out / TABLE) as draft:
        write_csv(table, draft)
    layout = files(__package__).joinpath(f"{PAGE}.jinja").read_text("utf-8")
    page = Environment(autoescape=True, undefined=StrictUndefined).from_string(layout)
    tried = [outcome for outcome in outcomes if outcome.result.status != "left out"]
    counts = summary(outcomes, shown=0)
    write_text(out / PAGE, page.render(outcomes=tried, summary=counts, limits=LIMITS, table=TABLE))


def summary(outcomes: list[Outcome], shown: int = SHOWN_REASONS) -> list[str]:
    """Counts, and the reasons of the first few scans that were set aside."""
    done = [o.scan for o in outcomes if o.result.status == "done"]
    aside = [o for o in outcomes if o.result.status == "set aside"]
    kinds = Counter(scan.modality for scan in done)
    counts = Counter(
        f"Left out: {o.result.reason}" for o in outcomes if o.result.status == "left out"
    )
    counts["Kept, though no header or image list (--list) shows that they are 3 T"] = sum(
        scan.modality == "mri" and scan.tesla is None for scan in done
    )
    counts["Kept, but only a table's path column can match them to a visit"] = sum(
        not scan.has_visit for scan in done
    )
    return [
        f"Scans found: {len(outcomes):,}. Done: {kinds['mri']:,} MRI and {kinds['pet']:,} PET. "
        f"Set aside: {len(aside):,}.",
        *(plain(f"Set aside {o.scan.source}: {o.result.reason}") for o in aside[:shown]),
        *(f"{what}: {count:,}" for what, count in sorted((+counts).items(), reverse=True)),
    ]


def _worst_first(outcome: Outcome) -> tuple[int, float, str]:
    """By the score that has come the least of the way from its limit to 1."""
    result = outcome.result
    margins = [(score - LIMITS[name]) / (1 - LIMITS[name]) for name, score in result.scores.items()]
    status = ("set aside", "done", "left out").index(result.status)
    return status, min(margins, default=-float("inf")), outcome.scan.name
