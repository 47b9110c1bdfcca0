"""Opening run folders of earlier formats. Migration happens in memory, when run.json is read."""

import ast
import hashlib
from pathlib import Path
from typing import Any

from protocols.code import Module, defining_modules, is_library, is_ours
from protocols.hashing import fingerprint

FORMAT_1 = "format1:"  # marks a hash of source files' bytes, comments included


def migrate(run: dict[str, Any]) -> dict[str, Any]:
    """The content of a run.json in the current format."""
    if run["format_version"] == 1:
        for row in run["rows"].values():
            if source := row["facts"].pop("source", None):
                row["user_code"] = FORMAT_1 + source
            elif row["group"] == "ablations":
                full = "at_attn" if row["method"].startswith("at_attn") else "cascade_net"
                row["ablation_of"] = full + ("+tuned" if row["trials"] else "")
        if conversion := run["protocol"]["conversion"]:
            conversion["censored"] = "drop"
        run["format_version"] = 2
    return run


def format1_user_code(method: type) -> str:
    """Format 1's hash of a user's method: its file, and those beside it that it imports."""
    digests: dict[Path, str] = {}
    pending = [module for module, _ in defining_modules(method) if not is_ours(module.path)]
    for module in pending:
        if module.path in digests:
            continue
        source = module.path.read_bytes().replace(b"\r\n", b"\n")
        digests[module.path] = hashlib.sha256(source).hexdigest()
        plain = {
            a.name for n in ast.walk(module.tree) if isinstance(n, ast.Import) for a in n.names
        }
        names = {name for targets in module.imports.values() for name in targets}
        for name in names | {name.rpartition(".")[0] for name in names - plain}:
            stem = module.root.joinpath(*name.split("."))
            for file in filter(Path.is_file, (stem.with_suffix(".py"), stem / "__init__.py")):
                installed = is_library(file) and not name.startswith(module.top_level)
                pending += [] if installed or is_ours(file) else [Module(file, module.root)]
    return FORMAT_1 + fingerprint(sorted(digests.values()))
