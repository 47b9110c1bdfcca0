import pytest
import rtdl_revisiting_models as rtdl
import torch

from methods.neural.dropout import Dropout
from methods.neural.training.seeding import seeded
from methods.planted import planted
from methods.vector_networks import FTTransformer
from tests.methods.neural.helpers import untrained, whole_batch


@pytest.mark.parametrize("blocks", [1, 3])
def test_its_logits_and_gradients_are_those_of_the_authors_network(blocks):
    data = planted(patients=12)
    made = untrained(FTTransformer, data, width=24, blocks=blocks)
    ours, batch = made.model.network, whole_batch(made, data.patients)
    theirs = rtdl.FTTransformer(
        n_cont_features=batch.features.shape[1],
        cat_cardinalities=[],
        d_out=2,
        **rtdl.FTTransformer.get_default_kwargs(blocks) | {"d_block": 24},
    ).eval()
    theirs.load_state_dict(ours.state_dict())
    found = [
        (logits, *torch.autograd.grad(logits.sin().sum(), [*network.parameters()]))
        for network, logits in [(ours, ours(batch)), (theirs, theirs(batch.features, None))]
    ]
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-4)
    rates = [module.p for module in ours.modules() if isinstance(module, Dropout)]
    assert rates == [0.1, 0, 0.1, 0] * blocks


@pytest.mark.parametrize("p", [0, 0.1, 0.5, 0.9])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(p):
    ones, draws = torch.ones(100_000, 4), []
    for _ in range(2):
        with seeded(0, ones.device):
            draws.append(Dropout(p)(ones))
    assert torch.equal(*draws)
    assert draws[0].max() == pytest.approx(1 / (1 - p), rel=1e-4)
    # A row's four entries come from one random word.
    dropped = (draws[0] == 0).float()
    both = p**2 + torch.eye(4) * (p - p**2)
    torch.testing.assert_close(dropped.T @ dropped / len(ones), both, atol=0.006, rtol=0)
    assert torch.equal(Dropout(p).eval()(ones), ones)
