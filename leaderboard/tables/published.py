"""The papers' own figures, for the runs that are comparable with them."""

import tomllib
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from leaderboard.results import Run
from protocols.protocol import load_protocol


@dataclass(frozen=True)
class Published:
    """`scores` holds `<metric>_mean` and `<metric>_sd` for each method."""

    source: str
    scores: dict[str, dict[str, float]]


def published(run: Run) -> Published | None:
    """Only for cross-validation on real ADNI data under the paper's protocol."""
    text = Path(__file__).with_suffix(".toml").read_text("utf-8")
    # Decimals keep each figure's digits as they were printed.
    papers = tomllib.loads(text, parse_float=Decimal)
    paper = next((one for name, one in papers.items() if _follows(run, name, one["free"])), None)
    real = run.source.kind == "adni" and not (run.simulated or run.source.simulated)
    if not paper or not real or run.external:
        return None
    scores = {
        method: {
            f"{metric}_{kind}": value
            for metric, pair in zip(paper["metrics"], pairs, strict=True)
            for kind, value in zip(("mean", "sd"), pair, strict=True)
        }
        for method, pairs in paper["methods"].items()
        if method in run.rows and not run.rows[method].imported
    }
    return Published(paper["source"], scores) if scores else None


def _follows(run: Run, protocol: str, free: list[str]) -> bool:
    """Whether the run's protocol is this built-in one, under any name and but for `free` keys."""
    ignored = {"name", "description", *free}
    return run.protocol.model_dump(exclude=ignored) == load_protocol(protocol).model_dump(
        exclude=ignored
    )
