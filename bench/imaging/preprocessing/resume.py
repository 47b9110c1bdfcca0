"""Per-scan records, which let a later run skip the scans that are finished."""

from importlib.metadata import version
from pathlib import Path

from pydantic import TypeAdapter

from bench.imaging.nifti import stamps
from bench.imaging.preprocessing.scan import WORK, Assessment, Outcome, Scan
from bench.parallel.guard import Failure
from bench.parallel.pool import Pool
from protocols.atomic import atomically, scratch_beside, write_text
from protocols.hashing import fingerprint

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
    record = out / WORK / f"{scan.name}.json"
    if record.exists():
        old_key, _, text = record.read_text("utf-8").partition("\n")
        result = ASSESSMENT.validate_json(text)
        if old_key == key and (result.status != "done" or (out / scan.volume).exists()):
            return result
    for stale in (record, out / scan.volume, out / scan.picture):
        stale.unlink(missing_ok=True)
    with scratch_beside(record) as drafts:
        result = pool.submit(_process, (scan, mri and out / mri.scan.volume, drafts)).result()
        if isinstance(result, Failure):
            return Assessment("set aside", f"Failed: {result.kind}: {result.message}")
        for draft in drafts.glob("*/*"):
            with atomically(out / draft.relative_to(drafts)) as place:
                draft.replace(place)
    # A scan without scores may have met a passing fault of the disk, so it is tried again.
    if result.scores:
        write_text(record, f"{key}\n{ASSESSMENT.dump_json(result).decode()}")
    return result


def _process(job: tuple[Scan, Path | None, Path], _: None) -> Assessment:
    from bench.imaging.preprocessing.work import process  # Only workers need nilearn.

    return process(*job)
