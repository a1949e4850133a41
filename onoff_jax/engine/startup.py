"""Process-wide JAX settings, for the command and cluster workers only. The user's own win."""

import os
from pathlib import Path


def configure() -> None:
    """Keep compiled kernels between runs, and leave a GPU's memory to be shared."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    if jax.config.jax_compilation_cache_dir is None and (folder := _private_cache()):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)


def _private_cache() -> Path | None:
    """JAX runs what it finds in its cache, so nobody else may be able to write there."""
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "onoff_jax"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        facts = folder.stat()
    except (OSError, RuntimeError):
        return None
    shared = os.name == "posix" and (facts.st_uid != os.getuid() or facts.st_mode & 0o022)
    return None if shared else folder
