"""Preprocess every wanted scan, in parallel, reusing what an earlier run finished."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import loky
from filelock import FileLock, Timeout
from pydantic import TypeAdapter
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from bench.imaging.manifest import MANIFEST, MODALITIES
from bench.imaging.nifti import stamps
from bench.imaging.preprocessing.choosing import choose, mri_for
from bench.imaging.preprocessing.finding import find_scans
from bench.imaging.preprocessing.report import PAGE, summary, write_report
from bench.imaging.preprocessing.scan import WORK, Job, Outcome, Result, Scan
from bench.parallel.guard import Failure
from bench.parallel.pool import LocalPool
from protocols.atomic import write_text
from protocols.code import code_fingerprint
from protocols.errors import InputError
from protocols.hashing import fingerprint

MOST_DEFAULT_JOBS = 4
# deepbet's tensors are so large that, in small pages, mapping them takes longer than using them.
WORKER = {"THP_MEM_ALLOC_ENABLE": "1", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": "1"}
RESULT, OUTCOMES = TypeAdapter(Result), TypeAdapter(list[Outcome])
SPARE = Result("left out", "Another scan of its visit is preferred")


def preprocess_scans(
    source: Path,
    out: Path,
    lists: Sequence[Path] = (),
    modality: str | None = None,
    any_scanner: bool = False,
    jobs: int | None = None,
) -> list[Outcome]:
    """What became of each scan in `source`. The folder also keeps scans of other sources."""
    # A file may be a link whose own name tells what it is.
    source = source.resolve() if source.is_dir() else source.parent.resolve() / source.name
    out = out.resolve()
    _check_folders(source, out)
    try:
        scans = find_scans(source, lists)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
    visits, outcomes = choose(scans, modality, any_scanner)
    pool = LocalPool([WORKER] * (jobs or min(loky.cpu_count(), MOST_DEFAULT_JOBS)), out)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with _locked(out), closing(pool), Progress(*columns, console=Console(stderr=True)) as progress:
        ledger = out / WORK / "outcomes.json"
        names = {scan.name for scan in scans}
        earlier = [
            outcome
            for outcome in (OUTCOMES.validate_json(ledger.read_bytes()) if ledger.exists() else [])
            if outcome.scan.name not in names and not outcome.scan.source.is_relative_to(source)
        ]
        for kind in MODALITIES:
            if wanted := [visit for visit in visits if visit[0].modality == kind]:
                done = _Batch(pool, out, earlier + outcomes).run(wanted)
                for tried in progress.track(done, len(wanted), description=kind.upper()):
                    outcomes += tried
        everything = [replace(o, scan=replace(o.scan, files=())) for o in earlier + outcomes]
        write_text(ledger, OUTCOMES.dump_json(everything).decode())
        write_report(out, everything)
    if not any(outcome.result.status == "done" for outcome in outcomes):
        remedy = f"See {out / PAGE}. --modality and --any-scanner keep scans that are left out."
        raise InputError("\n".join(["No scan is usable.", *summary(outcomes), remedy]))
    return outcomes


class _Batch:
    """Tries each visit's scans in order until one is usable."""

    def __init__(self, pool: LocalPool, out: Path, before: list[Outcome]) -> None:
        self.pool, self.out = pool, out
        self.mris = defaultdict(list)
        for outcome in before:
            scan = outcome.scan
            if outcome.result.status == "done" and scan.modality == "mri" and scan.patient:
                self.mris[scan.patient].append(outcome)
        code = code_fingerprint(_work)
        self.recipe = fingerprint(code, [*map(version, ("dcm2niix", "deepbet", "SimpleITK"))])

    def run(self, visits: list[list[Scan]]) -> Iterator[list[Outcome]]:
        running: dict[Future, tuple[list[Scan], list[Outcome]]] = {
            self._start(visit[0]): (visit, []) for visit in visits
        }
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                (scan, *rest), tried = running.pop(future)
                result = future.result()
                if isinstance(result, Failure):
                    result = Result("set aside", f"Failed: {result.kind}: {result.message}")
                tried.append(Outcome(scan, result))
                if result.status != "done" and rest:
                    running[self._start(rest[0])] = rest, tried
                else:
                    yield [*tried, *(Outcome(spare, SPARE) for spare in rest)]

    def _start(self, scan: Scan) -> Future:
        mri = mri_for(scan, self.mris[scan.patient]) if scan.modality == "pet" else None
        job = Job(scan, mri)
        files = [*map(stamps, scan.files)]
        key = fingerprint(self.recipe, files, scan.modality, mri and [mri.scan.name, mri.result])
        record = self.out / WORK / f"{scan.name}.json"
        if record.exists():
            old_key, _, text = record.read_text("utf-8").partition("\n")
            result = RESULT.validate_json(text)
            if old_key == key and (result.status != "done" or (self.out / scan.volume).exists()):
                future: Future = Future()
                future.set_result(result)
                return future
        return self.pool.submit(_work, (job, key, record))


def _work(order: tuple[Job, str, Path], out: Path) -> Result:
    """Only a scan that got its scores leaves a record: the disk may be why another did not."""
    from bench.imaging.preprocessing.work import process

    job, key, record = order
    for stale in (record, out / job.scan.volume, out / job.scan.picture):
        stale.unlink(missing_ok=True)
    result = process(job, out)
    if result.scores:
        write_text(record, f"{key}\n{RESULT.dump_json(result).decode()}")
    return result


def _check_folders(source: Path, out: Path) -> None:
    if not source.exists():
        raise InputError(f"There is no {source}. Check the path.")
    written = [out / name for name in (*MODALITIES, WORK)]
    if out.is_relative_to(source) or any(map(source.is_relative_to, written)):
        raise InputError(f"--out {out} overlaps the input, which is never written to. Move it.")
    if out.exists() and not out.is_dir():
        raise InputError(f"--out {out} is a file. Name a folder.")
    if (out / MANIFEST).exists() and not (out / WORK / "outcomes.json").exists():
        raise InputError(f"{out / MANIFEST} is not from bench preprocess. Choose another --out.")


@contextmanager
def _locked(out: Path) -> Iterator[None]:
    try:
        (out / WORK).mkdir(parents=True, exist_ok=True)
        lock = FileLock(out / WORK / "lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another bench preprocess is writing {out}. Wait for it.") from None
    except OSError as error:
        raise InputError(f"Cannot write to --out {out}: {error.strerror}.") from None
    with lock:
        yield
