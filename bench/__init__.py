"""The application: the command line and API, the readers, the run pipeline and its folder."""

import sys
from importlib.util import find_spec
from pathlib import Path


def _refuse_shadowed_packages() -> None:
    """Python looks beside the user's script first, where a methods.py would hide our package."""
    for name in ("leaderboard", "methods", "protocols"):
        spec, ours = find_spec(name), Path(__file__).resolve().parents[1] / name / "__init__.py"
        if spec and spec.origin and Path(spec.origin).resolve() != ours:
            message = f"{spec.origin} hides dementia-bench's own package `{name}`. Rename it."
            raise (
                SystemExit(f"Error: {message}") if sys.argv[:1] == ["-m"] else ImportError(message)
            )


_refuse_shadowed_packages()
