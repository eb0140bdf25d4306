"""Body-weight SUV: the public reference objects, and made-up series for what they lack."""

import json

import highdicom.legacy
import nibabel
import numpy as np
import pydicom
import pytest
from conftest import refused, run
from dicom_files import VOLUME, assert_is_the_volume, converted, item, write_enhanced, write_series

HALF_LIFE = 6586.2
WITHOUT_DECAY = 70_000 / 3.5e8


def write_pet(folder, drug=(), then=lambda _image, _index: None, **tags):
    """70 kg, and 350 MBq an hour before the scan. A tag that is None is left out."""

    def change(image, index):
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
        then(image, index)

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
DATED, TIMED = "RadiopharmaceuticalStartDateTime", "RadiopharmaceuticalStartTime"
FRAME = {"FrameReferenceTime": 300_000, "ActualFrameDuration": 600_000}
ZIRCONIUM = {"RadionuclideHalfLife": 282_276}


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
        ({DATED: "20200302080000+0000", TIMED: None}, {"TimezoneOffsetFromUTC": "+0100"}, 3600),
        ({DATED: "20200301230000+0000", TIMED: None}, {"TimezoneOffsetFromUTC": "+1000"}, 3600),
        ({DATED: "20200302123000+0000", TIMED: None}, {"TimezoneOffsetFromUTC": "-0330"}, 3600),
        ({DATED: "20200302000000+0000", TIMED: None}, {"TimezoneOffsetFromUTC": "+0900"}, 3600),
        ({DATED: "20200302070000+0000"}, {}, 3600),
        ({DATED: "20200302090000-0500", TIMED: None}, {}, 3600),
        (
            {DATED: "20200302070000+0000", TIMED: None},
            {"AcquisitionDateTime": "20200302100000+0200"},
            3600,
        ),
        ({DATED: "20200302000000"}, {}, 3600),
        ({DATED: "20200302"}, {}, 3600),
        ({DATED: "20200302090000", TIMED: "000000"}, {}, 3600),
        ({TIMED: "000000"}, MIDNIGHT, 1800),
        ({}, {"SeriesTime": "094000"} | FRAME, 3300 + INTO_FRAME),
        ({}, {"SeriesTime": "120000"} | FRAME, 3300 + INTO_FRAME),
        ({}, {"SeriesTime": "094000", "Manufacturer": "GE MEDICAL SYSTEMS"} | FRAME, 3300),
        ({}, FRAME, 3600),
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
        ({TIMED: "210000"}, {}, "absurd beside the scan's time"),
        ({TIMED: "000000", DATED: "20200302000000"}, {}, "midnight"),
        ({TIMED: "000000"}, {"SeriesTime": "000000", "AcquisitionTime": "000000"}, "midnight"),
        ({"RadionuclideTotalDose": 15}, {"PatientWeight": 25}, "(0018,1074) is absurd beside"),
        ({"RadionuclideHalfLife": 109.77}, {}, "half-life"),
        (ZIRCONIUM, {}, "(0018,1078) is missing, and the tracer lasts for days"),
        (ZIRCONIUM | {DATED: "19600101090000"}, {}, "(0018,1078) is absurd"),
        ({"RadionuclideTotalDose": 9.5}, {}, "(0018,1074) is absurd beside"),
        ({"RadionuclideTotalDose": 20}, {"PatientWeight": 50}, "(0018,1074) is absurd beside"),
        ({"RadionuclideTotalDose": 350_000}, {}, "(0018,1074) is absurd beside"),
        ({}, {"PatientWeight": 1}, "absurd beside its PatientWeight"),
        ({}, {"CorrectedImage": ["DECY", "SCAT"]}, "not corrected for attenuation"),
        ({}, {"SeriesTime": "120000", "FrameReferenceTime": 0}, "ActualFrameDuration"),
        ({}, {"RescaleSlope": 1e4}, "absurdly high SUV"),
        ({}, {"RescaleSlope": 1e-3}, "absurdly low SUV"),
        ({}, {"Units": "GML", "RescaleSlope": 30}, "absurdly high SUV"),
        ({}, {"RescaleSlope": 300, "PixelSpacing": [200, 200]}, "more activity than was injected"),
    ],
)
def test_a_missing_or_absurd_tag_is_named(tmp_path, drug, tags, cause):
    series = write_pet(tmp_path / "in", drug, **tags)
    assert cause in refused("voxtrain", "convert", series, tmp_path / "a.nii", "--suv")


