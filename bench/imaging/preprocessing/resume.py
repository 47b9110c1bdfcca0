"""Per-scan records, which let a later run skip the scans that are finished."""

import sys
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from pydantic import TypeAdapter

from bench.imaging.nifti import is_intact, stamps
from bench.imaging.preprocessing.scan import Assessment, Outcome, Scan
from bench.parallel.guard import Failure
from bench.parallel.pool import Pool
from protocols.atomic import atomically, scratch_beside, write_text
from protocols.hashing import file_digest, fingerprint

# Raise the number when `work.process` gives other volumes or scores: every scan is then redone.
# A test fails whenever the code that it runs changes, to ask for that decision.
PIPELINE = (1, *map(version, ("dcm2niix", "deepbet", "SimpleITK")))
# Release 0.1.0 identified this same pipeline by a hash of its source files.
RELEASED: dict[tuple, str] = {(1, "1.0.20260724", "1.0.2", "2.6.0"): "cfa357b91243587e463f"}
ASSESSMENT = TypeAdapter(Assessment)


def process_or_reuse(scan: Scan, mri: Outcome | None, out: Path, pool: Pool) -> Assessment:
    """Preprocess a scan into `out`, unless its record is current. A PET is registered to `mri`."""
    target = mri and [mri.scan.name, mri.result]
    pipeline = RELEASED.get(PIPELINE, PIPELINE)
    key = fingerprint(pipeline, [*map(stamps, scan.files)], scan.modality, target)
    old_key, old = read_record(out / scan.record)
    written = old.written if old else {}
    if old and old_key == key and (old.status != "done" or _usable(out, scan.volume, written)):
        return old
    with scratch_beside(out / scan.record) as drafts:
        result = pool.submit(_process, (scan, mri and out / mri.scan.volume, drafts)).result()
        (out / scan.record).unlink(missing_ok=True)
        if isinstance(result, Failure):
            result = Assessment("set aside", f"Failed: {result.kind}: {result.message}")
        made = {name: file_digest(drafts / name) for name in (scan.volume, scan.picture)}
        for name, digest in made.items():
            _clear(out / name, ours=(written.get(name), digest))
            if digest and result.scores:
                with atomically(out / name) as place:
                    (drafts / name).replace(place)
    result = replace(result, written=made)
    # A scan without scores may have met a passing fault of the disk, so it is tried again.
    if result.scores:
        write_text(out / scan.record, f"{key}\n{ASSESSMENT.dump_json(result).decode()}")
    return result


def read_record(path: Path) -> tuple[str, Assessment | None]:
    """A record's key and assessment, which is None if the record is missing or damaged."""
    try:
        key, _, text = path.read_text("utf-8").partition("\n")
        return key, ASSESSMENT.validate_json(text)
    except (FileNotFoundError, ValueError):
        return "", None


def _usable(out: Path, volume: str, written: dict[str, str | None]) -> bool:
    """Whether a volume is as it was written or, failing that quick check, a valid edit of it."""
    return file_digest(out / volume) == written.get(volume, "") or is_intact(out / volume)


def _clear(path: Path, ours: tuple[str | None, ...]) -> None:
    """Free a name. An edited file is moved aside, or the manifest would list it as the new one."""
    digest = file_digest(path)
    if not digest or digest in ours or (path.suffix == ".gz" and not is_intact(path)):
        path.unlink(missing_ok=True)
    else:
        kept = path.rename(path.with_name(path.name.replace(".", f".kept-{digest[:8]}.", 1)))
        print(f"{path} may have been edited, so it is kept as {kept}.", file=sys.stderr)


def _process(job: tuple[Scan, Path | None, Path], _: None) -> Assessment:
    from bench.imaging.preprocessing.work import process  # Only workers need nilearn.

    return process(*job)
