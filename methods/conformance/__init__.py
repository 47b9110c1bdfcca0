"""The conformance checks of `bench check-method`, which run on made-up cohorts."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from methods.conformance.checks import CHECKS
from methods.conformance.subject import Fault, Subject
from methods.contract import Method


class Check(NamedTuple):
    """`message` says what held, or what went wrong."""

    name: str
    passed: bool
    message: str


def check_method(method: type[Method]) -> list[Check]:
    """Run every check on the method's `quick` preset. Whatever it raises fails that check."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        subject = Subject(method, Path(folder))
        return [_run(name, subject) for name in CHECKS]


def _run(name: str, subject: Subject) -> Check:
    try:
        return Check(name, True, CHECKS[name](subject))
    except Fault as fault:
        return Check(name, False, str(fault))
    except Exception as error:
        return Check(name, False, f"raised {type(error).__name__}: {error}")
