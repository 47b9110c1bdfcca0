import doctest

import pytest

from methods import contract, estimator, wrap
from methods.contract import Context
from methods.estimator import Logistic
from methods.families.at_attn import ATAttn, NoGate
from methods.families.tabular import GridForest
from methods.neural import method
from methods.planted import planted
from methods.registry import built_in


@pytest.mark.parametrize("module", [contract, estimator, method, wrap])
def test_the_docstring_examples_run(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed


@pytest.mark.parametrize("base", [GridForest, ATAttn])
def test_settings_add_to_the_inherited_ones(base):
    own = {"defaults": {"mine": 1}, "quick": {"mine": 2}, "limits": {"mine": (1, 2)}}
    mine = type("Mine", (base,), own)
    for name, added in own.items():
        assert getattr(mine, name) == getattr(base, name) | added
        assert "mine" not in getattr(base, name)


def test_a_new_estimator_gets_only_the_settings_declared_with_it():
    from sklearn.neighbors import KNeighborsClassifier

    class Neighbours(Logistic):
        defaults = {"n_neighbors": 3}

        def estimator(self):
            return KNeighborsClassifier(**self.settings)

    class Weighted(Neighbours):
        defaults = {"weights": "distance"}

    class SameSettings(GridForest):
        def estimator(self):
            return super().estimator()

    Neighbours(Neighbours.preset("quick"), Context()).fit(data := planted(patients=20), data)
    assert Weighted.defaults == {"n_neighbors": 3, "weights": "distance"}
    assert SameSettings.preset("quick") == GridForest.preset("quick")


def test_each_ablation_names_its_full_model_and_nothing_else_does():
    for name, found in built_in().items():
        full = "at_attn" if name.startswith("at_attn") else "cascade_net"
        assert found.ablation_of == (full if found.group == "ablations" else None)
    assert type("Mine", (NoGate,), {}).ablation_of is None
    assert type("Mine", (ATAttn,), {"ablation_of": ATAttn}).declaration_faults()
