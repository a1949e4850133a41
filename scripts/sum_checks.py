"""False alarms and coverage of sums of runs with unlike alpha.

    python scripts/sum_checks.py [--random 300] [--draws 100000] [--seed 0]

It prints both for the plain sum, as --group-by and the channels of a spectrum have it, and for the
weighted sum of `joint_flux`: first for some chosen stacks, then the worst of many random ones.
"""

import argparse
from typing import NamedTuple

import numpy as np
from catalogs import log_uniform
from markdown_table import print_table
from scipy import optimize, stats

import onoff_jax as oj
from onoff_jax.studies.flux import weighted_sum
from onoff_jax.sums import sum_measurements

THRESHOLDS = np.array([3, 4])
NOMINAL = stats.norm.sf(THRESHOLDS)
SIGMAS = 5, 5.025, 5.05, 5.075, 10
"""At low backgrounds the coverage swings with each count of signal, which is 0.1 sigma at 5."""


class Stack(NamedTuple):
    """Each run's alpha, background in the on region, and exposure."""

    alpha: np.ndarray
    background: np.ndarray
    exposure: np.ndarray

    @classmethod
    def of(cls, alpha, background):
        return cls(*np.array([alpha, background, np.ones(len(alpha))], float))


CHOSEN = [
    Stack.of([2], [0.1]),
    Stack.of([1, 0.01], [0.5, 0.05]),
    Stack.of([2, 0.1], [0.05, 0.3]),
    Stack.of([1.7, 0.02], [3.5, 1]),
    Stack.of([1, 1, 0.025, 0.025], [5, 5, 5, 5]),
    Stack.of([2, 0.01], [0.05, 100]),
    Stack.of([1, 0.05], [100, 100]),
]


def random_stacks(rng, count):
    """Of 2 to 8 runs. Low backgrounds are the hard case, so a third have none above 1."""
    for _ in range(count):
        runs, most = rng.choice([2, 2, 2, 3, 4, 8]), rng.choice([1, 10, 100])
        ranges = (0.01, 2), (0.05, most), (0.1, 1)
        yield Stack(*(log_uniform(rng, *ends, runs) for ends in ranges))


def plain(n_on, n_off, alpha, exposure):
    """Of counts that are stacks × runs: the summed measurements, and their exposure."""
    stacks, runs = n_on.shape
    group = np.repeat(np.arange(stacks), runs)
    summed = sum_measurements(group, n_on.ravel(), n_off.ravel(), np.tile(alpha, stacks))
    return *summed, exposure.sum()


def weighted(n_on, n_off, alpha, exposure):
    return weighted_sum(n_on.T, n_off.T, alpha[:, None], exposure[:, None])


def tilted_means(stack, weight):
    """The mean on and off counts, tilted until a weighted excess of 3 sigma is usual."""
    alpha, background, _ = stack
    usual = np.array([background, background / alpha])
    direction = np.array([weight, -alpha * weight]) / weight.max()

    def deviance(t):
        means = usual * np.exp(t * direction)
        return 2 * np.sum(means * t * direction - means + usual)

    return usual * np.exp(optimize.brentq(lambda t: deviance(t) - 3**2, 0, 20) * direction)


def false_alarms(rng, stack, add, size):
    """The part of empty stacks whose Li & Ma significance passes each threshold.

    This is importance sampling. A third of the stacks are drawn as they come, a third with a high
    excess and a third with a high weighted excess, and all are weighted back.
    """
    alpha, background, exposure = stack
    usual = np.array([background, background / alpha])
    weights = np.ones_like(alpha), exposure / (background * (1 + alpha))
    means = np.array([usual, *(tilted_means(stack, weight) for weight in weights)])
    counts = rng.poisson(means, (size // 3, *means.shape)).reshape(-1, *usual.shape).astype(float)
    log_ratio = np.einsum("dkr,mkr->dm", counts, np.log(means / usual))
    weight = 1 / np.exp(log_ratio - np.sum(means - usual, axis=(1, 2))).mean(axis=1)
    z = oj.li_ma(*add(counts[:, 0], counts[:, 1], alpha, exposure)[:3])
    return np.mean(weight * (z > THRESHOLDS[:, None]), axis=1)


def allowed_false_alarms(rng, stack, size):
    """The nominal rates or, if higher, those of one run with all background and the top alpha."""
    one_run = Stack.of([stack.alpha.max()], [stack.background.sum()])
    return np.maximum(NOMINAL, false_alarms(rng, one_run, plain, size))


def coverage(rng, stack, add, size, sigmas):
    """How often the 68% interval and the 99% limit cover a signal that follows the exposure.

    The signal is so many standard deviations of the summed excess.
    """
    alpha, background, exposure = stack
    variance = np.sum(background * (1 + alpha))
    flux = (sigmas**2 + np.sqrt(sigmas**4 + 4 * sigmas**2 * variance)) / 2 / exposure.sum()
    n_on = rng.poisson(flux * exposure + background, (size, len(alpha))).astype(float)
    n_off = rng.poisson(background / alpha, n_on.shape).astype(float)
    *summed, summed_exposure = add(n_on, n_off, alpha, exposure)
    found, signal = oj.analyze(*summed), flux * summed_exposure
    inside = (found.hpd_low <= signal) & (signal <= found.hpd_high)
    return inside.mean(), np.mean(signal <= found.upper_limit)


def signal_places(stack):
    """The stack as it is, and with nearly all exposure at its least alpha, or at its largest."""
    yield stack
    for alpha in (stack.alpha.min(), stack.alpha.max()) if len(stack.alpha) > 1 else ():
        yield stack._replace(exposure=np.where(stack.alpha == alpha, 1, 1e-3))


def false_alarm_cells(rng, stacks, size):
    allowed = np.array([allowed_false_alarms(rng, stack, size) for stack in stacks])
    for add in (plain, weighted):
        rates = np.array([false_alarms(rng, stack, add, size) for stack in stacks])
        yield from (f"{ratio:.2f}" for ratio in (rates / allowed).max(axis=0))


def coverage_cells(rng, stacks, size):
    cases = [(place, z) for stack in stacks for place in signal_places(stack) for z in SIGMAS]
    for add in (plain, weighted):
        interval, limit = np.transpose([coverage(rng, at, add, size, z) for at, z in cases])
        yield from (f"{100 * interval.min():.1f} to {interval.max():.1%}", f"{limit.min():.1%}")


def lines(rng, cells, random, size):
    for stack in CHOSEN:
        labels = (", ".join(f"{x:g}" for x in values) for values in stack[:2])
        yield *labels, *cells(rng, [stack], size)
    yield f"{random} random stacks", "", *cells(rng, list(random_stacks(rng, random)), size)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--random", type=int, default=300, help="a tenth as many for the coverage")
    parser.add_argument("--draws", type=int, default=100_000, help="of each stack and signal")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    oj.keep_compiled()
    rng, draws = np.random.default_rng(arguments.seed), arguments.draws
    head = "alphas", "backgrounds", "3σ", "4σ", "3σ, weighted", "4σ, weighted"
    print_table(head, lines(rng, false_alarm_cells, arguments.random, draws))
    head = "alphas", "backgrounds", "68%", "99%", "68%, weighted", "99%, weighted"
    print_table(head, lines(rng, coverage_cells, arguments.random // 10, draws))
