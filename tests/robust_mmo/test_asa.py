import numpy as np
import pytest
from scipy.spatial.distance import cdist

from robust_mmo import ASA, NMMSO, Objective
from robust_mmo.optimisers.fitness import Run, ask


def f(x):
    return np.sin(9 * x).sum(axis=1)


def latin_hypercube(rng, count, low, high):
    """Replay the draws that ASA makes."""
    unit = np.empty((count, len(low)))
    for k, draws in enumerate(rng.random((len(low), count)) * np.arange(1, count + 1)):
        column = []
        for j, draw in enumerate(draws):
            column.append(j + draw % 1)
            column[j], column[int(draw)] = column[int(draw)], column[j]
        unit[:, k] = column
    assert all(sorted(strata) == list(range(count)) for strata in unit.T.astype(int))
    return low + unit / count * (high - low)


@pytest.mark.parametrize(
    ("d", "offsets", "estimates", "options"),
    [
        (1, [(0, 0.2)], 200, {}),
        (1, [(0.1, 0.3)], 100, {"keep_reference": True}),
        (2, [(-0.2, 0.2), (-0.3, 0)], 400, {}),
        (2, [(-0.3, 0.3), (0, 0)], 100, {}),
        (2, [(-0.3, 0.3)], 200, {"keep_reference": True, "evaluate_centre": False}),
        (3, [(-0.5, 0.5)], 200, {}),
        (7, [(-0.6, 0.6)], 20, {}),
    ],
)
def test_estimates_follow_the_definition(d, offsets, estimates, options):
    """Brute force over the whole archive, for regions both sparse and crowded."""
    asa = ASA(NMMSO(), **options)
    cost = 1 + asa.evaluate_centre
    objective = Objective(f, [(0, 1)] * d, offsets, cost * estimates, vectorized=True)
    run, replay = Run(objective, np.random.default_rng(d)), np.random.default_rng(d)
    asa.attach(run)
    designs = np.random.default_rng(0).normal(0.5, 0.3, (estimates, d)).clip(0, 1)
    designs[5::5] = designs[4:-1:5]
    answers = []
    for batch in np.split(designs, estimates // 10):
        run.fitness.x[:10] = batch
        assert run.call(ask, run.fitness, 10) == 10
        answers += run.fitness.f[:10].tolist()
    assert run.call(ask, run.fitness, 1) == 0

    paid = objective.evaluations.x
    for index, (x, answer) in enumerate(zip(designs, answers, strict=True)):
        low, high = (x + objective.disturbance.box.T).clip(0, 1)
        references = latin_hypercube(replay, 3 ** min(d, 5), low, high)
        archive, new = paid[: cost * index], paid[cost * index : cost * (index + 1)]
        assert not asa.evaluate_centre or np.array_equal(new[0], x)
        known = np.vstack([new[:-1], archive[((low <= archive) & (archive <= high)).all(axis=1)]])
        nearest = cdist(references, known).min(axis=1, initial=np.inf)
        distances = np.minimum(nearest, cdist(references, references)).sum(axis=1)
        chosen = cdist(references, new[-1:]).argmin()
        assert references[chosen] == pytest.approx(new[-1], abs=1e-12)
        assert distances[chosen] == pytest.approx(distances.min(), rel=1e-5, abs=1e-6)
        known = np.vstack([known, new[-1]])
        counted = references if asa.keep_reference else np.delete(references, chosen, axis=0)
        assert answer == pytest.approx(f(known)[cdist(counted, known).argmin(axis=1)].mean())
