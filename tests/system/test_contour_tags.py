"""What contours say beside their voxels: names in any character set, types, codes and colours."""

import json
import shutil
import subprocess

import highdicom
import numpy as np
import pydicom
import pytest
from conftest import TINY, refused, run
from contour_files import column, describe, installed, write_drawing, write_scan

JAPANESE = ["", "ISO 2022 IR 87"]
KOREAN = ["", "ISO 2022 IR 149"]


def names_in(file):
    return [
        each["name"]
        for each in json.loads(run("voxtrain", "inspect", file, "--json"))["structures"]
    ]


@pytest.mark.parametrize(
    ("terms", "name"),
    [
        ("ISO_IR 100", "Tumör"),
        ("ISO_IR 101", "Płuco"),
        ("ISO_IR 109", "ġħ"),
        ("ISO_IR 110", "Plaušas"),
        ("ISO_IR 126", "Ήπαρ"),
        ("ISO_IR 127", "كبد"),
        ("ISO_IR 138", "כבד"),
        ("ISO_IR 144", "Печень"),
        ("ISO_IR 148", "Karaciğer"),
        ("ISO_IR 166", "ตับ"),
        ("ISO_IR 13", "ｶﾝｿﾞｳ"),
        ("ISO_IR 192", "脊髓"),
        ("GB18030", "脊髓 é"),
        ("GBK", "乗聽"),  # whose second bytes are a backslash and a no-break space
        (JAPANESE, "GTV 肝臓_1"),
        ([*JAPANESE, "ISO 2022 IR 159"], "肝丂"),
        (["ISO 2022 IR 13", "ISO 2022 IR 87"], "ｶﾝ肝ｿ"),
        (KOREAN, "GTV 간 1"),
        (["ISO 2022 IR 100", "ISO 2022 IR 144"], "öПö"),
    ],
)
def test_a_name_is_read_as_pydicom_reads_it(tmp_path, terms, name):
    file = write_drawing(tmp_path, {name: column([0])}, SpecificCharacterSet=terms)
    assert pydicom.dcmread(file).StructureSetROISequence[0].ROIName == name
    assert names_in(file) == [name]


def test_a_name_that_is_not_in_its_set_is_warned_of(tmp_path):
    write_scan(tmp_path / "scan")
    file = write_drawing(tmp_path, {b"Tum\xf6r": column([0])}, SpecificCharacterSet="ISO_IR 192")
    command = ["voxtrain", "convert", file, tmp_path / "o.nii", "--like", tmp_path / "scan"]
    assert 'is taken to be "Tumör"' in run(*command, with_errors=True)


LIVER = {"scheme": "SCT", "value": "10200004", "meaning": "Liver"}
ANATOMY = {"scheme": "SCT", "value": "123037004", "meaning": "Anatomical Structure"}
NAMES = ["肝 L", "GTV"]


@pytest.fixture(scope="module")
def model(phantoms, tmp_path_factory):
    folder = tmp_path_factory.mktemp("named")
    shutil.copytree(phantoms, folder / "data")
    description = json.loads((phantoms / "dataset.json").read_text())
    description["labels"] = {"background": 0, NAMES[0]: 1, NAMES[1]: 2}
    description["structure_tags"] = {
        NAMES[0]: {"type": "organ", "code": LIVER, "category": ANATOMY, "colour": "#DD8265"},
        NAMES[1]: {"color": [255, 0, 0]},
    }
    (folder / "data/dataset.json").write_text(json.dumps(description))
    run("voxtrain", "pack", folder / "data", folder / "store")
    run("voxtrain", "train", folder / "store", folder / "run", *TINY, "--steps", 1)
    return folder / "run"


def predict(model, folder, last=None, **tags):
    """The RTSTRUCT and the SEG of a scan that has these tags, and whose last slice has more."""
    images = write_scan(folder / "scan")
    for image in images:
        image.update(tags | ((last or {}) if image is images[-1] else {}))
        image.save_as(image.filename)
    options = ["--format", "rtstruct,seg", "--allow", "modality,intensity-scale"]
    run("voxtrain", "predict", model, folder / "scan", folder / "out", *options)
    return [pydicom.dcmread(folder / f"out/scan.{kind}.dcm") for kind in ("rtstruct", "seg")]


