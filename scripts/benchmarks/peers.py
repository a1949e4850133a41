"""What other packages, or plain SciPy, do for the same rows."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import catalogs
import numpy as np
from scipy import special
from scipy.optimize.elementwise import find_root

from benchmarks.timing import Line, Time, once

_TROLKE = """
void loop(const char *path, int rows) {
  std::vector<double> x(3 * rows);
  std::ifstream(path, std::ios::binary).read((char *) x.data(), 8 * x.size());
  TRolke rolke(0.9);
  double low, high;
  TStopwatch clock;
  for (int i = 0; i < rows; i++) {
    rolke.SetPoissonBkgKnownEff(x[3 * i], x[3 * i + 1], 1 / x[3 * i + 2], 1.0);
    rolke.GetLimits(low, high);
  }
  printf("%g %g\\n", clock.RealTime(), clock.CpuTime());
}
"""


def has_root():
    return bool(shutil.which("root"))


def beside_trolke(work, function, rows, target):
    """A function's time in turn with that of ROOT's own loop, without ROOT's start-up."""
    row = catalogs.make("survey", rows, seed=2027)
    command = ["root", "-l", "-b", "-q", f'loop.C("rows", {rows})']
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "loop.C").write_text(_TROLKE)
        np.stack(row, axis=1).tofile(Path(folder, "rows"))

        def trolke():
            return Time(*map(float, subprocess.check_output(command, cwd=folder).split()[-2:]))

        function(*row)
        rounds = [(once(lambda: function(*row)), trolke()) for _ in range(5)]
    ours, theirs = (sorted(times)[2].per(rows) for times in zip(*rounds, strict=True))
    return Line(work, ours, "TRolke", theirs, target)


def known_upper_limit(n_on, background, level=0.99):
    """The closed form over a known background. It underflows on deep deficits."""
    tail = (1 - level) * special.gammaincc(n_on + 0.5, background)
    return special.gammainccinv(n_on + 0.5, tail) - background


def _wstat(*row):
    from gammapy.stats import WStatCountsStatistic

    return WStatCountsStatistic(*row)


def gammapy_analysis(*row):
    stat = _wstat(*row)
    return stat.sqrt_ts, stat.compute_errn(), stat.compute_errp(), stat.compute_upper_limit()


def gammapy_li_ma(*row):
    return _wstat(*row).sqrt_ts


def gammapy_sensitivity(*row):
    return _wstat(*row).n_sig_matching_significance(5)


def log_b01(n_on, n_off, alpha):
    """This underflows on deep deficits."""
    a, b, total = n_on + 0.5, n_off + 0.5, n_on + n_off
    constant = np.log(2 * np.arctan(1 / np.sqrt(alpha)) / np.sqrt(np.pi))
    powers = n_on * np.log(alpha) - total * np.log1p(alpha)
    gammas = special.gammaln(total + 0.5) - special.gammaln(a) - special.gammaln(b)
    return constant + powers + gammas - np.log(special.betainc(b, a, 1 / (1 + alpha)))


def flat_log_b01(n_on, n_off, alpha, s_max):
    """For a range that holds the whole posterior."""
    a, b, total = n_on + 1, n_off + 1, n_on + n_off
    powers = special.xlogy(n_on, alpha) - (total + 1) * np.log1p(alpha)
    gammas = special.gammaln(total + 1) - special.gammaln(a) - special.gammaln(b)
    return np.log(s_max) + powers + gammas - np.log(special.betainc(b, a, 1 / (1 + alpha)))


def z_bi(n_on, n_off, alpha):
    return -special.ndtri(special.betainc(n_on, n_off + 1, alpha / (1 + alpha)))


def _background(n_off, alpha, nodes=24):
    """Nodes and weights for a mean over the background. They are good to a few digits only."""
    x, weights = np.polynomial.legendre.leggauss(nodes)
    b = n_off + 0.5
    root = np.maximum(np.sqrt(b) - 3, 0) + (x[:, None] + 1) * 3
    weights = weights[:, None] * np.exp((2 * b - 1) * np.log(root) - root**2 - special.gammaln(b))
    return alpha * root**2, weights / weights.sum(axis=0)


def logpdf(signal, n_on, n_off, alpha):
    (y, weights), a = _background(n_off, alpha), n_on + 0.5
    terms = weights * np.exp((a - 1) * np.log(signal + y) - signal - y - special.gammaln(a))
    return np.log(terms.sum(axis=0) / special.betainc(n_off + 0.5, a, 1 / (1 + alpha)))


def cdf(signal, n_on, n_off, alpha):
    (y, weights), a = _background(n_off, alpha), n_on + 0.5
    above = (weights * special.gammaincc(a, signal + y)).sum(axis=0)
    return 1 - above / special.betainc(n_off + 0.5, a, 1 / (1 + alpha))


def quantile(q, *row):
    bracket = 0 * row[0], 2 * row[0] + 30
    return find_root(lambda s, *row: cdf(s, *row) - q, bracket, args=row).x


def grid(n_on, n_off, alpha, points=256):
    return [logpdf(x * (2 * n_on + 30), n_on, n_off, alpha) for x in np.linspace(0, 1, points)]


def samples(n_on, n_off, alpha, size=1000):
    """Draw X − αY until it is positive. A deep deficit would never finish."""
    rng = np.random.default_rng(0)
    a, b, ratio = (np.repeat(x, size) for x in (n_on + 0.5, n_off + 0.5, alpha))
    draws, todo = np.empty(len(a)), np.arange(len(a))
    while len(todo):
        draws[todo] = rng.standard_gamma(a[todo]) - ratio[todo] * rng.standard_gamma(b[todo])
        todo = todo[draws[todo] < 0]
    return draws


def distinguishability(mu_sig, mu_bkg):
    n0 = np.floor(mu_sig / np.log1p(mu_sig / mu_bkg))
    error = (special.pdtr(n0, mu_sig + mu_bkg) + special.pdtrc(n0, mu_bkg)) / 2
    return 1 - error / (1 - error)


def detection_rate(mu_sig, mu_bkg, alpha, log_threshold=-14.37):
    """A double sum for each row, out to 8 sigma."""

    def counts(mean):
        n = np.arange(int(max(mean - 8 * mean**0.5, 0)), mean + 8 * mean**0.5 + 15)
        return n, np.exp(special.xlogy(n, mean) - mean - special.gammaln(n + 1))

    def rate(signal, background, ratio):
        (n_on, p_on), (n_off, p_off) = counts(signal + background), counts(background / ratio)
        return p_on @ (log_b01(n_on[:, None], n_off, ratio) <= log_threshold) @ p_off

    return list(map(rate, mu_sig, mu_bkg, alpha))
