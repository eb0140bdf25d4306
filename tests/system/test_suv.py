"""Body-weight SUV: the public reference objects, and made-up series for what they lack."""

import json

import nibabel
import numpy as np
import pydicom
import pytest
from conftest import refused, run
from test_dicom import VOLUME, assert_is_the_volume, converted, write_series
from test_dicom_values import item

HALF_LIFE = 6586.2
WITHOUT_DECAY = 70_000 / 3.5e8


def write_pet(folder, drug=(), **tags):
    """70 kg, and 350 MBq an hour before the scan. A tag that is None is left out."""

    def change(image, _):
        given = {
            "RadionuclideTotalDose": 3.5e8,
            "RadionuclideHalfLife": HALF_LIFE,
            "RadiopharmaceuticalStartTime": "090000",
        } | dict(drug)
        own = {
            "Modality": "PT",
            "Units": "BQML",
            "DecayCorrection": "START",
            "PatientWeight": 70,
            "SeriesDate": "20200302",
            "SeriesTime": "100000",
            "AcquisitionDate": "20200302",
            "AcquisitionTime": "100000",
            "RadiopharmaceuticalInformationSequence": [
                item(**{key: value for key, value in given.items() if value is not None})
            ],
        } | tags
        image.update({key: value for key, value in own.items() if value is not None})

    write_series(folder, change=change)
    return folder


def test_each_reference_object_gives_its_values(real_scans, tmp_path):
    mask = nibabel.as_closest_canonical(nibabel.load(real_scans / "suv/mask.nii.gz"))
    objects = sorted((real_scans / "suv").glob("DRO_*"))
    assert len(objects) >= 13
    for folder in objects:
        inside = converted(folder, tmp_path, "--suv")[0][mask.get_fdata() > 0]
        # One object stores 5, 26 and 105, which no factor turns into those values exactly.
        stored = max(pydicom.dcmread(file).pixel_array.max() for file in folder.iterdir())
        rounding = max(0.005, 4 / stored)
        found = np.quantile(inside, [0, 0.5, 1])
        assert found == pytest.approx([0.2, 1, 4], abs=rounding), folder.name


MIDNIGHT = {"SeriesTime": "003000", "AcquisitionTime": "003000"}
# A frame's mean activity is the true one a little before its middle.
RATE = np.log(2) / HALF_LIFE
INTO_FRAME = np.log(600 * RATE / -np.expm1(-600 * RATE)) / RATE


@pytest.mark.parametrize(
    ("drug", "tags", "seconds"),
    [
        ({}, {}, 3600),
        ({}, {"PatientWeight": 70_000}, 3600),
        ({"RadiopharmaceuticalStartTime": "233000"}, MIDNIGHT, 3600),
        ({"RadiopharmaceuticalStartDateTime": "20200301233000"}, MIDNIGHT, 3600),
        ({"RadiopharmaceuticalStartDateTime": "20200302233000"}, MIDNIGHT, 3600),
        ({}, {"DecayCorrection": "NONE", "ActualFrameDuration": 600_000}, 3600 + INTO_FRAME),
        ({}, {"DecayCorrection": "ADMIN"}, 0),
    ],
)
def test_the_dose_decays_until_the_time_that_the_values_are_for(tmp_path, drug, tags, seconds):
    expected = VOLUME * WITHOUT_DECAY * 2 ** (seconds / HALF_LIFE)
    assert_is_the_volume(write_pet(tmp_path / "in", drug, **tags), tmp_path, expected, ["--suv"])


@pytest.mark.parametrize(
    ("drug", "tags", "cause"),
    [
        ({}, {"PatientWeight": None}, "PatientWeight (0010,1030) is missing"),
        ({}, {"PatientWeight": 0}, "PatientWeight (0010,1030) is absurd"),
        ({}, {"Units": "PROPCNTS"}, "Units (0054,1001)"),
        ({}, {"Modality": "CT"}, "is not PET"),
        ({"RadionuclideTotalDose": 0}, {}, "RadionuclideTotalDose"),
        ({"RadionuclideHalfLife": None}, {}, "RadionuclideHalfLife"),
        ({"RadiopharmaceuticalStartTime": None}, {}, "RadiopharmaceuticalStartTime"),
        ({"RadiopharmaceuticalStartTime": "110000"}, {}, "absurd beside the scan's time"),
    ],
)
def test_a_missing_or_absurd_tag_is_named(tmp_path, drug, tags, cause):
    series = write_pet(tmp_path / "in", drug, **tags)
    assert cause in refused("voxtrain", "convert", series, tmp_path / "a.nii", "--suv")


def test_inspect_shows_the_modality_and_the_units(tmp_path):
    facts = json.loads(run("voxtrain", "inspect", write_pet(tmp_path), "--json"))
    assert (facts["modality"], facts["units"]) == ("PT", "Bq/ml")
