import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit

from protocols.calibration import calibration_line


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (3, -4), (0.01, 6)])
def test_the_line_and_its_sandwich_errors_are_statsmodels(scale, shift):
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=200), rng.integers(0, 4, 200) / 2
    positive, scores = rng.random(200) < expit(x), expit(scale * x + shift)
    values, influence = calibration_line(scores, positive, weights)
    y, z, own = positive[weights > 0] * 1.0, logit(scores[weights > 0]), weights[weights > 0]
    options = {"family": sm.families.Binomial(), "var_weights": own}
    slope = sm.GLM(y, np.c_[z, np.ones(len(z))], **options).fit(cov_type="HC0")
    intercept = sm.GLM(y, np.ones(len(z)), offset=z, **options).fit(cov_type="HC0")
    assert values == pytest.approx([slope.params[0], intercept.params[0]], 1e-5)
    errors = np.linalg.norm(influence, axis=1)
    assert errors == pytest.approx([slope.bse[0], intercept.bse[0]], 1e-4)


def test_degenerate_scores_have_no_slope():
    positive, ones = np.arange(8) < 2, np.ones(8)
    slope, intercept = calibration_line(ones / 2, positive, ones)[0]
    assert np.isnan(slope) and intercept == pytest.approx(logit(0.25))
    for scores in (positive * 1.0, 1.0 - positive, ones, 0 * ones):
        slope, intercept = calibration_line(scores, positive, ones)[0]
        assert np.isnan(slope) and np.isfinite(intercept)
    assert np.isnan(calibration_line(ones / 2, ones > 1, ones)[0]).all()
