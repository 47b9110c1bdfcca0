"""The reports of preprocessing: scans.csv, qc.csv, qc.html and the terminal's summary."""

from collections import Counter
from pathlib import Path

import pandas as pd
from jinja2 import StrictUndefined, Template

from bench.imaging.manifest import write_manifest
from bench.imaging.preprocessing.scan import LIMITS, Assessment, Outcome, Scan
from leaderboard.text.escape import plain, write_csv
from protocols.atomic import replace_unless_edited, scratch_beside

PAGE, TABLE = "qc.html", "qc.csv"
COLUMNS = (
    *("patient", "modality", "visit_code", "date", "image_id", "description", "tesla", "slice_mm"),
    *("status", "reason", *LIMITS, "steps", "file", "source"),
)
STATUSES = ("set aside", "done", "left out")


def write_report(out: Path, outcomes: list[Outcome]) -> list[str]:
    """Write the three files. Return a message for each that was edited, and so is kept."""
    outcomes = sorted(outcomes, key=_worst_first)
    table = pd.DataFrame([_row(o.scan, o.result) for o in outcomes], columns=COLUMNS)
    done = table[table["status"] == "done"].sort_values(["patient", "date", "file"])
    layout = Path(__file__).with_name(f"{PAGE}.jinja").read_text("utf-8")
    page = Template(layout, autoescape=True, undefined=StrictUndefined)
    tried = [outcome for outcome in outcomes if outcome.result.status != "left out"]
    counts = summary(outcomes, shown=0)
    html = page.render(outcomes=tried, summary=counts, limits=LIMITS, table=TABLE)
    with scratch_beside(out / PAGE) as drafts:
        write_manifest(drafts, done)
        write_csv(table, drafts / TABLE)
        (drafts / PAGE).write_text(html, encoding="utf-8")
        return replace_unless_edited(drafts, out)


def summary(outcomes: list[Outcome], shown: int = 10) -> list[str]:
    """Counts, and the reasons of the first `shown` scans that were set aside."""
    aside, done, left_out = ([o for o in outcomes if o.result.status == s] for s in STATUSES)
    kinds = Counter(o.scan.modality for o in done)
    counts = Counter(f"Left out: {o.result.reason}" for o in left_out)
    counts["Kept, though no header or image list (--list) shows that they are 3 T"] = sum(
        o.scan.modality == "mri" and o.scan.tesla is None for o in done
    )
    counts["Kept, but only a table's path column can match them to a visit"] = sum(
        not o.scan.has_visit for o in done
    )
    return [
        f"Scans found: {len(outcomes):,}. Done: {kinds['mri']:,} MRI and {kinds['pet']:,} PET. "
        f"Set aside: {len(aside):,}.",
        *(plain(f"Set aside {o.scan.source}: {o.result.reason}") for o in aside[:shown]),
        *(f"{what}: {count:,}" for what, count in sorted((+counts).items(), reverse=True)),
    ]


def _row(scan: Scan, result: Assessment) -> dict[str, object]:
    file = scan.volume if result.status == "done" else ""
    text = {"steps": "; ".join(result.steps), "file": file, "source": str(scan.source.resolve())}
    return vars(scan) | vars(result) | result.scores | text


def _worst_first(outcome: Outcome) -> tuple[int, float, str]:
    """By status, then by the lowest score on a scale from its threshold (0) to perfect (1)."""
    result = outcome.result
    margins = [(score - LIMITS[name]) / (1 - LIMITS[name]) for name, score in result.scores.items()]
    return STATUSES.index(result.status), min(margins, default=-float("inf")), outcome.scan.name
