"""DICOM's other ways to say what a pixel means, and series that are saved untidily."""

import shutil

import numpy as np
import pytest
from conftest import refused, run
from dicom_files import VOLUME, assert_is_the_volume, item, write_series

STORED = (VOLUME + 100).astype("u2")


def modality_lut(image):
    lut = item()
    lut.add_new("LUTDescriptor", "US", [400, 10, 16])
    lut.add_new("LUTData", "OW", (np.arange(400, dtype="u2") * 3).tobytes())
    image.ModalityLUTSequence = [lut]


def real_world(image):
    mapping = item(RealWorldValueSlope=0.5, RealWorldValueIntercept=-100.0)
    image.RealWorldValueMappingSequence = [mapping]


def floats(image):
    image.FloatPixelData = (image.pixel_array / 4).astype("f4").tobytes()
    image.BitsAllocated = 32
    del image.PixelData, image.BitsStored, image.HighBit, image.PixelRepresentation


def inverted(image):
    image.PhotometricInterpretation = "MONOCHROME1"


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (modality_lut, np.clip(STORED.astype(int) - 10, 0, 399) * 3),
        (real_world, STORED * 0.5 - 100),
        (floats, STORED / 4),
        (inverted, 4095 - STORED),
    ],
)
def test_values_are_those_that_are_meant(tmp_path, change, expected):
    def prepare(image, index):
        image.set_pixel_data(STORED[index], "MONOCHROME2", 12)
        change(image)

    write_series(tmp_path / "in", change=prepare)
    assert_is_the_volume(tmp_path / "in", tmp_path, expected)


def test_a_copied_file_is_one_slice(tmp_path):
    shutil.copy(write_series(tmp_path / "in")[2], tmp_path / "in/copy")
    assert_is_the_volume(tmp_path / "in", tmp_path)


def test_a_series_for_each_slice_is_stacked_with_a_warning(tmp_path):
    write_series(
        tmp_path / "in", change=lambda image, i: image.update({"SeriesInstanceUID": f"1.{i}"})
    )
    assert_is_the_volume(tmp_path / "in", tmp_path)
    assert "warning" in run("voxtrain", "inspect", tmp_path / "in", with_errors=True)


def test_a_decimal_comma_is_a_point(tmp_path):
    for file in write_series(tmp_path / "in"):
        file.write_bytes(file.read_bytes().replace(b"\\0.5", b"\\0,5"))
    assert_is_the_volume(tmp_path / "in", tmp_path)


@pytest.mark.parametrize("length", [140, 400, -20])
def test_an_end_slice_that_is_cut_short_is_named(tmp_path, length):
    last = write_series(tmp_path / "in")[-1]
    last.write_bytes(last.read_bytes()[:length])
    assert last.name in refused("voxtrain", "inspect", tmp_path / "in")
