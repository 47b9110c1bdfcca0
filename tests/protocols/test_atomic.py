import pytest

from protocols.atomic import (
    LEDGER,
    REPORT_LEDGER,
    remove_leftovers,
    replace_unless_edited,
    scratch_beside,
)


@pytest.fixture
def write(tmp_path):
    def write(ledger=REPORT_LEDGER, **files):
        with scratch_beside(tmp_path / "drafts") as drafts:
            for name, text in files.items():
                (drafts / f"{name}.csv").write_text(text)
            return replace_unless_edited(drafts, tmp_path, ledger)

    return write


def texts(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.suffix == ".csv"}


def test_our_files_are_replaced_and_edits_are_kept_however_often(write, tmp_path):
    assert write(a="1\n", b="1\n") == []
    (tmp_path / "a.csv").write_text("mine\n")
    (message,) = write(a="2\n", b="2\n")
    assert "a.new.csv" in message
    write(a="3\n", b="2\n")
    assert texts(tmp_path) == {"a.csv": "mine\n", "a.new.csv": "3\n", "b.csv": "2\n"}
    (tmp_path / "a.new.csv").write_text("mine too\n")
    write(a="4\n")
    assert [texts(tmp_path)[f"a.{new}.csv"] for new in ("new", "new2")] == ["mine too\n", "4\n"]


def test_only_our_unchanged_files_are_removed_once_obsolete(write, tmp_path):
    write(a="1\n", b="1\n", c="1\n")
    (tmp_path / "b.csv").write_text("edited\n")
    (tmp_path / "own.csv").write_text("mine\n")
    write(LEDGER, export="1\n")
    write(c="2\n")
    assert (tmp_path / "export.csv").exists()
    (tmp_path / "export.csv").unlink()
    assert texts(tmp_path) == {"b.csv": "edited\n", "c.csv": "2\n", "own.csv": "mine\n"}


@pytest.mark.parametrize(("left", "kept"), [("", 0), ("\0\0", 0), ("1\n2", 0), ("1\n", 1)])
def test_a_cut_off_file_is_rebuilt_but_deleted_rows_are_an_edit(write, tmp_path, left, kept):
    write(a="1\n22\n")
    (tmp_path / "a.csv").write_text(left)
    assert len(write(a="1\n22\n")) == kept
    assert texts(tmp_path)["a.csv"] == (left if kept else "1\n22\n")


def test_only_our_drafts_count_as_leftovers(tmp_path):
    (tmp_path / ".partial-notes-mine").mkdir()
    (tmp_path / f".partial-a[1].csv-{'0' * 32}").mkdir()
    remove_leftovers(tmp_path / "a[1].csv")
    remove_leftovers(tmp_path / "*")
    assert [path.name for path in tmp_path.iterdir()] == [".partial-notes-mine"]
