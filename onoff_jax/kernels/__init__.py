"""The mathematics, as pure JAX functions that work under `jit` and `vmap`.

They need `jax_enable_x64`, and give NaN for a row outside the domain.
"""

from onoff_jax.kernels.api import (
    Summary,
    bayes_z,
    li_ma,
    log_bayes_factor,
    posterior_cdf,
    posterior_logpdf,
    posterior_quantile,
    posterior_summary,
)
from onoff_jax.kernels.classical_api import profile_likelihood, rolke_interval, z_bi

__all__ = [
    "Summary",
    "bayes_z",
    "li_ma",
    "log_bayes_factor",
    "posterior_cdf",
    "posterior_logpdf",
    "posterior_quantile",
    "posterior_summary",
    "profile_likelihood",
    "rolke_interval",
    "z_bi",
]
