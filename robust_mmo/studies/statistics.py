"""The statistics of Alyahya et al.: medians with their deviation, and who beats whom."""

from collections.abc import Mapping, Sequence

import numpy as np

from robust_mmo.checks import Floats

LEVEL = 0.05
# The true f_eff is not known more closely, so smaller differences must not decide a test.
DIGITS = 10


def median_and_deviation(values: Floats) -> tuple[float | None, float | None]:
    """Return the median and the median absolute deviation from it, unscaled.

    >>> median_and_deviation(np.array([1.0, 2.0, 4.0, 8.0, 100.0]))
    (4.0, 3.0)
    """
    if not len(values):
        return None, None
    median = float(np.median(values))
    return median, float(np.median(np.abs(values - median)))


def holm_rejects_all(p_values: Sequence[float]) -> bool:
    """Return whether Holm's step-down procedure rejects every hypothesis.

    >>> holm_rejects_all([0.04, 0.01, 0.02]), holm_rejects_all([0.03, 0.01, 0.03])
    (True, False)
    """
    return all(p * (k + 1) <= LEVEL for k, p in enumerate(sorted(p_values, reverse=True)))


def winner(samples: Mapping[str, Floats]) -> str | None:
    """Return the sample, if any, that is higher than every other in one-sided rank-sum tests."""
    from scipy.stats import mannwhitneyu

    rounded = {
        name: np.array([float(f"{value:.{DIGITS}g}") for value in values])
        for name, values in samples.items()
        if len(values)
    }
    for name, own in rounded.items():
        others = [values for other, values in rounded.items() if other != name]
        # At most one sample wins most of its comparisons with each other, and only it is tested.
        if others and all(np.sign(own[:, None] - values).sum() > 0 for values in others):
            tests = [mannwhitneyu(own, values, alternative="greater") for values in others]
            return name if holm_rejects_all([float(test.pvalue) for test in tests]) else None
    return None