def test_all_beds_are_corrected_to_one_time(tmp_path):
    def next_bed(image, index):
        image.AcquisitionTime = f"10{index}005"

    series = write_pet(tmp_path / "in", then=next_bed, **FRAME | {"FrameReferenceTime": 0})
    expected = VOLUME * WITHOUT_DECAY * np.exp(3600 * RATE)
    assert_is_the_volume(series, tmp_path, expected, ["--suv", "--strict"])


def test_inspect_shows_the_modality_and_the_units(tmp_path):
    facts = json.loads(run("voxtrain", "inspect", write_pet(tmp_path), "--json"))
    assert (facts["modality"], facts["units"]) == ("PT", "Bq/ml")


@pytest.mark.parametrize(
    ("drug", "tags", "factor"),
    [
        ({"RadionuclideTotalDose": 8e6}, {"PatientWeight": 0.025}, 25 / 8e6 * np.exp(3600 * RATE)),
        ({"RadionuclideTotalDose": 8}, {"PatientWeight": 0.025}, 25 / 8e6 * np.exp(3600 * RATE)),
        (
            ZIRCONIUM | {"RadionuclideTotalDose": 37, DATED: "20200228000000"},
            {},
            70_000 / 37e6 * 2 ** (73 * 3600 / 282_276),
        ),
    ],
)
def test_a_mouse_and_an_antibody_are_not_absurd(tmp_path, drug, tags, factor):
    series = write_pet(tmp_path / "in", drug, RescaleSlope=64, **tags)
    assert_is_the_volume(series, tmp_path, 64 * VOLUME * factor, ["--suv", "--strict"])


@pytest.mark.parametrize("date", ["20200302", "19990101"])
def test_a_makers_own_time_is_found_in_any_block(tmp_path, date):
    def add_times(image, _):
        for creator, time in [("OTHER", "091000"), ("SIEMENS MED PT", "095000")]:
            image.private_block(0x71, creator, create=True).add_new(0x22, "DT", date + time)

    series = write_pet(tmp_path / "in", then=add_times, Manufacturer="SIEMENS")
    expected = VOLUME * WITHOUT_DECAY * np.exp(3000 * RATE)
    assert_is_the_volume(series, tmp_path, expected, ["--suv", "--strict"])


def mapping(slope, code):
    units = item(**{"CodeValue" if len(code) <= 16 else "LongCodeValue": code})
    return item(
        RealWorldValueSlope=slope, RealWorldValueIntercept=0.0, MeasurementUnitsCodeSequence=[units]
    )


FROM_ACTIVITY = WITHOUT_DECAY * np.exp(3600 * RATE)


@pytest.mark.parametrize(
    ("mappings", "tags", "factor"),
    [
        ([mapping(0.01, "g/ml{SUVbw}")], {}, 0.01),
        ([mapping(0.01, "{SUVbw}g/ml")], {"Units": "CNTS", "RescaleSlope": 2}, 0.01),
        ([mapping(0.01, "g/ml{SUVbw}")], {"RescaleSlope": 2}, 2 * FROM_ACTIVITY),
        ([mapping(0.5, "kBq/ml")], {}, 500 * FROM_ACTIVITY),
        ([mapping(7.0, "{counts}")], {}, FROM_ACTIVITY),
        ([mapping(7.0, "{counts}"), mapping(0.01, "g/ml{SUVbw}")], {}, 0.01),
        (
            [mapping(0.01, "g/ml{SUVlbm(James128)}")],
            {"PatientSex": "M", "PatientSize": 1.75},
            0.01 * 70 / (77 - 128 * 0.4**2),
        ),
    ],
)
def test_a_real_world_mapping_has_units_of_its_own(tmp_path, mappings, tags, factor):
    series = write_pet(tmp_path / "in", RealWorldValueMappingSequence=mappings, **tags)
    assert_is_the_volume(series, tmp_path, VOLUME * factor, ["--suv", "--strict"])


