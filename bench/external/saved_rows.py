"""Which of a run's rows can be applied, and with whose code."""

from collections.abc import Mapping
from typing import Any

from bench.options import as_list
from bench.store.dependencies import changed_files
from bench.store.load import LoadedRun
from bench.store.migrations import FORMAT_1, format1_user_code
from bench.store.records import RowRecord
from leaderboard.results import TUNED
from methods import registry
from protocols.code import CodeReader
from protocols.errors import InputError, some_of


def choose_rows(
    loaded: LoadedRun, methods: Any, reader: CodeReader
) -> tuple[dict[str, registry.Entry], dict[str, str]]:
    """The rows that `methods` names, each with its method, and why any of them cannot be applied.

    Code comes only from what is installed or named by the user, never from the run folder.
    """
    rows = loaded.record.rows
    if isinstance(methods, Mapping):
        methods = [m if isinstance(m, str) else registry.Entry.of(m, n) for n, m in methods.items()]
    names = [name for name in as_list(methods) if isinstance(name, str) and name in rows]
    others = [choice for choice in as_list(methods) if choice not in names]
    registry.forget_files()
    named = {entry.method.name: entry for entry in registry.select(others)} if others else {}
    entries = registry.registered() | named
    absent = [
        name
        for name in others
        if isinstance(name, str) and name in named and all(r.method != name for r in rows.values())
    ]
    if absent:
        raise InputError(f"The run has no finished {', '.join(absent)}. It has {', '.join(rows)}.")

    chosen, skipped = {}, {}
    for name, row in rows.items():
        if "all" in others or row.method in named or {name, name.removesuffix(TUNED)} & {*names}:
            entry = entries.get(row.method)
            if reason := loaded.run.skipped.get(name) or _obstacle(row, entry, loaded, reader):
                skipped[name] = reason
            elif entry:
                chosen[name] = entry
    return chosen, skipped


def _obstacle(
    row: RowRecord, entry: registry.Entry | None, loaded: LoadedRun, reader: CodeReader
) -> str | None:
    if row.imported:
        return "was imported, so the run holds no model"
    if entry is None:
        return "is your own; name it, as in --methods all,file.py:Class"
    is_format_1 = row.user_code.startswith(FORMAT_1)
    code = format1_user_code(entry.method) if is_format_1 else entry.reach(reader).user_fingerprint
    if code != row.user_code:
        return "was trained with other code; run it again, or restore that code"
    if changed := changed_files(loaded.folder.dependencies(row), entry.home):
        return f"was trained with another {some_of(changed)}; run it again"
    return None