@pytest.mark.parametrize(
    ("terms", "patient", "is_kept"),
    [
        ("GB18030", "王^小东", True),
        ("ISO_IR 192", "Zoë^王", True),
        (JAPANESE, "Yamada^Tarou=山田^太郎", True),
        (["ISO 2022 IR 13", "ISO 2022 IR 87"], "ﾔﾏﾀﾞ^ﾀﾛｳ=山田^太郎", True),
        (KOREAN, "Hong^Gildong=洪^吉洞=홍^길동", True),
        ("ISO_IR 100", "Müller^Zoë", False),
        ("ISO_IR 144", "Иванов^Пётр", False),
        (["ISO 2022 IR 100", "ISO 2022 IR 144"], "Пётр^Zoë", False),
        ("", "Plain^Name", False),
    ],
)
def test_names_are_written_in_the_scans_set_if_they_fit(model, tmp_path, terms, patient, is_kept):
    rtstruct, seg = predict(model, tmp_path, SpecificCharacterSet=terms, PatientName=patient)
    assert [roi.ROIName for roi in rtstruct.StructureSetROISequence] == NAMES
    assert [segment.SegmentLabel for segment in seg.SegmentSequence] == NAMES
    for ours in (rtstruct, seg):
        assert ours.SpecificCharacterSet == (terms if is_kept else "ISO_IR 192")
        assert ours.PatientName == patient
        assert names_in(ours.filename) == NAMES


def test_types_codes_and_colours_reach_both_formats(model, tmp_path):
    rtstruct, seg = predict(model, tmp_path)

    def concept(codes):
        parts = (codes[0].CodingSchemeDesignator, codes[0].CodeValue, codes[0].CodeMeaning)
        return dict(zip(LIVER, parts, strict=True))

    liver, other = rtstruct.RTROIObservationsSequence
    assert (liver.RTROIInterpretedType, other.RTROIInterpretedType) == ("ORGAN", "")
    assert concept(liver.RTROIIdentificationCodeSequence) == LIVER
    assert concept(seg.SegmentSequence[0].SegmentedPropertyTypeCodeSequence) == LIVER
    for each in (liver, seg.SegmentSequence[0]):
        assert concept(each.SegmentedPropertyCategoryCodeSequence) == ANATOMY
    for i, colour in enumerate([[221, 130, 101], [255, 0, 0]]):
        assert rtstruct.ROIContourSequence[i].ROIDisplayColor == colour
        lab = seg.SegmentSequence[i].RecommendedDisplayCIELabValue
        np.testing.assert_array_equal(
            highdicom.color.CIELabColor.from_dicom_value(lab).to_rgb(clip=True), colour
        )
    assert seg.LossyImageCompression == "00"
    for ours in (rtstruct, seg):
        check = [installed("dciodvfy"), ours.filename]
        verdict = subprocess.run(check, capture_output=True, check=False).stderr
        assert [line for line in verdict.splitlines() if b"Error" in line] == []


def test_a_seg_says_that_any_of_its_images_was_lossy(model, tmp_path):
    loss = {
        "LossyImageCompression": "01",
        "LossyImageCompressionRatio": 8.5,
        "LossyImageCompressionMethod": "ISO_15444_1",
    }
    _, seg = predict(model, tmp_path, loss)
    assert {key: seg[key].value for key in loss} == loss


@pytest.mark.parametrize(
    ("tags", "remedy"),
    [
        (["GTV"], "must be like"),
        ({"b": {}}, 'not under "labels"'),
        ({"a": "GTV"}, '"a" must be like'),
        ({"a": {"type": "tumour"}}, "give one of GTV, CTV"),
        ({"a": {"colour": "red"}}, "#ff8000"),
        ({"a": {"colour": [0, 0, 256]}}, "#ff8000"),
        ({"a": {"code": "10200004"}}, '"scheme": "SCT"'),
        ({"a": {"category": LIVER | {"meaning": "a\\b"}}}, "without a backslash"),
        ({"a": {"kind": "GTV"}}, "the keys are"),
    ],
)
def test_bad_tags_are_refused(tmp_path, tags, remedy):
    labels = describe(tmp_path / "d.json", {"background": 0, "a": 1}, structure_tags=tags)
    file = write_drawing(tmp_path, {"a": column([0])})
    log = refused("voxtrain", "convert", file, tmp_path / "o.nii", *labels)
    assert "d.json" in log
    assert remedy in log
