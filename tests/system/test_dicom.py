"""DICOM: real series where they are at hand, and made-up ones for the rest."""

import json
import random
import shutil

import nibabel
import numpy as np
import pydicom
import pydicom.fileset
import pytest
from conftest import TINY, legible, refused, run
from dicom_files import VOLUME, assert_is_the_volume, converted, write_series

GOOD = [
    "hitachi",
    "implicit-vr",
    "jpeg-lossless",
    "jpeg2000",
    "non-isotropic",
    "rle",
    "sarcoma-ct",
    "sarcoma-pet",
    "siemens-multiframe",
]


@pytest.mark.parametrize("name", GOOD)
def test_a_real_series_equals_its_twin_under_any_file_names(real_scans, tmp_path, name):
    twin = nibabel.as_closest_canonical(nibabel.load(real_scans / f"dicom/good/{name}.nii.gz"))
    (tmp_path / "renamed").mkdir()
    for file in (real_scans / "dicom/good" / name).iterdir():
        shutil.copy(file, tmp_path / "renamed" / str(random.Random(file.name).random()))
    for source in (real_scans / "dicom/good" / name, tmp_path / "renamed"):
        values, affine = converted(source, tmp_path)
        np.testing.assert_allclose(values, twin.get_fdata(), rtol=1e-5, atol=1e-6)
        np.testing.assert_allclose(affine, twin.affine, atol=0.01)


@pytest.mark.parametrize(
    ("name", "cause", "is_read"),
    [
        ("gantry-tilt", "gantry tilt of 14.0 degrees", True),
        ("localizer", "2 series or orientations", False),
        ("missing-slice", "lacks slices: 1 between", True),
        ("repeated-position", "4 slices lie at 1 position", False),
        ("two-time-points", "has 2 slices at each position", True),
    ],
)
def test_a_real_irregular_series_has_its_cause_named(real_scans, tmp_path, name, cause, is_read):
    command = ["voxtrain", "convert", real_scans / "dicom/irregular" / name, tmp_path / "a.nii"]
    is_sound = name == "gantry-tilt"  # resampling puts a tilt right
    assert cause in run(*command, "--strict", status=0 if is_sound else 1, with_errors=True)
    assert cause in run(*command, "--overwrite", status=0 if is_read else 1, with_errors=True)


def test_stray_files_and_a_localizer_are_passed_over(tmp_path):
    def scout(image, _):
        image.ImageType = ["ORIGINAL", "PRIMARY", "LOCALIZER"]
        image.ImageOrientationPatient = [0, 1, 0, 0, 0, -1]

    write_series(tmp_path / "in/a/b")
    write_series(tmp_path / "in", [0, 1], scout, "1.2.4")
    pydicom.fileset.FileSet().write(tmp_path / "in")
    for stray in ("notes.txt", "._x", "Thumbs.db"):
        (tmp_path / "in" / stray).write_text("not an image")
    assert_is_the_volume(tmp_path / "in", tmp_path)


def test_each_slice_has_its_own_slope(tmp_path):
    write_series(
        tmp_path / "in",
        change=lambda image, i: image.update(
            {"RescaleSlope": 0.25 * (i + 1), "RescaleIntercept": -i}
        ),
    )
    index = np.arange(6).reshape(6, 1, 1)
    assert_is_the_volume(tmp_path / "in", tmp_path, VOLUME * 0.25 * (index + 1) - index)


@pytest.mark.parametrize(
    "syntax", ["RLELossless", "ImplicitVRLittleEndian", "DeflatedExplicitVRLittleEndian"]
)
def test_any_transfer_syntax_gives_the_same_values_unless_it_is_cut_short(tmp_path, syntax):
    def encode(image, _):
        if syntax == "RLELossless":
            image.compress(pydicom.uid.RLELossless)
        image.file_meta.TransferSyntaxUID = getattr(pydicom.uid, syntax)

    files = write_series(tmp_path / "in", change=encode)
    assert_is_the_volume(tmp_path / "in", tmp_path)
    whole = files[-1].read_bytes()
    for length in (len(whole) - 20, len(whole) // 2, 140):
        files[-1].write_bytes(whole[:length])
        assert f"{files[-1].name}: is a DICOM file that is truncated" in refused(
            "voxtrain", "inspect", tmp_path / "in"
        )


def test_a_slice_lost_from_the_end_is_noticed(tmp_path):
    def unplace(image, index):
        image.ImageType = ["ORIGINAL", "PRIMARY"]
        if index == 5:
            del image.ImagePositionPatient

    last = write_series(tmp_path, change=unplace)[-1]
    assert f"{last.name}: is a slice without a position" in refused("voxtrain", "inspect", tmp_path)
    last.write_bytes(b"")
    assert f"{last.name}: is empty" in refused("voxtrain", "inspect", tmp_path)


def test_of_several_series_a_file_chooses_its_own(tmp_path):
    files = write_series(tmp_path / "in")
    write_series(tmp_path / "in", [1, 2, 3], series="1.2.4")
    message = refused("voxtrain", "convert", tmp_path / "in", tmp_path / "a.nii")
    assert "6 axial slices of 9x8" in message
    assert "3 axial slices" in message
    assert "ecret" not in message
    assert_is_the_volume(files[2], tmp_path)


def test_series_train_and_no_tag_is_copied(tmp_path):
    rows = ["image,mask"]
    for case in range(5):
        write_series(tmp_path / f"scans/{case}")
        values, affine = converted(tmp_path / f"scans/{case}", tmp_path)
        nibabel.save(
            nibabel.Nifti1Image((values > 99).astype("u1") * 4, affine), tmp_path / f"{case}.nii"
        )
        rows.append(f"scans/{case},{case}.nii")
    (tmp_path / "list.csv").write_text("\n".join(rows))
    out = tmp_path / "out"
    log = run("voxtrain", "pack", tmp_path / "list.csv", out / "store", with_errors=True)
    log += run(
        "voxtrain", "train", out / "store", out / "run", *TINY, "--steps", 2, with_errors=True
    )
    log += run(
        "voxtrain", "predict", out / "run", tmp_path / "scans", out / "masks", with_errors=True
    )
    assert nibabel.load(out / "masks/3.nii.gz").shape == (8, 9, 6)
    assert (
        len(
            json.loads(run("voxtrain", "evaluate", out / "masks", tmp_path / "list.csv", "--json"))[
                "cases"
            ]
        )
        == 5
    )
    assert b"voxtrain" in legible(out / "masks/3.nii.gz")  # so a header's text would be found
    for content in [log.encode(), *map(legible, out.rglob("*.*"))]:
        assert b"ecret" not in content
        assert b"19990817" not in content
