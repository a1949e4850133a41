"""The trials against empty maps that are simulated here, and the peaks of made-up maps."""

import numpy as np
import pytest
from scipy import ndimage, stats

import onoff_jax as oj
from onoff_jax.sky import view


def disc(inner, outer):
    distance = np.hypot(*np.indices((2 * outer + 1,) * 2) - outer)
    return ((distance >= inner) & (distance <= outer))[None].astype(float)


@pytest.mark.parametrize(("rate", "known"), [(2.0, False), (0.03, False), (0.01, True)])
def test_one_in_twenty_empty_maps_reaches_the_threshold(rate, known):
    rng = np.random.default_rng(5)
    y, x = np.indices((40, 48))
    acceptance = np.exp(-((x - 15) ** 2 + (y - 25) ** 2) / 900)
    counts = rng.poisson(rate * acceptance, (3000, *x.shape)).astype(float)

    def total(images, *radii):
        return ndimage.convolve(images.reshape(-1, *x.shape), disc(*radii), mode="constant")

    if known:
        options = {"background": rate * acceptance}
        z = oj.li_ma(total(counts, 0, 2), background=total(rate * acceptance, 0, 2))
    else:
        options = {"ring": (3, 6), "acceptance": acceptance}
        alpha = total(acceptance, 0, 2) / total(acceptance, 3, 6)
        z = oj.li_ma(total(counts, 0, 2), total(counts, 3, 6), alpha)
    # The trials follow a map's own level of background, so one with the usual level stands for all.
    usual = np.argmin(np.abs(counts.sum(axis=(1, 2)) - rate * acceptance.sum()))
    peaks = oj.find_peaks(oj.analyze_map(counts[usual], radius=2, **options))
    assert 0.035 < np.mean(z.max(axis=(1, 2)) >= peaks.threshold) < 0.065


def test_single_pixels_are_independent_poisson_trials_far_into_the_tail():
    background = np.full((100, 100), 0.5)
    for count in (6, 9, 13):
        counts = np.zeros(background.shape)
        counts[50, 50] = count
        peak = oj.find_peaks(oj.analyze_map(counts, radius="0.5pix", background=background)).table[
            0
        ]
        exact = -np.expm1(counts.size * stats.poisson.logcdf(count - 1, 0.5))
        assert peak["p_value"] == pytest.approx(exact, rel=0.2, abs=0)
        assert peak["after_trials"] == pytest.approx(stats.norm.isf(exact), abs=0.1)
    # Far beyond the table of the tail.
    counts[50, 50] = 60
    peak = oj.find_peaks(oj.analyze_map(counts, radius=0.5, background=background)).table[0]
    exact = stats.norm.isf(counts.size * stats.poisson.sf(59, 0.5))
    assert peak["after_trials"] == pytest.approx(exact, abs=0.1)


@pytest.mark.parametrize("band_pixels", [100, 2**21])
def test_each_source_is_one_peak_at_its_place(monkeypatch, band_pixels):
    monkeypatch.setattr(view, "_BAND_PIXELS", band_pixels)
    background = np.full((120, 60), 10.0)
    counts = background.copy()
    sources = {(20, 47): 10**7, (40, 48): 500, (49, 48): 300, (10, 100): 30}
    for (x, y), signal in sources.items():
        counts[y, x] += signal
    peaks = oj.find_peaks(oj.analyze_map(counts, radius=3, background=background), top=4)
    assert list(peaks.table.iterrows("x_pixel", "y_pixel")) == list(sources)
    assert peaks.significant == 3
    assert 10**4 < peaks.table["after_trials"][0] < peaks.table["li_ma"][0]
    assert peaks.table["after_trials"][3] == 0


def test_mean_and_width_leave_out_the_sources():
    rng = np.random.default_rng(0)
    y, x = np.indices((300, 300))
    counts = rng.poisson(20 + 500 * np.exp(-((x - 90) ** 2 + (y - 200) ** 2) / 50))
    result = oj.analyze_map(counts, radius=2, background=np.full(x.shape, 20.0))
    peaks = oj.find_peaks(result, trials=1e6)
    assert result.li_ma.std() > 3
    assert (peaks.mean, peaks.width) == pytest.approx((0, 1), abs=0.05)
    assert peaks.threshold == pytest.approx(stats.norm.ppf(0.95**1e-6), abs=0.006)
