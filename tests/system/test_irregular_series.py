"""Series that are tilted, uneven, several in a folder, repeated, or laid out as mosaics."""

import json

import nibabel
import numpy as np
import pydicom
import pytest
from conftest import TINY, refused, run
from dicom_files import VOLUME, assert_is_the_volume, converted, siemens_header, write_series
from scipy.ndimage import map_coordinates

FROM_LPS = np.array([[-1], [-1], [1]])


def pixel_places(image):
    """Each pixel's centre, as 3 x pixels, towards right, anterior and superior."""
    along, down = np.reshape(image.ImageOrientationPatient, (2, 3, 1))
    rows, columns = np.indices((image.Rows, image.Columns)).reshape(2, -1)
    steps = rows * image.PixelSpacing[0] * down + columns * image.PixelSpacing[1] * along
    return FROM_LPS * (np.reshape(image.ImagePositionPatient, (3, 1)) + steps)


def values_at(places, values, affine):
    indices = nibabel.affines.apply_affine(np.linalg.inv(affine), places.T).T
    return map_coordinates(values, indices, order=1, mode="nearest")


def test_a_real_tilted_head_agrees_with_its_own_slices(real_scans, tmp_path):
    values, affine = converted(real_scans / "dicom/tilted-ge", tmp_path)
    products = affine[:3, :3].T @ affine[:3, :3]
    np.testing.assert_allclose(products, np.diag(np.diag(products)), atol=1e-4)
    for file in (real_scans / "dicom/tilted-ge").glob("*.dcm"):
        image = pydicom.dcmread(file)
        own = (image.pixel_array * image.RescaleSlope + image.RescaleIntercept).ravel()
        places = pixel_places(image)
        # A slice lies between two of the grid's, which blurs it; but it fits best just there.
        head = own > -500
        error, *shifted = (
            np.abs(values_at(places[:, head] + shift[:, None], values, affine) - own[head]).mean()
            for shift in [np.zeros(3), *np.eye(3) / 2, *np.eye(3) / -2]
        )
        assert error <= min(shifted) + 1e-6, file.name
        assert np.corrcoef(values_at(places, values, affine), own)[0, 1] > 0.995, file.name


@pytest.mark.parametrize(
    ("depths", "shear"), [(range(0, 18, 3), 0.4), ([0, 1, 2, 6, 10, 17], 0), ([0, 2, 4, 8], -0.3)]
)
def test_a_ramp_in_the_patient_stays_that_ramp(tmp_path, depths, shear):
    ramp = np.array([[40, 20, 100]])

    def change(image, index):
        image.ImagePositionPatient = [10, round(20 + shear * depths[index], 3), depths[index]]
        pixels = (ramp @ pixel_places(image)).reshape(9, 8).round().astype("i2")
        image.set_pixel_data(pixels, "MONOCHROME2", 16)

    write_series(tmp_path / "in", depths, change)
    values, affine = converted(tmp_path / "in", tmp_path)
    for file in (tmp_path / "in").iterdir():
        places = pixel_places(pydicom.dcmread(file)).reshape(3, 9, 8)[:, 2:-2].reshape(3, -1)
        np.testing.assert_allclose(values_at(places, values, affine), (ramp @ places)[0], atol=0.6)


@pytest.mark.parametrize("choice", ["4", "1.2.3", "t2 AX"])
def test_one_of_several_series_is_chosen(tmp_path, choice):
    def named(number, text):
        return lambda image, _: image.update({"SeriesNumber": number, "SeriesDescription": text})

    write_series(tmp_path / "in", change=named(4, "T2 axial"))
    write_series(tmp_path / "in", [1, 2, 3], named(14, "T1 4 mm"), "1.2.34")
    assert_is_the_volume(tmp_path / "in", tmp_path, options=["--series", choice])
    listed = json.loads(run("voxtrain", "inspect", tmp_path / "in", "--json"))["series"]
    assert sorted((each["number"], each["slices"]) for each in listed) == [("14", 3), ("4", 6)]
    message = refused("voxtrain", "convert", tmp_path / "in", tmp_path / "a.nii", "--series", "no")
    assert "series 14 with 3 axial slices" in message


def write_repeats(folder, tag):
    """Three volumes, of which that with the least `tag` is the last to be numbered."""

    def change(image, index):
        image.update({tag: 30 - 10 * (index // 6), "InstanceNumber": index})
        image.set_pixel_data(VOLUME[index % 6] * (3 - index // 6), "MONOCHROME2", 16)

    write_series(folder, [*range(0, 18, 3)] * 3, change)


@pytest.mark.parametrize("tag", ["EchoTime", "TriggerTime", "DiffusionBValue"])
def test_repeated_positions_become_channels_in_rising_order(tmp_path, tag):
    write_repeats(tmp_path / "in", tag)
    expected = VOLUME.T[::-1, ::-1, :, None] * [1, 2, 3]
    np.testing.assert_array_equal(converted(tmp_path / "in", tmp_path)[0], expected)


@pytest.mark.parametrize("ranks", [1, 2])
def test_each_frame_is_predicted_as_if_it_were_alone(tmp_path, store, ranks):
    write_repeats(tmp_path / "beat", "TriggerTime")
    write_series(tmp_path / "first")
    run("voxtrain", "train", store, tmp_path / "run", *TINY, "--steps", 2)
    predict = ["voxtrain", "predict", tmp_path / "run", "--probabilities"]
    assert "--each-frame" in refused(*predict, tmp_path / "beat", tmp_path / "out")
    run("mpirun", "-n", ranks, *predict, tmp_path / "beat", tmp_path / "out", "--each-frame")
    run(*predict, tmp_path / "first", tmp_path / "out")
    maps = {file.name: nibabel.load(file) for file in (tmp_path / "out/probabilities").iterdir()}
    assert sorted(maps) == [*(f"beat_frame-00{i}.nii.gz" for i in range(3)), "first.nii.gz"]
    np.testing.assert_allclose(
        maps["beat_frame-000.nii.gz"].get_fdata(), maps["first.nii.gz"].get_fdata(), atol=1e-5
    )


@pytest.mark.parametrize(
    ("direction", "others"), [(1, []), (-1, []), (1, ["SIEMENS MEDCOM HEADER"])]
)
def test_a_mosaic_is_the_volume_of_its_tiles(tmp_path, direction, others):
    def change(image, _):
        tiles = np.concatenate([VOLUME[::direction], np.zeros((3, 9, 8), "i2")])
        mosaic = tiles.reshape(3, 3, 9, 8).swapaxes(1, 2).reshape(27, 24)
        image.set_pixel_data(mosaic, "MONOCHROME2", 16)
        image.ImageType = ["ORIGINAL", "PRIMARY", "M", "MOSAIC"]
        image.SpacingBetweenSlices = 3
        # Where a slice as large as the mosaic, with the first tile's centre, would start.
        image.ImagePositionPatient = [10 - 8 * 0.5, 20 - 9 * 2, 0 if direction > 0 else 15]
        header = siemens_header(NumberOfImagesInMosaic=[6], SliceNormalVector=[0, 0, direction])
        for creator in others:
            image.private_block(0x29, creator, create=True).add_new(0x10, "OB", b"else")
        image.private_block(0x29, "SIEMENS CSA HEADER", create=True).add_new(0x10, "OB", header)

    write_series(tmp_path / "in", [0], change)
    assert_is_the_volume(tmp_path / "in", tmp_path)
