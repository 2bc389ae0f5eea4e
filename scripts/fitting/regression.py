"""Least squares on the logarithms of the constants, which cares most for the order of close paths."""

import numpy as np
from scipy import sparse, special

from fitting.timings import Case, Floats, Indices, Timings

NOISE = 0.04  # a residual beyond this counts in proportion, and no longer by its square
SHARED_ERROR = 0.5  # how much is forgiven of an error that all paths of a case share
UPSET_WEIGHT = 13  # for the share of time that it would lose
HEADLINE_WEIGHT = 1e6  # for the square of that, so that the noise of their timings counts for little
HEADLINE_ACCURACY = 5  # the weight of its errors, over those of another case
HEADLINE_PEER = 20  # and again for cuBLAS, whose peak rates few other cases show
LENGTH_POWER = 0.15  # a case counts by this power of its time
LEAD = 0.02  # by which the fastest path should be predicted to win, if it does win by that
INERTIA = 3e-4  # a constant that few timings bear on stays near its last value
BEND = 0.004  # an upset fades out over this, since a sharp corner stalls the search
STEP = 1e-3  # for derivatives


class Regression:
    """The residuals are linear in the logarithms of the predictions, but those of upsets fade to 0."""

    def __init__(self, timings: Timings, cases: list[Case]) -> None:
        self.timings = timings
        self.rows = np.concatenate([[*c.rows, *([] if c.cublas is None else [c.cublas])] for c in cases])
        measured = np.log(timings.seconds)
        usual = np.median(timings.seconds)
        terms: list[tuple[Indices, Floats]] = []
        targets: list[float] = []
        weights: list[float] = []
        is_upset: list[bool] = []

        def add(rows: Indices, factors: Floats, target: float, weight: float, upset: bool = False) -> None:
            terms.append((rows, factors))
            targets.append(target)
            weights.append(weight)
            is_upset.append(upset)

        for case in cases:
            fastest = timings.seconds[case.rows].min()
            stake = (fastest / usual) ** LENGTH_POWER * (HEADLINE_ACCURACY if case.is_headline else 1)
            nearness = (fastest / timings.seconds[case.rows]) ** 1.5
            for factors, weight in zip(
                np.eye(len(nearness)) - SHARED_ERROR * nearness / nearness.sum(), nearness, strict=True
            ):
                add(case.rows, factors, factors @ measured[case.rows], stake * weight)
            if case.cublas is not None:
                add(
                    np.array([case.cublas]),
                    np.array([1 - SHARED_ERROR]),
                    (1 - SHARED_ERROR) * measured[case.cublas],
                    stake * (HEADLINE_PEER if case.is_headline else 2),
                )
            # An upset is a slower path that is not predicted to be slower. It weighs what it would lose.
            ours = timings.offered(case, ours_only=True)
            for field in (ours, case.rows):
                if len(field) < 2:
                    continue
                best = field[measured[field].argmin()]
                for row in field[field != best]:
                    loss = measured[row] - measured[best]
                    weight = stake * UPSET_WEIGHT * min(loss, 0.3)
                    if case.is_headline:
                        weight = HEADLINE_WEIGHT * min(loss, 0.05) ** 2
                    add(np.array([best, row]), np.array([1.0, -1.0]), -min(loss, LEAD), weight, upset=True)

        starts = np.cumsum([0, *(len(rows) for rows, _ in terms)])
        columns, values = (np.concatenate(part) for part in zip(*terms, strict=True))
        self.matrix = sparse.csr_array((values, columns, starts), shape=(len(terms), len(measured)))[
            :, self.rows
        ]
        self.targets, self.is_upset = np.array(targets), np.array(is_upset)
        self.weights = np.array(weights) / len(cases)
        self.reach: list[Indices] = []  # for each constant, the rows that it may bear on

    def predict(self, logs: Floats, among: Indices | slice = slice(None)) -> Floats:
        self.timings.constants[:] = np.exp(logs)
        predictions: Floats = np.log(self.timings.predict(self.rows[among]))
        return predictions

    def residuals(self, predictions: Floats) -> tuple[Floats, Floats]:
        """With their slopes over the linear ones."""
        linear: Floats = self.matrix @ predictions - self.targets
        return (
            np.where(self.is_upset, BEND * np.logaddexp(linear / BEND, 0), linear),
            np.where(self.is_upset, special.expit(linear / BEND), 1),
        )

    def loss(self, logs: Floats) -> float:
        return float(self.weights @ (np.hypot(self.residuals(self.predict(logs))[0], NOISE) - NOISE))

    def slopes(self, logs: Floats, predictions: Floats) -> sparse.csc_array:
        """The first call tries each constant on every row. Later ones skip kinds where it did nothing."""
        kinds = self.timings.kinds[self.rows]
        is_first = not self.reach
        slopes = np.zeros((len(logs), len(self.rows)))
        for i, nudged in enumerate(logs + STEP * np.eye(len(logs))):
            rows = np.arange(len(kinds)) if is_first else self.reach[i]
            slopes[i, rows] = (self.predict(nudged, rows) - predictions[rows]) / STEP
            if is_first:
                self.reach.append(np.flatnonzero(np.isin(kinds, kinds[slopes[i] != 0])))
        return sparse.csr_array(slopes).T

    def improve(self, logs: Floats, steps: int) -> Floats:
        """Levenberg and Marquardt's method, with weights that are renewed at each step."""
        start, loss, damping = logs, self.loss(logs), 1e-2
        for _ in range(steps):
            predictions = self.predict(logs)
            residuals, bends = self.residuals(predictions)
            weights = bends * self.weights / np.hypot(residuals, NOISE)
            slopes = self.slopes(logs, predictions)
            curvature = (
                slopes.T @ (self.matrix.T @ sparse.diags_array(weights) @ self.matrix @ slopes)
            ).toarray()
            gradient = slopes.T @ (self.matrix.T @ (weights * residuals)) + INERTIA * (logs - start)
            while damping < 1e3:
                step = np.linalg.solve(curvature + (damping + INERTIA) * np.eye(len(logs)), -gradient)
                trials = [logs + np.clip(length * step, -0.7, 0.7) for length in (0.3, 1, 2)]
                losses = [self.loss(trial) + INERTIA / 2 * np.sum((trial - start) ** 2) for trial in trials]
                if min(losses) < loss:
                    break
                damping *= 5
            else:
                break
            gain, loss = 1 - min(losses) / loss, min(losses)
            logs, damping = trials[losses.index(loss)], max(damping / 4, 1e-4)
            if gain < 1e-5:
                break
        return logs
