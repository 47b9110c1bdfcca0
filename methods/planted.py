"""Small made-up cohorts whose label is planted in known places, for checking what a method sees."""

from collections.abc import Collection
from pathlib import Path
from typing import Literal

import numpy as np

from methods.contract import STREAMS
from protocols.hashing import fingerprint
from protocols.patients import Labelled, Patients
from protocols.streams import Columns, Measures, Stream, Volumes

Shape = Literal["irregular", "one-visit", "no-scan", "long-gaps"]
EVERYWHERE = ("scales", "static", *STREAMS, "schedule")
PLACES = (*EVERYWHERE, "blanks")
CLASSES = {2: ("stable", "converter"), 3: ("CN", "MCI", "DEM")}
SLOTS = 5


def planted(
    signal: Collection[str] = ("scales",),
    *,
    patients: int = 200,
    classes: int = 2,
    seed: int = 0,
    strength: float = 3.0,
    later_only: bool = False,
    streams: Collection[str] = STREAMS,
    volumes: Path | None = None,
    size: tuple[int, int, int] = (12, 14, 12),
    shape: Shape = "irregular",
    missing: float = 0.1,
) -> Labelled:
    """Make a cohort in which the label shifts the inputs in `signal`, and nothing else.

    Labels alternate, so any stretch of patients is balanced; see `split`.

    Args:
        signal: Any of "scales", "static", "mri", "pet", "schedule" (the gaps between visits) and
            "blanks" (scales are skipped at the last two visits, but never at the first).
        patients, classes: How many of each; there are 2 or 3 classes.
        seed: The seed of all noise.
        strength: The shift from one class to the next, in SDs of the noise.
        later_only: Whether the first visit is left without signal.
        streams: The imaging to include.
        volumes: A folder for 3D scans, in which the signal darkens `lesion(size)`. Without it,
            imaging is measures.
        size: The shape of each scan.
        shape: The pattern of visits.
        missing: The share of blank values, and of later visits without a scan.
    """
    if unknown := set(signal) - set(PLACES):
        raise ValueError(f"Cannot plant a signal in {sorted(unknown)}; choose from {PLACES}.")
    rng = np.random.default_rng(seed)
    labels = np.arange(patients) % classes
    attended = _attendance(rng, patients, shape)
    owner, slots = np.nonzero(attended)

    def shift(place: str) -> np.ndarray:
        return strength * (labels - (classes - 1) / 2) * (place in signal)

    def visit_shift(place: str) -> np.ndarray:
        return shift(place)[owner] * ((slots > 0) | (not later_only))

    def blanked(values: np.ndarray) -> np.ndarray:
        return np.where(rng.random(values.shape) < missing, np.nan, values)

    def readings(place: str, mean: list[float], spread: list[float]) -> np.ndarray:
        noise = rng.normal(size=(len(owner), len(mean)))
        return blanked(np.add(mean, spread * (noise + visit_shift(place)[:, None])))

    def stream(name: str) -> Stream:
        available = ((slots == 0) | (rng.random(len(slots)) >= missing)) & (shape != "no-scan")
        if volumes is not None:
            return _volumes(rng, volumes, size, available, visit_shift(name))
        values = readings(name, [7000, 1.2], [-500, -0.1])
        values[~available] = np.nan
        return Measures((f"{name}_a", f"{name}_b"), values, available)

    gap = (240 if shape == "long-gaps" else 12) * np.exp(0.2 * shift("schedule"))
    months = gap[owner] * (slots + (slots > 0) * rng.uniform(-0.1, 0.1, len(slots)))
    age = 73 + 6 * (rng.normal(size=patients) + shift("static"))
    static = blanked(np.column_stack([age, rng.integers(2, size=patients)]))
    scales, counts = readings("scales", [30, 12, 0], [-4, 2, 1]), attended.sum(axis=1)
    if "blanks" in signal:
        late = (np.arange(len(owner)) >= np.cumsum(counts)[owner] - 2) & (slots > 0)
        skipped = rng.logistic(size=scales.shape) < shift("blanks")[owner, None]
        scales[skipped & late[:, None]] = np.nan
    cohort = Patients(
        ids=np.array([f"planted-{seed}-{number:05}" for number in range(patients)]),
        counts=counts,
        months=months,
        slots=slots,
        scales=Columns(("memory", "errors", "speed"), scales),
        static=Columns(("age", "sex"), static, {"sex": ("female", "male")}),
    ).with_streams(**{name: stream(name) for name in STREAMS if name in streams})
    return Labelled(cohort, labels, CLASSES[classes])


def split(data: Labelled) -> tuple[Labelled, Labelled, Labelled]:
    """Split `data` into training, validation and test patients, in the ratio 5:2:3."""
    train, validation, test = np.split(np.arange(len(data)), [len(data) // 2, len(data) * 7 // 10])
    return data.take(train), data.take(validation), data.take(test)


def lesion(size: tuple[int, ...]) -> np.ndarray:
    """The voxels that carry a signal planted in volumes: a ball off the centre."""
    return _ball(size, centre=(0.35, 0.4, 0.4), radius=0.2)


def _ball(size: tuple[int, ...], centre: tuple[float, ...], radius: float) -> np.ndarray:
    position = (np.moveaxis(np.indices(size), 0, -1) + 0.5) / size
    return np.linalg.norm(position - centre, axis=-1) <= radius


def _attendance(rng: np.random.Generator, patients: int, shape: Shape) -> np.ndarray:
    """(patients, slots): the baseline, a last visit, and most of those between them."""
    slots = np.arange(SLOTS)
    last = rng.integers(1, SLOTS, (patients, 1)) * (shape != "one-visit")
    return (slots == 0) | (slots == last) | ((slots < last) & (rng.random((patients, SLOTS)) < 0.8))


def _volumes(
    rng: np.random.Generator,
    folder: Path,
    size: tuple[int, int, int],
    available: np.ndarray,
    shift: np.ndarray,
) -> Volumes:
    noise = rng.standard_normal((available.sum(), *size), np.float32)
    tissue = 1 + 0.25 * (noise - shift[available, None, None, None] * lesion(size))
    scans = (tissue * _ball(size, centre=(0.5, 0.5, 0.5), radius=0.48)).astype(np.float16)
    digest = fingerprint(scans)
    path = folder / f"planted-{digest}.npy"
    folder.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        np.save(path, scans)
    return Volumes(path, digest, np.where(available, np.cumsum(available) - 1, -1))
