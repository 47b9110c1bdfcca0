"""The papers' own figures, for the runs that they can fairly stand beside."""

from dataclasses import dataclass
from pathlib import Path

from leaderboard.results import Run
from protocols.protocol import load_protocol, read_toml


@dataclass(frozen=True)
class Published:
    """`scores` holds `<metric>_mean` and `<metric>_sd` for each method."""

    source: str
    scores: dict[str, dict[str, float]]


def published(run: Run) -> Published | None:
    """Only for cross-validation on real ADNI data under the paper's unchanged protocol."""
    paper = read_toml(Path(__file__).with_suffix(".toml")).get(run.protocol.name)
    real = run.source.kind == "adni" and not (run.simulated or run.source.simulated)
    if not paper or not real or run.external or run.protocol != load_protocol(run.protocol.name):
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
