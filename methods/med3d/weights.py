"""Finding the pretrained Med3D weights. This runs in the main process, so it imports no torch."""

import hashlib
from pathlib import Path

from protocols.errors import InputError

REPOSITORY = "TencentMedicalNet/MedicalNet-Resnet18"
FILE = "resnet_18_23dataset.pth"

# The values of the `weights` setting that are not paths.
PRETRAINED = "medicalnet"
RANDOM = "random"

CHOICES = (
    f"Set `weights` to the path of {FILE} (from https://huggingface.co/{REPOSITORY}), to "
    f"{PRETRAINED!r} to download it, or to {RANDOM!r} to start without pretraining; or use "
    "--preset quick, whose small encoder needs no weights."
)


def locate(setting: str = PRETRAINED) -> tuple[Path, str]:
    """Return the checkpoint's path and SHA-256. `setting` is a path or `PRETRAINED`."""
    path = _download() if setting == PRETRAINED else Path(setting).expanduser()
    try:
        with path.open("rb") as file:
            return path, hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(
            f"Cannot read the Med3D weights {path}: {error.strerror}. {CHOICES}"
        ) from None


def _download() -> Path:
    import huggingface_hub

    try:
        return Path(huggingface_hub.hf_hub_download(REPOSITORY, FILE))
    except Exception as error:  # the hub's HTTP clients and its disk cache share no base class
        raise InputError(
            f"Cannot download the Med3D weights ({type(error).__name__}). {CHOICES}"
        ) from error
