"""Time per scan of `bench preprocess`, beside the same steps with ANTsPy's default N4 and Affine.

ANTsPy caps NumPy and SciPy, so it lives in an environment of its own:

    python -m venv ants && ants/bin/pip install antspyx
    python -m benchmarks.preprocess --ants ants/bin/python

Both sides start cold, convert the same DICOM series with dcm2niix, extract the brain with deepbet
and register to the same 2 mm template, one single-threaded process a core. ANTsPy's side gets one
scan a core, since it is slow.
"""

import argparse
import os
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import dcm2niix
import loky

from bench.imaging.nifti import read_volume, write_volume
from bench.imaging.preprocessing.quality import dice
from bench.imaging.template import brain_mask, template
from bench.parallel.guard import ONE_THREAD

DICOM = Path(__file__).parents[2] / "shared/data/imaging/t1_dicom.tar.xz"
DEEPBET = """
from deepbet import run_bet
run_bet(["head.nii"], ["brain.nii"], ["mask.nii"], no_gpu=True)
"""
ANTS = """
import ants
fixed, brain, mask = map(ants.image_read, ["../template.nii", "brain.nii", "mask.nii"])
brain = ants.n4_bias_field_correction(brain, mask)
moved = ants.registration(fixed, brain, "Affine")
inside = ants.apply_transforms(fixed, mask, moved["fwdtransforms"]).numpy() > 0.5
values = moved["warpedmovout"].numpy()
values = inside * (values - values[inside].mean()) / values[inside].std()
fixed.new_image_like(values).to_file("result.nii.gz")
"""


def run(*command: object, folder: Path) -> None:
    threads = ONE_THREAD | {"ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": "1"}
    subprocess.run(
        [*map(str, command)], cwd=folder, env=os.environ | threads, check=True, stdout=sys.stderr
    )


def ours(series: list[Path], work: Path, jobs: int) -> list[Path]:
    for number in range(len(series)):
        (work / "in" / str(number)).mkdir(parents=True)
        for file in series[number].glob("*.dcm"):
            (work / "in" / str(number) / file.name).hardlink_to(file)
    command = ("bench", "preprocess", "in", "--out", "out", "--jobs", jobs)
    run(sys.executable, "-m", *command, folder=work)
    return sorted(work.glob("out/mri/*.nii.gz"))


def with_ants(series: list[Path], work: Path, python: Path) -> list[Path]:
    def one(number: int) -> Path:
        (folder := work / f"ants{number}").mkdir()
        run(dcm2niix.bin, "-z", "n", "-f", "head", "-o", ".", series[number], folder=folder)
        run(sys.executable, "-c", DEEPBET, folder=folder)
        run(python, "-c", ANTS, folder=folder)
        return folder / "result.nii.gz"

    with ThreadPoolExecutor(len(series)) as threads:
        return list(threads.map(one, range(len(series))))


def measure(name: str, pipeline: Callable[[], list[Path]]) -> tuple[float, float]:
    start, cpu = time.perf_counter(), sum(os.times()[:4])
    results = pipeline()
    wall = (time.perf_counter() - start) / len(results)
    cpu = (sum(os.times()[:4]) - cpu) / len(results)
    worst = min(dice(read_volume(file)[0] != 0, brain_mask()) for file in results)
    print(f"| {name} | {len(results)} | {wall:.1f} | {cpu:.1f} | {worst:.3f} |", flush=True)
    return wall, cpu


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--ants", type=Path, help="a Python that has antspyx")
    parser.add_argument("--dicom", type=Path, default=DICOM, help="a tar of one T1 series")
    parser.add_argument("--jobs", type=int, default=min(loky.cpu_count(), 4))
    parser.add_argument("--each", type=int, default=6, help="our scans for each job")
    options = parser.parse_args()
    if not options.dicom.is_file():
        parser.error(f"there is no {options.dicom}; name a series with --dicom")
    with TemporaryDirectory() as scratch:
        work, jobs = Path(scratch), options.jobs
        with tarfile.open(options.dicom) as archive:
            archive.extractall(work / "dicom", filter="data")
        series = [next(work.rglob("*.dcm")).parent] * jobs
        write_volume(work / "template.nii", template("t1"), simulated=False)
        print("| Pipeline | Scans | Seconds a scan | Core-seconds a scan | Dice |")
        print("|---|--:|--:|--:|--:|")
        fast = measure("bench preprocess", lambda: ours(series * options.each, work, jobs))
        if options.ants:
            slow = measure("ANTsPy", lambda: with_ants(series, work, options.ants.absolute()))
            print(f"| ANTsPy / ours | | {slow[0] / fast[0]:.1f}x | {slow[1] / fast[1]:.1f}x | |")


if __name__ == "__main__":
    main()
