"""Preprocess every wanted scan, in parallel, reusing what an earlier run finished."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from multiprocessing.pool import ThreadPool
from pathlib import Path

import loky
from filelock import FileLock, Timeout
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from bench.imaging.copies import CopyCheck
from bench.imaging.manifest import MANIFEST, MODALITIES
from bench.imaging.preprocessing.choosing import choose, mri_for
from bench.imaging.preprocessing.finding import find_scans
from bench.imaging.preprocessing.ledger import read_outcomes, write_outcomes
from bench.imaging.preprocessing.report import PAGE, TABLE, summary, write_report
from bench.imaging.preprocessing.resume import process_or_reuse
from bench.imaging.preprocessing.scan import WORK, Assessment, Outcome, Scan
from bench.parallel.pool import LocalPool
from protocols.atomic import LEDGER, remove_leftovers
from protocols.errors import InputError

MOST_DEFAULT_JOBS = 4
# Huge pages: with small ones, deepbet spends longer on page faults than on arithmetic.
WORKER = {"THP_MEM_ALLOC_ENABLE": "1", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": "1"}
SUBFOLDERS = (*MODALITIES, WORK)
SPARE = Assessment("left out", "Another scan of its visit is preferred")


def preprocess_scans(
    source: Path,
    out: Path,
    lists: Sequence[Path] = (),
    modality: str | None = None,
    any_scanner: bool = False,
    jobs: int | None = None,
) -> list[Outcome]:
    """Preprocess `source` into `out`, which keeps the scans of other sources too."""
    # A symlinked file keeps its own name, which identifies the scan.
    source = source.resolve() if source.is_dir() else source.parent.resolve() / source.name
    out = out.resolve()
    _check_folders(source, out)
    try:
        scans = find_scans(source, lists, [out / name for name in SUBFOLDERS])
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
    visits, outcomes = choose(scans, modality, any_scanner)
    with _locked(out):
        names = {scan.name for scan in scans}
        known = read_outcomes(out)
        if known and not (out / LEDGER).exists():
            # Release 0.1.0 kept no digests. Rewriting its reports shows which are unedited.
            write_report(out, known)
        others = [o for o in known if not o.scan.source.is_relative_to(source)]
        earlier = [o for o in others if o.scan.name not in names]
        for kind in MODALITIES:  # MRI first, because PET is registered to it.
            if wanted := [visit for visit in visits if visit[0].modality == kind]:
                outcomes += _process_visits(wanted, earlier + outcomes, out, jobs)
                _refuse_copies(earlier + outcomes)
        write_outcomes(out, earlier + outcomes)
        for message in write_report(out, earlier + outcomes):
            print(message, file=sys.stderr)
    if not any(outcome.result.status == "done" for outcome in outcomes):
        remedy = f"See {out / PAGE}. --modality and --any-scanner keep scans that are left out."
        raise InputError("\n".join(["No scan is usable.", *summary(outcomes), remedy]))
    return outcomes


def _process_visits(
    visits: list[list[Scan]], before: list[Outcome], out: Path, jobs: int | None
) -> list[Outcome]:
    mris = [o for o in before if o.result.status == "done" and o.scan.modality == "mri"]

    def until_usable(visit: list[Scan]) -> list[Outcome]:
        tried: list[Outcome] = []
        for scan in visit:
            done = any(outcome.result.status == "done" for outcome in tried)
            mri = mri_for(scan, mris) if scan.modality == "pet" else None
            tried.append(Outcome(scan, SPARE if done else process_or_reuse(scan, mri, out, pool)))
        return tried

    pool = LocalPool([WORKER] * (jobs or min(loky.cpu_count(), MOST_DEFAULT_JOBS)), None)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=Console(stderr=True))
    with closing(pool), ThreadPool(pool.size) as threads, bar:
        results = threads.imap_unordered(until_usable, visits)
        tracked = bar.track(results, len(visits), description=visits[0][0].modality.upper())
        return [outcome for tried in tracked for outcome in tried]


def _refuse_copies(outcomes: list[Outcome]) -> None:
    """Copies of a PET differ once each is registered to its patient's MRI, so check the inputs."""
    copies = CopyCheck()
    for outcome in outcomes:
        if outcome.scan.patient and outcome.result.voxel_digest:
            copies.add(outcome.result.voxel_digest, outcome.scan.patient, outcome.scan.source)


def _check_folders(source: Path, out: Path) -> None:
    if not source.exists():
        raise InputError(f"There is no {source}. Check the path.")
    if out.exists() and not out.is_dir():
        raise InputError(f"--out {out} is a file. Name a folder.")
    if (out / MANIFEST).exists() and not (out / WORK).is_dir():
        raise InputError(f"{out / MANIFEST} is not from bench preprocess. Choose another --out.")


@contextmanager
def _locked(out: Path) -> Iterator[None]:
    try:
        (out / WORK).mkdir(parents=True, exist_ok=True)
        with FileLock(out / WORK / "lock", timeout=0):
            for pattern in (MANIFEST, PAGE, TABLE, LEDGER, *(f"{name}/*" for name in SUBFOLDERS)):
                remove_leftovers(out / pattern)
            yield
    except Timeout:
        raise InputError(f"Another bench preprocess is writing {out}. Wait for it.") from None
    except OSError as error:
        raise InputError(f"Cannot write to --out {out}: {error.strerror}.") from None
