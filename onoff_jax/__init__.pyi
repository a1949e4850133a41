from . import kernels as kernels
from . import plots as plots
from .batch.catalogs import run_catalog as run_catalog
from .batch.shards import merge_shards as merge_shards
from .engine.bayes import analyze as analyze
from .engine.bayes import log_bayes_factor as log_bayes_factor
from .engine.bayes import posterior_cdf as posterior_cdf
from .engine.bayes import posterior_grid as posterior_grid
from .engine.bayes import posterior_logpdf as posterior_logpdf
from .engine.bayes import posterior_quantile as posterior_quantile
from .engine.bayes import posterior_samples as posterior_samples
from .engine.classical import li_ma as li_ma
from .engine.classical import profile_likelihood as profile_likelihood
from .engine.classical import rolke_interval as rolke_interval
from .engine.classical import z_bi as z_bi
from .engine.flat import flat_log_bayes_factor as flat_log_bayes_factor
from .engine.result import Result as Result
from .engine.sensitivity import sensitivity as sensitivity
from .errors import BadRowsWarning as BadRowsWarning
from .errors import InputError as InputError
from .io.catalog import read_catalog as read_catalog
from .io.results import read_results as read_results
from .status import Status as Status

__version__: str
