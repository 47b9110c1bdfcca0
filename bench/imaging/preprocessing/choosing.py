"""Which scans are wanted, and which of a visit's scans is tried first."""

import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import date

from bench.datasets.adni.ids import entry_phase, rid_of
from bench.datasets.assemble import DAYS_PER_MONTH
from bench.imaging.matching import WINDOW_DAYS, is_three_tesla, scheduled_month
from bench.imaging.preprocessing.scan import Assessment, Outcome, Scan

THICKEST_SLICE_MM = 1.5
UNKNOWN_FIELD = "Not known to be 3 T, and most of ADNI1 is 1.5 T (add MRIQC or Key_MRI with --list)"
# Patterns are of lower-case words with single spaces between them.
OTHER = (
    r"\b(?:\w*mask|[dp]?seg|probseg|aseg|labels?|spatially|locali[sz]er|scout|survey|calibration"
    r"|field ?map\w*|t2\w*|pdw?|flair|dti|dwi|dmri|\w*fmri|bold|\w*asl|swi|ct)\b"
    # BIDS joins the isotope to the tracer.
    r"|\b(?:18f|11c)?(?:av ?45|av ?1451|fbb|fbp|ftp|fmm|pib|tau|nav\d*|mk ?6240|pi ?2620"
    r"|florbeta\w+|flortaucipir|flutemetamol)\b"
)
# ADNI's processed FDG has no tracer in its name; the other tracers put theirs first.
FDG = r"fdg|^co ?reg"
T1 = r"mp ?rage|spgr|bravo|\bm?t1w?\b|^mpr\b|\btfe\b"
# Sort keys for a visit's scans, most important first: a match is preferred (1) or avoided (-1).
PREFERENCES = (
    (r"\bnd$", -1),
    (r"space mni", 1),
    (r"desc crop", -1),
    (r"uniform 6 ?mm", 1),
    (r"uniform|coregiso", 1),
    (r"standardized", 1),
    (r"averaged|coregavg", 1),
    (r"co ?reg", 1),
    (r"gradwarp", 1),
    (r"b1 correction", 1),
    (r"\bn3", 1),
    (r"scaled", 1),
    (r"accel|sense|grappa", -1),
    (r"repeat|^mpr r\b|scaled 2", -1),
)


def choose(
    scans: list[Scan], modality: str | None, any_scanner: bool
) -> tuple[list[list[Scan]], list[Outcome]]:
    """Each visit's scans of one modality, best first, and the scans that are left out.

    A single scan without a patient id is exempt from the scanner filter.
    """
    alone = len(scans) == 1 and not scans[0].patient
    wanted, left_out = [], []
    for scan in scans:
        scan = replace(scan, modality=(alone and modality) or _modality(scan, modality))
        if reason := _unwanted(scan, any_scanner or alone):
            left_out.append(Outcome(scan, Assessment("left out", reason)))
        else:
            wanted.append(scan)

    visits: list[list[Scan]] = []
    for scan in sorted(wanted, key=lambda s: (s.patient, s.modality, s.date, s.visit_code)):
        if visits and _same_visit(visits[-1][0], scan):
            visits[-1].append(scan)
        else:
            visits.append([scan])
    return [sorted(visit, key=_rank) for visit in visits], left_out


def mri_for(pet: Scan, mris: Iterable[Outcome]) -> Outcome | None:
    """The MRI to register a PET to: its patient's nearest, from at most `WINDOW_DAYS` after it."""
    own = [mri for mri in mris if pet.patient and mri.scan.patient == pet.patient]
    usable = [mri for mri in own if _days_between(pet, mri.scan) <= WINDOW_DAYS]
    return min(usable, key=lambda m: (abs(_days_between(pet, m.scan)), m.scan.name), default=None)


def _words(text: str) -> str:
    return " ".join(re.findall("[a-z0-9]+", text.lower()))


def _modality(scan: Scan, stated: str | None) -> str:
    words = _words(f"{scan.description} {scan.series}")
    is_pet = re.search(r"\bpet\b", words)
    if re.search(OTHER, words):
        return ""
    if re.search(FDG, words):
        return "pet"
    if re.search(T1, words) and not is_pet:
        return "mri"
    # A study's download mixes sequences, so only scans without a patient id get a default.
    return stated or ("" if scan.patient else "pet" if is_pet else "mri")


def _unwanted(scan: Scan, any_scanner: bool) -> str | None:
    if not scan.modality:
        return "Neither T1 nor FDG-PET, by its name"
    if scan.modality == "mri" and not any_scanner:
        if scan.tesla and not is_three_tesla(scan.tesla):
            return "Not 3 T"
        # Participants who entered after ADNI1 were all scanned at 3 T.
        if not scan.tesla and (rid := rid_of(scan.patient)) and entry_phase(rid) == "ADNI1":
            return UNKNOWN_FIELD
        if scan.slice_mm and round(scan.slice_mm, 2) > THICKEST_SLICE_MM:
            return f"Slices over {THICKEST_SLICE_MM} mm"
    return None


def _month(scan: Scan) -> float:
    return scheduled_month(scan.visit_code, rid_of(scan.patient))


def _days_between(one: Scan, other: Scan) -> float:
    """By their dates, or else their visit codes; NaN where neither tells."""
    if one.date and other.date:
        return (date.fromisoformat(other.date) - date.fromisoformat(one.date)).days
    if one.visit_code and one.visit_code == other.visit_code:
        return 0
    return (_month(other) - _month(one)) * DAYS_PER_MONTH


def _same_visit(one: Scan, other: Scan) -> bool:
    if not one.patient or (one.patient, one.modality) != (other.patient, other.modality):
        return False
    gap = abs(_days_between(one, other))
    return gap == 0 or (gap <= WINDOW_DAYS and _month(one) == _month(other))


def _rank(scan: Scan) -> tuple:
    words = _words(scan.description)
    fits = [-good * bool(re.search(pattern, words)) for pattern, good in PREFERENCES]
    known = scan.modality == "mri" and is_three_tesla(scan.tesla or 0)
    return not known, *fits, scan.date, int(scan.image_id or 0), scan.name
