"""Output validation and the model lock."""

from contextlib import ExitStack
from pathlib import Path

import pytest

import yeanay
from helpers.speech import make_short_pcm
from yeanay.base.file_lock import lock_model_file


def test_a_file_redirected_to_standard_input_is_not_overwritten(cli, tmp_path):
    (path := tmp_path / "in.txt").write_bytes(contents := make_short_pcm().tobytes())
    command = "listen", "-", "--rate", 16000, "--force", "-o"
    with path.open("rb") as stdin:
        process = cli(*command, path, stdin=stdin, check=False)
        assert process.returncode == 1
        assert "in.txt is one of the inputs" in process.stderr
        cli(*command, tmp_path / "out.txt", stdin=stdin)
    assert path.read_bytes() == contents
    assert len((tmp_path / "out.txt").read_text().splitlines()) == 3


def test_a_lock_acquired_while_another_is_being_released_is_exclusive(tmp_path, monkeypatch):
    pytest.importorskip("fcntl")  # Windows cannot unlink a locked file
    model, unlink = tmp_path / "model.yeanay", Path.unlink
    with ExitStack() as second_holder:

        def unlink_and_acquire(path, **options):
            monkeypatch.undo()
            unlink(path, **options)
            second_holder.enter_context(lock_model_file(model))

        with lock_model_file(model):
            monkeypatch.setattr(Path, "unlink", unlink_and_acquire)
        with pytest.raises(yeanay.Error, match="is in use"), lock_model_file(model):
            pass
    assert not list(tmp_path.iterdir())
