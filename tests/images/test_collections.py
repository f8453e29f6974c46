import os

import pytest

from svm2k.images import image_files
from svm2k.images._collections import class_folders, folder_contents, match_class


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_images_count_and_litter_does_not(tmp_path):
    images = [
        "B.JPG",
        "a.jpeg",
        "c.png",
        "d.TIF",
        "e.tiff",
        "f.webp",
        "g.jfif",
        "h.JPE",
        "i.pnm",
        "j.pbm",
        "train/g.jpg",
    ]
    litter = ["Thumbs.db", ".DS_Store", "._B.JPG", "__MACOSX/B.JPG", "README", "README.txt"]
    touch(tmp_path, *images, *litter, "ImageData.mat", "tmp", ".ipynb_checkpoints/c.png")
    assert image_files(tmp_path) == [tmp_path / name for name in images]


def test_pictures_in_an_unread_format_are_not_dropped_in_silence(tmp_path):
    touch(tmp_path, "a.jpg", "b.HEIC")
    with pytest.warns(UserWarning, match=r"1 picture.*b\.HEIC"):
        assert image_files(tmp_path) == [tmp_path / "a.jpg"]


def test_links_are_followed_but_not_in_a_circle(tmp_path):
    touch(tmp_path, "cats/a.jpg", "elsewhere/b.jpg")
    try:
        (tmp_path / "cats/more").symlink_to(tmp_path / "elsewhere")
        (tmp_path / "cats/again").symlink_to(tmp_path / "cats")
    except OSError:
        pytest.skip("this user may not make links")
    assert [path.name for path in image_files(tmp_path / "cats")] == ["a.jpg", "b.jpg"]


def test_only_folders_of_images_are_classes(tmp_path):
    touch(tmp_path, "cats/a.jpg", "007/a.png", "notes/a.txt", "__MACOSX/cats/a.jpg", "a.jpg")
    touch(tmp_path, "phone/a.HEIC", "phone/b.heic", "phone/c.mov")
    (tmp_path / "empty").mkdir()
    with pytest.warns(UserWarning, match="is not a class") as caught:
        assert list(class_folders(tmp_path)) == ["007", "cats"]
    assert [str(warning.message).removeprefix(f"{tmp_path}: ") for warning in caught] == [
        "the folder 'empty' is not a class: it has 0 images",
        "the folder 'notes' is not a class: it has 0 images; passed over 1 .txt",
        "the folder 'phone' is not a class: it has 0 images; passed over 2 .heic, 1 .mov",
    ]


def test_a_refusal_names_the_folder_that_did_not_count(tmp_path):
    touch(tmp_path, "cats/a.jpg", "phone/a.heic")
    with pytest.raises(ValueError, match=r"only 'cats'\s+the folder 'phone' .* 1 \.heic"):
        class_folders(tmp_path)


def test_what_is_passed_over_is_counted_by_suffix(tmp_path):
    touch(tmp_path, "a.jpg", "a.xml", "more/b.XML", "LICENSE", ".DS_Store", "Thumbs.db")
    contents = folder_contents(tmp_path)
    assert contents.images == [tmp_path / "a.jpg"]
    assert str(contents) == "1 image; passed over 2 .xml, 1 with no suffix"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_no_image_but_a_broken_link_is_a_missing_one(tmp_path):
    os.mkfifo(tmp_path / "a.jpg")
    (tmp_path / "b.jpg").symlink_to(tmp_path / "gone.jpg")
    contents = folder_contents(tmp_path)
    assert (contents.images, contents.others) == ([tmp_path / "b.jpg"], [tmp_path / "a.jpg"])


def test_a_folder_without_two_classes_is_refused(tmp_path):
    touch(tmp_path, "cats/a.jpg")
    with pytest.raises(ValueError, match="found only 'cats'"):
        class_folders(tmp_path)
    with pytest.raises(ValueError, match="found none"):
        class_folders(tmp_path / "cats")
    with pytest.raises(ValueError, match="is not a folder"):
        class_folders(tmp_path / "dogs")


@pytest.mark.parametrize(
    ("wanted", "names", "found"),
    [
        ("FACES", ["Faces", "Faces_easy"], "Faces"),
        ("airplanes", ["airplanes_side", "faces"], "airplanes_side"),
        ("airplanes", ["airplanes_side", "airplanes"], "airplanes"),
        ("background", ["BACKGROUND_Google", "watch"], "BACKGROUND_Google"),
        ("CAF\u00c9", ["cafe\u0301", "cafe"], "cafe\u0301"),  # as macOS stores an accent
        ("STRASSE", ["Straße", "Weg"], "Straße"),
        ("7", ["007", "7"], "7"),
    ],
)
def test_matching(wanted, names, found):
    assert match_class(wanted, names) == found


def test_unknown_and_ambiguous_names():
    with pytest.raises(ValueError, match="unknown class 'cow'; the valid ones are 'cat', 'Dog'"):
        match_class("cow", ["Dog", "cat"])
    with pytest.raises(ValueError, match="could mean 'Cat' or 'cat'"):
        match_class("cat", ["Cat", "cat"])
