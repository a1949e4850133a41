import errno
import os

import pytest

from onoff_jax.errors import InputError
from onoff_jax.io.atomic import atomic_write, check_output


@pytest.fixture
def path(tmp_path):
    return tmp_path / "out[1].txt"


@pytest.mark.parametrize("links", [True, False])
def test_the_first_of_two_writers_keeps_the_name(path, monkeypatch, links):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    if not links:
        monkeypatch.setattr(os, "link", refuse)
    with pytest.raises(InputError, match="exists"), atomic_write(path) as slow:
        slow.write(b"slow")
        assert not path.exists()
        with atomic_write(path) as quick:
            quick.write(b"quick")
    assert [entry.read_bytes() for entry in path.parent.iterdir()] == [b"quick"]


def test_what_a_killed_writer_left_is_removed(path):
    path.with_name(f".{path.name}.0123456789abcdef.onoff-tmp").touch()
    with atomic_write(path):
        pass
    assert list(path.parent.iterdir()) == [path]


def test_replacing_keeps_a_link_and_a_private_file_private(path):
    path.touch(0o600)
    (link := path.with_name("link")).symlink_to(path)
    with atomic_write(link, overwrite=True) as stream:
        stream.write(b"new")
    assert link.is_symlink()
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)


@pytest.mark.parametrize(("name", "message"), [("absent/out", "does not exist"), (".", "folder")])
def test_an_impossible_output_is_refused(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        check_output(tmp_path / name, overwrite=True)