def write_enhanced_pet(file, own=lambda _index: {}, **tags):
    def groups(index):
        return {"RealWorldValueMappingSequence": [mapping(index + 1.0, "Bq/ml")]} | own(index)

    drug = item(
        RadionuclideTotalDose=350, RadionuclideHalfLife=HALF_LIFE, **{DATED: "20200302090000"}
    )
    given = {
        "SOPClassUID": pydicom.uid.EnhancedPETImageStorage,
        "Modality": "PT",
        "PatientWeight": 70,
        "RadiopharmaceuticalInformationSequence": [drug],
    }
    return write_enhanced(file, VOLUME, range(0, 18, 3), groups, **given | tags)


SLICES = np.arange(6).reshape(6, 1, 1)


@pytest.mark.parametrize(
    ("tags", "time", "seconds"),
    [
        ({"DecayCorrected": "YES", "DecayCorrectionDateTime": "20200302095000"}, "Reference", 3000),
        ({"DecayCorrected": "NO"}, "Reference", 3600 + 60 * SLICES),
        ({"DecayCorrected": "NO"}, "Acquisition", 3600 + 60 * SLICES + INTO_FRAME),
    ],
)
def test_enhanced_pet_has_a_scale_and_a_time_for_each_frame(tmp_path, tags, time, seconds):
    def own(index):
        times = {f"Frame{time}DateTime": f"20200302100{index}00", "FrameAcquisitionDuration": 6e5}
        return {"FrameContentSequence": [item(**times)]}

    file = write_enhanced_pet(tmp_path / "a.dcm", own, **tags)
    expected = VOLUME * (SLICES + 1) * WITHOUT_DECAY * np.exp(seconds * RATE)
    assert_is_the_volume(file, tmp_path, expected, ["--suv", "--strict"])


@pytest.mark.parametrize(
    ("own", "tags", "cause"),
    [
        ({}, {"AttenuationCorrected": "NO"}, "not corrected for attenuation"),
        ({}, {"DecayCorrected": "YES"}, "DecayCorrectionDateTime (0018,9701) is missing"),
        ({"RealWorldValueMappingSequence": [mapping(1.0, "{counts}")]}, {}, "is enhanced PET"),
    ],
)
def test_enhanced_pet_is_refused_for_tags_that_it_should_have(tmp_path, own, tags, cause):
    file = write_enhanced_pet(tmp_path / "a.dcm", lambda _: own, **tags)
    assert cause in refused("voxtrain", "convert", file, tmp_path / "a.nii", "--suv")


def test_a_series_that_is_converted_to_one_file_keeps_its_suv(real_scans, tmp_path):
    for name in ["DRO_0_0", "DRO_2_1", "DRO_3_2"]:
        slices = [pydicom.dcmread(file) for file in sorted((real_scans / "suv" / name).iterdir())]
        highdicom.legacy.LegacyConvertedEnhancedPETImage(slices, "1.2.5", 1, "1.2.6", 1).save_as(
            tmp_path / "a.dcm"
        )
        np.testing.assert_allclose(
            converted(tmp_path / "a.dcm", tmp_path, "--suv")[0],
            converted(real_scans / "suv" / name, tmp_path, "--suv")[0],
            rtol=1e-5,
        )
