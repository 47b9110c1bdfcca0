"""BibTeX for the methods of a run."""

import tomllib
from pathlib import Path

from leaderboard.results import Run
from leaderboard.text.escape import latex


def bibtex(run: Run) -> str:
    """The entries on file. Any other citation becomes a comment, for the authors to complete."""
    known = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    citations = dict.fromkeys(row.citation for row in run.rows.values() if row.citation)
    # BibTeX starts an entry at any @, even in a comment.
    entries = [
        known["methods"].get(one) or f"% No entry on file: {latex(one).replace('@', ' at ')}\n"
        for one in citations
    ]
    return "\n".join([*entries, known["always"]])
