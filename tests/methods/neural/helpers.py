import numpy as np
import torch

from methods.contract import Context
from methods.neural.model import Model
from protocols.metrics import score


def make(method, context=None, **changes):
    return method(method.preset("quick") | {"batch_size": 16} | changes, context or Context())


def fitted(method, train, validation, context=None, **changes):
    made = make(method, context, **changes)
    made.prepare(train.patients)
    made.fit(train, validation)
    return made


def untrained(method, data, **changes):
    """A method whose every weight is random, the norms' too, so that none can hide a mistake."""
    made = make(method, **{"width": 8} | changes)
    made.model = Model.start(made, data)
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for parameter in made.model.network.parameters():
            if parameter.requires_grad:
                parameter += 0.3 * torch.randn(parameter.shape, generator=generator)
    return made


def whole_batch(method, patients):
    return method.model.batches(patients).cut(torch.arange(len(patients)))


def auc(method, test):
    return score(test.labels, method.predict_proba(test.patients))["roc_auc"]


class Curve(list):
    def __call__(self, epoch, metrics):
        self.append({"epoch": epoch, **metrics})

    def of(self, name):
        return np.array([point[name] for point in self])
