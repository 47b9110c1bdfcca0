import subprocess
import sys

import huggingface_hub
import pytest
from huggingface_hub.errors import LocalEntryNotFoundError

from methods.med3d.weights import locate
from protocols.errors import InputError

SHA256_OF_ABC = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"  # FIPS 180-2
CHOICES = r"path of resnet_18_23dataset\.pth.*'random'.*--preset quick"


@pytest.fixture
def file(tmp_path):
    (tmp_path / "weights.pth").write_bytes(b"abc")
    return tmp_path / "weights.pth"


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    def refuse(*_):
        raise LocalEntryNotFoundError("no network")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)


def test_a_path_is_hashed_without_a_download(file):
    assert locate(str(file)) == (file, SHA256_OF_ABC)


def test_the_default_is_the_published_file(file, monkeypatch):
    hub = {("TencentMedicalNet/MedicalNet-Resnet18", "resnet_18_23dataset.pth"): str(file)}
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *name: hub[name])
    assert locate() == (file, SHA256_OF_ABC)


def test_a_failed_download_names_the_choices():
    with pytest.raises(InputError, match="Cannot download.*" + CHOICES):
        locate()


@pytest.mark.parametrize("name", ["absent.pth", "."])
def test_an_unreadable_path_names_the_choices(tmp_path, name):
    with pytest.raises(InputError, match="Cannot read.*" + CHOICES):
        locate(str(tmp_path / name))


def test_locating_imports_no_torch(file):
    code = "import sys, methods.med3d.weights as w; w.locate(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, file], text=True).split()
    assert "torch" not in modules
