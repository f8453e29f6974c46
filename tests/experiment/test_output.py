import pytest

from svm2k.experiment import _output as output
from svm2k.experiment._output import OutputFolder


def write(path, name, content):
    folder = OutputFolder(path)
    with folder.claim([name]):
        folder.write(name, content)


def test_a_later_run_may_replace_what_an_earlier_one_wrote(tmp_path):
    write(tmp_path, "a/b.txt", "one")
    write(tmp_path, "a/b.txt", "two")
    assert (tmp_path / "a/b.txt").read_text() == "two"


def test_foreign_and_edited_files_are_all_named_and_kept(tmp_path):
    write(tmp_path, "edited.txt", "ours")
    names = ["edited.txt", "foreign.txt", "in the way"]
    for name in names:
        (tmp_path / name).write_text("mine")
    claim = OutputFolder(tmp_path).claim(["edited.txt", "foreign.txt", "in the way/c", "new.txt"])
    with pytest.raises(FileExistsError) as error, claim:
        pass
    assert str(error.value).split("\n  ")[1:] == [str(tmp_path / name) for name in names]
    assert [(tmp_path / name).read_text() for name in names] == ["mine"] * 3


def test_a_file_that_appears_during_the_run_is_kept(tmp_path):
    folder = OutputFolder(tmp_path)
    with folder.claim(["a.txt"]):
        (tmp_path / "a.txt").write_text("mine")
        folder.discard("a.txt")
        with pytest.raises(FileExistsError):
            folder.write("a.txt", "ours")
    assert (tmp_path / "a.txt").read_text() == "mine"


@pytest.mark.parametrize("writes_before_the_kill", [0, 1, 2])
def test_a_kill_at_any_step_lets_the_next_run_go_on(tmp_path, monkeypatch, writes_before_the_kill):
    write(tmp_path, "a.txt", "one")
    remaining, atomic_write = iter(range(writes_before_the_kill)), output.atomic_write

    def dying(path, content):
        if next(remaining, None) is None:
            (path.parent / ".0123.svm2k-part").write_text("tw")
            raise SystemExit
        atomic_write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(output, "atomic_write", dying)
        with pytest.raises(SystemExit):
            write(tmp_path, "a.txt", "two")
    write(tmp_path, "a.txt", "three")
    assert (tmp_path / "a.txt").read_text() == "three"
    assert list(tmp_path.rglob("*.svm2k-part")) == []


def test_two_runs_cannot_share_a_folder(tmp_path):
    with OutputFolder(tmp_path).claim([]), pytest.raises(OSError, match="another run"):
        write(tmp_path, "a.txt", "two")


@pytest.mark.parametrize(
    ("manifest", "fault"), [("{", "is damaged"), ('{"format_version": 2}', "format version 2")]
)
def test_an_unreadable_manifest_is_refused(tmp_path, manifest, fault):
    write(tmp_path, "a.txt", "one")
    (tmp_path / ".svm2k/manifest.json").write_text(manifest)
    with pytest.raises(ValueError, match=fault):
        write(tmp_path, "a.txt", "two")
