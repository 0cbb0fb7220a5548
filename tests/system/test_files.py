import pytest

from dvcapp.core.errors import UserError
from dvcapp.system.files import atomic_write, atomic_write_folder, safe_file_name


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")
    with pytest.raises(UserError, match="No space left"), atomic_write(path) as temporary:
        temporary.write_text("half of the n")
        raise OSError(28, "No space left on device")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_folder_is_replaced_completely_or_not_at_all(tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()
    (folder / "old.txt").touch()
    with pytest.raises(UserError, match="No space left"), atomic_write_folder(folder) as temporary:
        (temporary / "new.txt").touch()
        raise OSError(28, "No space left on device")
    assert sorted(tmp_path.rglob("*")) == [folder, folder / "old.txt"]

    with atomic_write_folder(folder) as temporary:
        (temporary / "new.txt").touch()
    assert sorted(tmp_path.rglob("*")) == [folder, folder / "new.txt"]


@pytest.mark.parametrize(
    ("text", "name"),
    [("a man", "a man"), ("../50%", "%2E.%2F50%25"), ("CON.txt", "%43ON.txt"), ("cone", "cone")],
)
def test_unsafe_characters_in_a_name_are_encoded(text, name):
    assert safe_file_name(text) == name


def test_long_names_are_truncated_and_stay_distinct():
    first = safe_file_name("é" * 300 + "1")
    second = safe_file_name("é" * 300 + "2")
    assert first != second
    assert len(first.encode()) <= 200
