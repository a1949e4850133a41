"""Process-wide settings, for the command and cluster workers only. The user's own win."""

import logging
import os
import sys


def configure(*, stages: bool = True) -> None:
    """Keep compiled code between runs, and leave a GPU's memory to be shared.

    A command whose programs are not the engine's `stages` gets JAX's own cache.
    """
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    from onoff_jax.engine.executables import keep_compiled, private_folder

    log = logging.getLogger("onoff_jax")
    if sys.stderr.isatty() and not log.handlers:
        log.addHandler(logging.StreamHandler())
        log.setLevel(logging.INFO)
    if stages:
        keep_compiled()
    elif jax.config.values["jax_compilation_cache_dir"] is None and (folder := private_folder()):
        jax.config.update("jax_compilation_cache_dir", str(folder))
