import pytest

from vamana_core.errors import InputError
from vamana_workflow.destinations import staged


def write(folder, *names, text="ours", source="a fit"):
    with staged(folder, source) as staging:
        for name in names:
            (staging / name).write_text(text)


def listing(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*")}


def test_earlier_files_of_the_same_kind_are_replaced_and_no_others(tmp_path):
    (tmp_path / "mine.csv").write_text("mine")
    write(tmp_path, "a.csv", "stale.csv", "numbers.tex")
    write(tmp_path, "a.csv", text="new")
    assert listing(tmp_path) == {"mine.csv": "mine", "a.csv": "new", "numbers.tex": "ours"}


def test_a_users_file_is_never_replaced(tmp_path):
    (tmp_path / "events.csv").write_text("mine")
    with pytest.raises(InputError, match=r"events\.csv would replace"):
        write(tmp_path, "a.csv", "events.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["events.csv"]
    assert listing(tmp_path) == {"events.csv": "mine"}


def test_an_edited_file_is_the_users(tmp_path):
    write(tmp_path, "a.csv", "b.csv")
    (tmp_path / "b.csv").write_text("edited")
    with pytest.raises(InputError, match=r"b\.csv would replace"):
        write(tmp_path, "b.csv")
    write(tmp_path, "a.csv", text="new", source="another fit")
    assert listing(tmp_path) == {"a.csv": "new", "b.csv": "edited"}


def test_nothing_of_another_fit_is_left(tmp_path):
    write(tmp_path, "a.csv", "numbers.tex")
    write(tmp_path, "a.csv", text="new", source="another fit")
    assert listing(tmp_path) == {"a.csv": "new"}


def test_a_failure_leaves_the_earlier_files(tmp_path):
    write(tmp_path, "a.csv")
    with pytest.raises(KeyboardInterrupt), staged(tmp_path, "a fit") as staging:
        (staging / "a.csv").write_text("half")
        raise KeyboardInterrupt
    assert listing(tmp_path) == {"a.csv": "ours"}


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot be written"):
        write(tmp_path / "file", "a.csv")
