"""Series of several volumes, whose instance numbers and frames are in no order."""

import numpy as np
import pydicom
import pytest
from conftest import TINY, refused, run
from dicom_files import VOLUME, converted, item, siemens_header, write_enhanced, write_series

DEPTHS = [*range(0, 18, 3)] * 3
SHUFFLED = np.random.default_rng(0).permutation(18).tolist()
# In rising order of their first, second and third parts.
DIRECTIONS = np.eye(3)[::-1].tolist()
EXPECTED = VOLUME.T[::-1, ::-1, :, None] * [1, 2, 3]


def pixels(index):
    return VOLUME[index % 6] * (1 + index // 6)


def write_volumes(folder, mark, numbers=SHUFFLED, depths=DEPTHS):
    """`mark(image, volume)` says which volume a slice is of."""

    def change(image, index):
        image.update({"Modality": "MR", "InstanceNumber": numbers[index]})
        image.set_pixel_data(pixels(index), "MONOCHROME2", 16)
        mark(image, index // 6)

    write_series(folder, depths, change)
    return folder


def public(name, values):
    return lambda image, volume: image.update({name: values[volume]})


def private(group, creator, element, kind, values):
    def mark(image, volume):
        image.private_block(group, "OTHER", create=True)
        image.private_block(group, creator, create=True).add_new(element, kind, values[volume])

    return mark


def typed(*words):
    return public("ImageType", [["DERIVED", "PRIMARY", word] for word in words])


def gated_diffusion(image, volume):
    """Its trigger times and the last digits of its directions differ at random."""
    noise = np.random.default_rng(image.InstanceNumber)
    image.TriggerTime = int(noise.integers(900))
    image.DiffusionGradientOrientation = (DIRECTIONS[volume] + noise.normal(0, 1e-4, 3)).tolist()


CLASSIC = {
    "gradient": public("DiffusionGradientOrientation", DIRECTIONS),
    "gated gradient": gated_diffusion,
    "dixon": typed("W", "F", "IP"),
    "complex": typed("M", "R", "I"),
    "flip angle": public("FlipAngle", [2, 10, 20]),
    "energy": public("KVP", [80, 100, 140]),
    "echo number": public("EchoNumbers", [1, 2, 3]),
    "siemens gradient": private(0x19, "SIEMENS MR HEADER", 0x0E, "FD", DIRECTIONS),
    "siemens header": private(
        0x29,
        "SIEMENS CSA HEADER",
        0x10,
        "OB",
        [siemens_header(DiffusionGradientDirection=each) for each in DIRECTIONS],
    ),
    "philips b-value": private(0x2001, "Philips Imaging DD 001", 0x03, "FL", [0, 500, 1000]),
    "philips gradient": private(0x2005, "Philips MR Imaging DD 005", 0x13, "IS", [1, 2, 3]),
    "ge b-value": private(0x43, "GEMS_PARM_01", 0x39, "IS", [[10**9, 8], [50, 8], [800, 8]]),
    "ge type": private(0x43, "GEMS_PARM_01", 0x2F, "SS", [0, 2, 3]),
}


@pytest.mark.parametrize("name", CLASSIC)
def test_each_channel_is_one_volume(tmp_path, name):
    series = write_volumes(tmp_path / "in", CLASSIC[name])
    np.testing.assert_array_equal(converted(series, tmp_path)[0], EXPECTED)


@pytest.mark.parametrize(
    ("group", "name", "values"),
    [
        (
            "MRDiffusionSequence",
            "DiffusionGradientDirectionSequence",
            [[item(DiffusionGradientOrientation=each)] for each in DIRECTIONS],
        ),
        ("MRImageFrameTypeSequence", "FrameType", [["DERIVED", x] for x in ("WATER", "FAT", "IP")]),
        ("MRImageFrameTypeSequence", "ComplexImageComponent", ["MAGNITUDE", "PHASE", "REAL"]),
        ("MRModifierSequence", "InversionTimes", [100.0, 200.0, 900.0]),
        ("MRArterialSpinLabelingSequence", "ASLContext", ["CONTROL", "LABEL", "M_ZERO_SCAN"]),
        ("CardiacSynchronizationSequence", "NominalCardiacTriggerDelayTime", [0.0, 40.0, 80.0]),
        ("FrameContentSequence", "DimensionIndexValues", [[1, 1], [1, 2], [1, 3]]),
        ("UnassignedPerFrameConvertedAttributesSequence", "EchoTime", [2, 4, 6]),
    ],
)
def test_each_channel_of_an_enhanced_file_is_one_volume(tmp_path, group, name, values):
    file = write_enhanced(
        tmp_path / "a.dcm",
        [pixels(index) for index in SHUFFLED],
        [DEPTHS[index] for index in SHUFFLED],
        lambda frame: {group: [item(**{name: values[SHUFFLED[frame] // 6]})]},
    )
    np.testing.assert_array_equal(converted(file, tmp_path)[0], EXPECTED)


def test_images_of_unknown_types_stay_apart(tmp_path):
    values = converted(write_volumes(tmp_path / "in", typed("ADC", "FA", "EADC")), tmp_path)[0]
    np.testing.assert_array_equal(values[..., np.argsort(values.max((0, 1, 2)))], EXPECTED)


@pytest.mark.parametrize("numbers", [range(18), np.arange(18).reshape(6, 3).T.ravel().tolist()])
def test_directions_keep_the_order_in_which_they_were_acquired(tmp_path, numbers):
    mark = public("DiffusionGradientOrientation", DIRECTIONS[::-1])
    series = write_volumes(tmp_path / "in", mark, numbers)
    np.testing.assert_array_equal(converted(series, tmp_path)[0], EXPECTED)


def test_volumes_that_could_only_be_guessed_are_refused(tmp_path):
    series = write_volumes(tmp_path / "a", lambda _image, _volume: None)
    assert "instance numbers tell apart" in refused("voxtrain", "inspect", series)
    # The ends have two slices each, but not of the same two volumes.
    series = write_volumes(tmp_path / "b", typed("W", "F", "IP"), depths=[*DEPTHS[:11], 18, 15, 18])
    assert "differ in their image type" in refused("voxtrain", "inspect", series)


def test_spect_has_a_channel_for_each_gate(tmp_path):
    image = item(SOPClassUID=pydicom.uid.NuclearMedicineImageStorage, Modality="NM")
    image.set_pixel_data(np.array([pixels(index) for index in range(18)]), "MONOCHROME2", 16)
    place = item(ImagePositionPatient=[10, 20, 0], ImageOrientationPatient=[1, 0, 0, 0, 1, 0])
    image.ImageType = ["ORIGINAL", "PRIMARY", "RECON GATED TOMO", "EMISSION"]
    image.update({"PixelSpacing": [2, 0.5], "SpacingBetweenSlices": 3})
    image.update({"DetectorInformationSequence": [place], "SliceVector": [*range(1, 7)] * 3})
    image.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    np.testing.assert_array_equal(converted(tmp_path / "a.dcm", tmp_path)[0], EXPECTED)


def test_a_cine_of_one_slice_has_its_place_and_is_predicted_frame_by_frame(tmp_path, store):
    def change(image, index):
        image.update({"Modality": "MR", "TriggerTime": 40 * index, "SliceThickness": 3})

    write_series(tmp_path / "cine", [5] * 6, change)
    values, affine = converted(tmp_path / "cine", tmp_path)
    np.testing.assert_array_equal(values[:, :, 0], VOLUME.T[::-1, ::-1])
    np.testing.assert_allclose(affine[:3], [[0.5, 0, 0, -13.5], [0, 2, 0, -36], [0, 0, 3, 5]])
    run("voxtrain", "train", store, tmp_path / "run", *TINY, "--steps", 1)
    run(
        "voxtrain", "predict", tmp_path / "run", tmp_path / "cine", tmp_path / "out", "--each-frame"
    )
    assert len(list((tmp_path / "out").glob("cine_frame-*.nii.gz"))) == 6
