"""Windows' refusal to replace a file that is being read, imitated."""

from pathlib import Path

import pytest

from erlens.models.storage import write_atomically


@pytest.fixture
def refuse(monkeypatch):
    def set_up(times, code):
        replace, left = Path.replace, list(range(times))

        def refusing(source, target):
            if left:
                left.pop()
                error = PermissionError(13, "Access is denied")
                error.winerror = code
                raise error
            return replace(source, target)

        monkeypatch.setattr(Path, "replace", refusing)

    return set_up


@pytest.mark.parametrize("code", [5, 32])
def test_a_write_waits_for_a_reader(tmp_path, refuse, code):
    refuse(3, code)
    write_atomically(tmp_path / "file", "new")
    assert (tmp_path / "file").read_text() == "new"


def test_another_refusal_is_not_waited_out(tmp_path, refuse):
    refuse(1, None)
    with pytest.raises(PermissionError):
        write_atomically(tmp_path / "file", "new")
