"""Compiled stages, kept on disk between runs.

JAX's own cache finds an entry by the traced program, and tracing takes far longer than a small run.
These are found by the stage's name and the package's source, and are written atomically.
"""

import hashlib
import logging
import os
import pickle
import platform
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile

import jax
import jaxlib.version
from jax.experimental.serialize_executable import deserialize_and_load, serialize
from jax.stages import Compiled

from onoff_jax.engine.devices import Device

_folder: Path | None = None


def keep_compiled() -> None:
    """Keep compiled kernels in the user's cache folder, so that later processes start quickly."""
    global _folder
    _folder = private_folder()


def private_folder() -> Path | None:
    """What is in the cache gets run, so nobody else may be able to write there."""
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "onoff_jax"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        facts = folder.stat()
    except (OSError, RuntimeError):
        return None
    shared = os.name == "posix" and (facts.st_uid != os.getuid() or facts.st_mode & 0o022)
    return None if shared else folder


def fetch(name: str, device: Device, build: Callable[[], Compiled]) -> Compiled:
    """The stored program of that name, or else a newly built one, which is stored."""
    # A program that came out of JAX's cache loses its machine code if it is stored again.
    config = jax.config.values
    jax_caches = config["jax_compilation_cache_dir"] is not None
    if _folder is None or jax_caches or not config["jax_enable_compilation_cache"]:
        return build()
    target = device.client.platform_version, device.device_kind, device.id
    key = hashlib.sha256(repr((name, target, _surroundings())).encode()).hexdigest()
    path = _folder / key
    # A missing, damaged or unwritable entry costs only time.
    with suppress(Exception):
        code, takes, gives = pickle.loads(path.read_bytes())
        loaded: Compiled = deserialize_and_load(code, takes, gives, device.client, [device])
        return loaded
    _mention_compiling()
    program = build()
    with suppress(Exception):
        entry = pickle.dumps(serialize(program))
        with NamedTemporaryFile(dir=_folder, delete=False) as file:
            file.write(entry)
        Path(file.name).replace(path)
    return program


@cache
def _mention_compiling() -> None:
    logging.getLogger(__name__).info("Compiling for this machine; later runs start sooner.")


@cache
def _surroundings() -> tuple[object, ...]:
    """All else that shapes a program. Nodes with different CPUs may share one cache."""
    source = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source.update(path.read_bytes())
    cpu = Path("/proc/cpuinfo")
    features = cpu.exists() and re.search(r"^(flags|Features).*", cpu.read_text(), re.MULTILINE)
    machine = features[0] if features else platform.node()
    versions = jax.__version__, jaxlib.version.__version__
    return source.digest(), versions, os.environ.get("XLA_FLAGS"), machine
