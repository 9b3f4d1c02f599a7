"""Any number of coordinates: a race of climbers on ever larger samples of the disturbance.

In each round all climbers ascend the mean of f over one fixed sample, which is an ordinary function
of the design. A fresh sample then scores them, and those that share a hill or lag behind drop out.
"""

import itertools
import math
from functools import partial

import numpy as np

from robust_mmo.auto.part import EPSILON, Part, penalty_level, power_of_two, standard_error
from robust_mmo.auto.peaks import (
    LOCAL_PEAKS,
    WAYPOINTS,
    Climbers,
    Landscape,
    Peaks,
    distinct,
    nearest_better,
)
from robust_mmo.checks import Floats

EXPLORATION, ESTIMATES = 0.1, 0.15
MAX_CLIMBERS, MAX_RANKED = 256, 1000
# The steps that a climber is expected to need, in the first round and in a later one.
FIRST_STEPS, LATER_STEPS = 5, 3
MAX_SAMPLES = 2**16


class Race:
    """The climbers that are left, and the best of those that dropped out."""

    def __init__(self, part: Part, points: Floats, values: Floats) -> None:
        self.part, self.step_cost = part, Climbers.step_cost(part.d)
        self.reserve = min(max(int(ESTIMATES * part.left), 24), part.left)
        low, high = (part.disturbance.apply(points[:8], np.full(part.d, u)) for u in (0.25, 0.75))
        self.width = 2 * float((high - low).max(axis=0).mean())
        """That of a typical window."""
        self.scale = float(values.max() - np.quantile(values, 0.9, method="lower"))
        self.tolerance = 1e-7 * self.scale + 16 * EPSILON * abs(float(values.max()))
        on_plateau = np.count_nonzero(values == values.max()) > 2
        brink = values.max() if on_plateau else penalty_level(values)
        self.brink = brink if self.width else None
        """If f has a flat top or a penalty, the level below which a window has gone over."""
        entrants = self.room / 3 / self._price(1, FIRST_STEPS, 1)
        self.samples = 1 if entrants < 8 else max(power_of_two(entrants / MAX_CLIMBERS), 2)
        self.places = min(math.ceil(entrants / self.samples), MAX_CLIMBERS) or 1
        self.climbers = Climbers(_starts(points, values, self.places))
        self.fallen: list[tuple[float, Floats]] = []

    @property
    def room(self) -> int:
        """The evaluations that are left for the search."""
        return self.part.left - self.reserve

    def run(self) -> None:
        """Hold rounds for as long as the budget allows a larger sample than the last."""
        width = min(max(self.width, 0.01), 0.2)
        # Hills that matter are wider in more dimensions, where the starts lie farther from them.
        radius = min(0.045 * math.sqrt(self.part.d), 0.15)
        self._climb(self.places, radius, min(width / self.samples, radius / 2), FIRST_STEPS)
        order = np.argsort(-self.climbers.height, kind="stable")
        self.climbers.keep(order[nearest_better(self.climbers.x[order])[1] > width / 2])
        for number in itertools.count():
            if len(self.climbers.x) > 1:
                self._cull(first=number == 0)
            # Where many are level, the sample grows slowly, and only the leaders move on.
            affordable = self.room / self._price(1, LATER_STEPS, 1)
            for_all = power_of_two(affordable / len(self.climbers.x))
            self.samples = min(max(for_all, 2 * self.samples), 4 * self.samples)
            movers = min(int(affordable / self._needed(self.samples)), len(self.climbers.x))
            if movers < 1 or self.samples > MAX_SAMPLES:
                return
            # The way back from a cliff may be a whole window long.
            radius = width / math.cbrt(self.samples) if self.brink is None else 1.2 * width
            self._climb(movers, radius, width / self.samples / 8, LATER_STEPS)

    def result(self) -> Peaks:
        """Estimate the finalists on one fresh sample, and the best of the fallen on a small one."""
        part, x = self.part, self.climbers.x
        fallen = [design for _, design in sorted(self.fallen, key=lambda entry: -entry[0])]
        others = np.array(fallen[: min(LOCAL_PEAKS, part.left // 64)]).reshape(-1, part.d)
        local = self._estimate(others, part.left // 4)
        final = self._estimate(x, part.left)
        best = final.mean(axis=1).argmax()
        gaps = final[best] - final
        # What the last round gained is a generous measure of what a climber still lacks.
        slack = np.minimum(self.climbers.gain, self.scale / 100) + 10 * self.tolerance
        tied = gaps.mean(axis=1) <= 3 * standard_error(gaps) + slack
        value = np.concatenate([final.mean(axis=1), local.mean(axis=1)])
        stderr = np.concatenate([standard_error(final), standard_error(local)])
        stderr = np.hypot(stderr, 2 * EPSILON * value)
        is_global = np.append(tied, np.zeros(len(others), dtype=bool))
        return Peaks(np.vstack([x, others]), value, stderr, is_global).ranked()

    def _price(self, movers: int, steps: int, samples: int) -> int:
        return movers * (steps * self.step_cost + 1) * self._price_of_mean(samples)

    def _needed(self, samples: int) -> int:
        """Without a disturbance, one sample is as good as many."""
        return samples if self.width else 1

    def _price_of_mean(self, samples: int) -> int:
        return self._needed(samples) * (1 if self.brink is None else 2)

    def _sampled_landscape(self) -> Landscape:
        """Return the mean of f over one new sample of the disturbance, as a function of x."""
        # In opposite pairs, the sample leaves the summit of a symmetric hill where it is.
        half = self.part.spread_points(self._needed(self.samples) // 2)
        u = np.vstack([half, 1 - half]) if len(half) else np.full((1, self.part.d), 0.5)
        if (brink := self.brink) is None:
            return lambda x: self.part.disturbed(x, u).mean(axis=-1)
        # A climber would go on until its window overhangs the cliff between two samples, so the
        # window's corners count a little too, but only where they have gone over.
        tails = [0 if law is None else 1e-3 for law in self.part.disturbance.laws]
        both = np.vstack([u, np.abs(self.part.spread_points(len(u)).round() - tails)])

        def guarded(x: Floats) -> Floats:
            inner, corners = np.split(self.part.disturbed(x, both), 2, axis=-1)
            return np.asarray((inner + np.minimum(corners - brink, 0) / 100).mean(axis=-1))

        return guarded

    def _climb(self, movers: int, radius: float, resolution: float, steps: int) -> None:
        if self.room < self._price(movers, 1, self.samples):
            return
        landscape = self._sampled_landscape()
        allowance = max(self.room // 3, self._price(movers, steps, self.samples))
        if self.room - allowance < self._price(1, LATER_STEPS, 2 * self.samples):
            allowance = self.room
        if len(self.climbers.x) > 1:
            allowance = min(allowance, self.room * 4 // 5)
        self.climbers.climb(
            landscape, radius, resolution, allowance // self._price_of_mean(self.samples), movers
        )

    def _cull(self, first: bool) -> None:
        """Keep a third of the places, and beyond them whoever might still be as good as any."""
        part, climbers = self.part, self.climbers
        affordable = power_of_two(self.room / (len(climbers.x) * (1 + len(WAYPOINTS))))
        count = self._needed(min(max(4 * self.samples, 16), affordable))
        sample = partial(part.disturbed, u=part.spread_points(count))
        scores = sample(climbers.x)
        rows = distinct(sample, climbers.x, scores, self.tolerance)
        gaps = scores[rows[0]] - scores[rows]
        unfinished = np.minimum(climbers.gain[rows], self.scale / 10)
        slack = 2 * standard_error(gaps) + unfinished + self.tolerance
        self.places = math.ceil(self.places / 3)
        stays = (gaps.mean(axis=1) <= slack) | (np.arange(len(rows)) < self.places)
        if not first:
            self.fallen += [(scores[row].mean(), climbers.x[row]) for row in rows[~stays]]
        climbers.keep(rows[stays])

    def _estimate(self, x: Floats, evaluations: int) -> Floats:
        if not len(x):
            return np.empty((0, 1))
        count = self._needed(min(evaluations // len(x), MAX_SAMPLES))
        return self.part.replicates(partial(self.part.disturbed, x), count)


def solve_by_race(part: Part) -> Peaks:
    """Return the optima of a part of any dimension."""
    points = part.spread_points(max(int(EXPLORATION * part.left), 1))
    points[0] = 0.5
    part(points)
    race = Race(part, *part.known())
    race.run()
    return race.result()


def _starts(points: Floats, values: Floats, count: int) -> Floats:
    """Return the good points that lie farthest from any better one (Preuss, 2010)."""
    ranked = min(max(len(points) // 4, count), 20 * count, MAX_RANKED)
    good = points[np.argsort(-values, kind="stable")[:ranked]]
    return good[np.sort(np.argsort(-nearest_better(good)[1], kind="stable")[:count])]
