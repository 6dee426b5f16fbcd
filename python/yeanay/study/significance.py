"""Significance tests on per-speaker scores, and the correction for multiple comparisons."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from yeanay.study.bootstrap import Bootstrap
from yeanay.study.metrics import Metrics


def run_paired_test(first: dict[str, float], second: dict[str, float]) -> Metrics:
    """Runs a two-sided Wilcoxon signed-rank test on the speakers who have both scores."""
    from scipy.stats import wilcoxon

    # Rounding makes differences that are equal up to floating-point error tie.
    differences = np.round([first[name] - second[name] for name in first if name in second], 9)
    count = len(differences)
    p_value = np.nan if count < 2 else wilcoxon(differences).pvalue if differences.any() else 1
    result = {"speakers": count, "difference": np.nan, "difference_interval": [np.nan] * 2}
    if count:
        bootstrap = Bootstrap(np.arange(count))
        result |= bootstrap.summarize({"difference": bootstrap.sum(differences) / count})
    return result | {"p": float(p_value)}


def run_pairwise_tests(scores: Mapping[str, dict[str, float]]) -> list[Metrics]:
    """Runs `run_paired_test` on every pair of entries in `scores`."""
    return [
        {"first": first, "second": second} | run_paired_test(scores[first], scores[second])
        for first, second in combinations(scores, 2)
    ]


def run_unpaired_test(first: dict[str, float], second: dict[str, float]) -> Metrics:
    """Runs a two-sided Mann-Whitney U test between two disjoint sets of speakers."""
    from scipy.stats import mannwhitneyu

    x, y = (np.round(list(scores.values()), 9) for scores in (first, second))
    result = {"speakers": len(x) + len(y), "difference": np.nan, "p": np.nan}
    if len(x) and len(y):
        result["difference"] = float(x.mean() - y.mean())
        result["p"] = float(mannwhitneyu(x, y).pvalue)
    return result


def apply_holm_correction(tests: Sequence[Metrics]) -> list[Metrics]:
    """Returns `tests` with the adjusted p-value `p_holm`. Tests whose `p` is NaN do not count."""
    p_values = {index: test["p"] for index, test in enumerate(tests) if test["p"] >= 0}
    order = sorted(p_values, key=p_values.__getitem__)
    scaled = [min(1, p_values[index] * (len(order) - rank)) for rank, index in enumerate(order)]
    adjusted = dict(zip(order, np.maximum.accumulate(scaled).tolist(), strict=True))
    return [test | {"p_holm": adjusted.get(index, np.nan)} for index, test in enumerate(tests)]
