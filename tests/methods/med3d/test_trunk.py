import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from methods.med3d.fast import Stem, mixed_precision
from methods.med3d.trunk import Med3D, load_weights
from protocols.errors import InputError
from tests.methods.med3d import plain

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


@pytest.fixture(scope="module")
def tensors():
    return plain.checkpoint_tensors()


@pytest.fixture(scope="module")
def checkpoint(tensors, tmp_path_factory):
    """In the format that torch wrote in 2019."""
    path = tmp_path_factory.mktemp("med3d") / "weights.pth"
    torch.save({"state_dict": tensors}, path, _use_new_zipfile_serialization=False)
    yield path
    path.unlink()


@pytest.fixture(scope="module")
def shared_trunk():
    return Med3D()


@pytest.fixture
def trunk(shared_trunk, checkpoint):
    load_weights(shared_trunk, checkpoint)
    shared_trunk.precision = "auto"
    shared_trunk.zero_grad()
    return shared_trunk.cpu()


def scans(*shape):
    return torch.randn(2, 1, *shape, generator=torch.Generator().manual_seed(1))


def error(value, expected):
    return ((value.cpu() - expected).norm() / expected.norm()).item()


@torch.no_grad()
def test_size_and_resolution_are_the_published_ones(shared_trunk):
    """An eighth of the scan on each axis, so 96x112x96 gives 12x14x12."""
    shapes = []
    with shared_trunk.layer4.register_forward_hook(lambda _, __, y: shapes.append(y.shape)):
        assert shared_trunk(scans(24, 16, 8)).shape == (2, 512)
    assert shapes == [(2, 512, 3, 2, 1)]
    assert sum(p.numel() for p in shared_trunk.parameters()) == 32_986_176


@torch.no_grad()
def test_each_geometry_computes_the_plain_features(trunk, tensors, checkpoint):
    strided = Med3D("strided")
    load_weights(strided, checkpoint)
    x = scans(41, 18, 15)  # long enough for taps of dilation 4 to land inside
    assert error(trunk.eval()(x), plain.features(tensors, x, plain.DILATED)) < 1e-5
    assert error(strided.eval()(x), plain.features(tensors, x, plain.STRIDED)) < 1e-5
    assert error(strided(x), trunk(x)) > 0.01


@pytest.fixture(scope="module")
def plain_step(tensors):
    x, direction = scans(40, 17, 17), scans(512)[:, 0]
    names = ("conv1.weight", "layer2.0.conv1.weight", "layer4.1.conv2.weight")
    watched = {
        f"module.{name}": tensors[f"module.{name}"].clone().requires_grad_() for name in names
    }
    expected = plain.features(tensors | watched, x, plain.DILATED, training=True)
    gradients = torch.autograd.grad(expected, list(watched.values()), direction)
    return x, direction, expected.detach(), dict(zip(names, gradients, strict=True))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("precision", "values", "gradients"), [("float32", 1e-4, 0.01), ("auto", 0.02, 0.35)]
)
def test_training_matches_the_plain_calculation(
    trunk, plain_step, device, precision, values, gradients
):
    """Rounding flips some ReLUs, so gradients are further off than values."""
    x, direction, expected, expected_gradients = plain_step
    trunk.precision = precision
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        embeddings = trunk.to(device).train()(x.to(device))
        embeddings.backward(direction.to(device))
    assert embeddings.dtype == torch.float32
    assert error(embeddings, expected) < values
    for name, gradient in expected_gradients.items():
        assert error(trunk.get_parameter(name).grad, gradient) < gradients


@given(st.tuples(*[st.integers(1, 13)] * 3))
def test_folded_stem_is_the_plain_convolution(shape):
    stem = Stem(3).double()
    x = scans(*shape).double().requires_grad_()
    ours, expected = stem(x), F.conv3d(x, stem.weight, stride=2, padding=3)
    torch.testing.assert_close(ours, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(y.square().sum(), [x, stem.weight]) for y in (ours, expected))
    )


@pytest.mark.parametrize(
    ("native", "precision", "training", "expected"),
    [
        (True, "auto", True, True),
        (False, "auto", True, False),
        (True, "float32", True, False),
        (True, "auto", False, False),
    ],
)
def test_bfloat16_is_for_training_on_hardware_that_has_it(
    monkeypatch, native, precision, training, expected
):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    with mixed_precision(precision, training, torch.device("cpu"), shortest_side=3):
        assert torch.is_autocast_enabled("cpu") == expected


@torch.no_grad()
@pytest.mark.parametrize(("geometry", "side"), [("dilated", 16), ("strided", 64)])
def test_a_cpu_uses_no_bfloat16_on_maps_too_small_for_it(monkeypatch, geometry, side):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    trunk, last_maps = Med3D(geometry), []
    trunk.layer4.register_forward_hook(lambda _, __, y: last_maps.append((y.shape[2:], y.dtype)))
    trunk(scans(side, side + 1, side + 1)[:1])
    trunk(scans(side + 1, side + 1, side + 1)[:1])
    assert last_maps == [((2, 3, 3), torch.float32), ((3, 3, 3), torch.bfloat16)]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"module.layer3.1.bn2.bias": None}, "layer3.1.bn2.bias"),
        ({"module.layer2.0.downsample.0.weight": torch.zeros(1)}, "downsample"),
        ({"module.conv1.weight": torch.zeros(64, 3, 7, 7, 7)}, "size mismatch for conv1"),
    ],
)
def test_another_network_is_refused(shared_trunk, tensors, monkeypatch, tmp_path, change, named):
    state = {name: value for name, value in (tensors | change).items() if value is not None}
    monkeypatch.setattr(torch, "load", lambda *_, **__: {"state_dict": state})
    with pytest.raises(InputError, match=named):
        load_weights(shared_trunk, tmp_path / "other.pth")


def test_a_checkpoint_cannot_run_code(shared_trunk, tmp_path):
    marker = tmp_path / "ran"

    class Payload:
        def __reduce__(self):
            return marker.touch, ()

    torch.save({"state_dict": Payload()}, tmp_path / "code.pth")
    with pytest.raises(InputError, match="plain tensors"):
        load_weights(shared_trunk, tmp_path / "code.pth")
    assert not marker.exists()


@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>"])
def test_a_file_that_is_no_checkpoint_is_refused(shared_trunk, tmp_path, content):
    (tmp_path / "page.pth").write_bytes(content)
    with pytest.raises(InputError, match=r"page\.pth"):
        load_weights(shared_trunk, tmp_path / "page.pth")
