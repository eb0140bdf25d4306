"""RTSTRUCT and SEG: real files and made-up ones in, and ours out to three other programs."""

import json
import shutil
import subprocess

import highdicom
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
from conftest import TINY, refused, run
from contour_files import (
    as_mask,
    as_pixels,
    box,
    describe,
    installed,
    write_rtstruct,
    write_scan,
)
from dicom_files import converted


def reference(file, folder):
    """Read by another library, in the orientation that `convert` writes."""
    SimpleITK.WriteImage(SimpleITK.ReadImage(file), folder / "reference.nii")
    return nibabel.as_closest_canonical(nibabel.load(folder / "reference.nii")).get_fdata()


@pytest.mark.parametrize("modality", ["CT", "PET"])
@pytest.mark.parametrize("patient", ["STS_002", "STS_008"])
def test_a_real_rtstruct_equals_its_mask(real_scans, tmp_path, patient, modality):
    series = real_scans / "rtstruct" / patient / modality
    twin = series.with_suffix(".nii.gz")
    expected = nibabel.as_closest_canonical(nibabel.load(twin)).get_fdata()
    for scan in (series / "image", twin):
        np.testing.assert_array_equal(as_mask(series / "mask", scan, tmp_path), expected)


@pytest.mark.parametrize(
    ("name", "scan", "twins"),
    [
        ("liver.dcm", "ct-3slice", ["liver_seg"]),
        ("partial_overlaps.dcm", "ct-3slice", [f"partial_overlaps-{i}" for i in (1, 2, 3)]),
        (
            "sparse-labelmap-noppv.dcm",
            "sparse_labelmap_noppv_seg.nrrd",
            ["sparse_labelmap_noppv_seg"],
        ),
        ("sparse-labelmap-ppv5.dcm", "sparse_labelmap_ppv5_seg.nrrd", ["sparse_labelmap_ppv5_seg"]),
        ("23x38x3/seg/label.seg", "23x38x3/image", ["23x38x3/nrrd/label"]),
    ],
)
def test_a_real_seg_equals_its_masks(real_scans, tmp_path, name, scan, twins):
    folder = real_scans / "dicom-seg"
    found = as_mask(folder / name, folder / scan, tmp_path)
    masks = [reference(folder / f"{twin}.nrrd", tmp_path) for twin in twins]
    if len(masks) == 1:
        padding = pydicom.dcmread(folder / name).get("PixelPaddingValue", 0)  # is no segment
        np.testing.assert_array_equal(found, np.where(masks[0] == padding, 0, masks[0]))
    else:
        expected = [mask == value for mask in masks for value in np.unique(mask)[1:]]
        layers = np.moveaxis(found, -1, 0) > 0
        assert sorted(map(np.ndarray.tobytes, layers)) == sorted(map(np.ndarray.tobytes, expected))


def test_holes_islands_and_outlines_from_a_thicker_series(tmp_path):
    write_scan(tmp_path / "scan")
    rings = [box((i, 9 - i), (i, 8 - i), depth) for i in (1, 2, 3) for depth in (1.5, 7.5)]
    expected = np.zeros((6, 9, 8))
    for i in (1, 2, 3):
        expected[:4, i:-i, i:-i] = i % 2
    found = as_mask(write_rtstruct(tmp_path / "rs", ring=rings), tmp_path / "scan", tmp_path)
    np.testing.assert_array_equal(as_pixels(found), expected)


def test_contours_of_another_frame_of_reference_are_refused(tmp_path):
    write_scan(tmp_path / "scan")
    file = write_rtstruct(tmp_path / "rs", "1.9", a=[box((1, 3), (1, 3), 0)])
    message = refused("voxtrain", "convert", file, tmp_path / "a.nii", "--like", tmp_path / "scan")
    assert f"{file}: was drawn in another frame of reference" in message


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_a_seg_from_highdicom_is_read_with_its_missing_frames(tmp_path, kind):
    mask = (np.random.default_rng(1).random((6, 9, 8)) > 0.5).astype("u1")
    mask[[0, 2, 3]] = 0
    tissue = pydicom.sr.codedict.codes.SCT.Tissue
    highdicom.seg.Segmentation(
        write_scan(tmp_path / "scan"),
        np.where(mask, 0.7, 0.3) if kind == "FRACTIONAL" else mask,
        kind,
        [highdicom.seg.SegmentDescription(1, "a", tissue, tissue, "MANUAL")],
        *("1.2.8", 1, "1.2.9", 1, "tests", "tests", "1", "1"),
    ).save_as(tmp_path / "seg")
    found = as_mask(tmp_path / "seg", tmp_path / "scan", tmp_path)
    np.testing.assert_array_equal(as_pixels(found), mask)


def test_overlaps_are_kept_as_regions_and_otherwise_the_smaller_wins(tmp_path):
    write_scan(tmp_path / "scan")
    file = write_rtstruct(
        tmp_path / "rs", core=[box((2, 4), (2, 4), 3)], whole=[box((1, 6), (1, 6), 3)]
    )
    expected = np.zeros((6, 9, 8))
    expected[1, 1:6, 1:6] = 1
    expected[1, 2:4, 2:4] = 2
    command = ["voxtrain", "convert", file, tmp_path / "a.nii", "--like", tmp_path / "scan"]
    for whole, more in ((1, {}), ([1, 2], {"regions_class_order": [1, 2]})):
        labels = describe(tmp_path / "d.json", {"background": 0, "whole": whole, "core": 2}, **more)
        log = run(*command, *labels, "--overwrite", with_errors=True)
        assert ('4 voxels of "whole" to "core"' in log) == (whole == 1)
        found = as_mask(file, tmp_path / "scan", tmp_path, *labels)
        np.testing.assert_array_equal(as_pixels(found), expected)


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    """Five cases, whose structures are named as in five clinics. The last has no node."""
    folder = tmp_path_factory.mktemp("drawn")
    rows = ["case,image,mask"]
    for case, name in enumerate(["GTV-1", "gtv_p", "Mass", "Tumör", "MASS "]):
        write_scan(folder / str(case), case)
        structures = {
            name: [box((1, 5), (1, 7), depth) for depth in (0, 3, 6, 9, 12)],
            "Couch": [box((8, 9), (0, 8), 0)],
        } | ({"Node": [box((5, 8), (1, 7), depth) for depth in (3, 6, 9, 12)]} if case < 4 else {})
        rows.append(f"c{case},{case},{write_rtstruct(folder / f'{case}.dcm', **structures).name}")
    (folder / "cases.csv").write_text("\n".join(rows))
    return folder


LABELS = {"background": 0, "Tumör": 1, "node": 2}
STRUCTURES = {"Tumör": ["GTV*", "Mass"]}


def test_an_absent_structure_is_not_taken_for_an_empty_one(drawn, tmp_path):
    labels = describe(tmp_path / "d.json", LABELS, structures=STRUCTURES)
    log = refused("voxtrain", "pack", drawn / "cases.csv", tmp_path / "store", *labels)
    assert '4.dcm: has no structure for "node", only MASS, Couch' in log
    table = {tuple(line.split()[-3:]) for line in log.splitlines()}
    assert {("gtv_p", "1", "Tumör"), ("Node", "4", "node"), ("5", "(left", "out)")} <= table


@pytest.fixture(scope="module")
def labels(drawn):
    return describe(drawn / "d.json", LABELS, structures=STRUCTURES, optional_structures=["node"])


@pytest.fixture(scope="module")
def predicted(drawn, labels):
    """A model that is hardly trained gives masks that are full of holes and single voxels."""
    run("voxtrain", "pack", drawn / "cases.csv", drawn / "store", *labels)
    run(
        "voxtrain", "train", drawn / "store", drawn / "run", *TINY, "--steps", 1, "--all-components"
    )
    predict = ["voxtrain", "predict", drawn / "run", drawn / "cases.csv", drawn / "out"]
    run(*predict, "--format", "nifti,seg,rtstruct")
    before = (drawn / "out/c0.seg.dcm").read_bytes()
    run(*predict, "--format", "seg")
    assert (drawn / "out/c0.seg.dcm").read_bytes() == before
    mask = as_pixels(reference(drawn / "out/c0.nii.gz", drawn))
    assert set(np.unique(mask)) == {0, 1, 2}
    return mask


@pytest.mark.usefixtures("predicted")
@pytest.mark.parametrize(
    ("kind", "name"), [("seg", "Segmentation"), ("rtstruct", "RTStructureSet")]
)
def test_what_we_write_is_valid_and_belongs_to_its_scan(drawn, kind, name):
    file = drawn / f"out/c0.{kind}.dcm"
    verdict = subprocess.run(
        [installed("dciodvfy"), file], capture_output=True, text=True, errors="replace", check=False
    ).stderr.splitlines()
    assert name in verdict
    assert [line for line in verdict if "Error" in line] == []
    ours = pydicom.dcmread(file)
    images = [pydicom.dcmread(image) for image in (drawn / "0").iterdir()]
    for key in ("PatientName", "PatientID", "StudyInstanceUID", "FrameOfReferenceUID"):
        assert ours[key] == images[0][key]
    assert ours.SpecificCharacterSet == "ISO_IR 100"

    def values(*keys):
        return {str(each.value) for each in ours.iterall() if each.keyword in keys}

    assert values("ReferencedSOPInstanceUID") >= {image.SOPInstanceUID for image in images}
    assert values("SeriesInstanceUID") == {"1.3.0", ours.SeriesInstanceUID}
    assert values("SegmentLabel", "ROIName") == {"Tumör", "node"}
    assert values("SegmentAlgorithmType", "ROIGenerationAlgorithm") == {"AUTOMATIC"}


def in_order(folder):
    return sorted(map(pydicom.dcmread, folder.iterdir()), key=lambda i: i.ImagePositionPatient[2])


def by_highdicom(file, scan):
    return highdicom.seg.segread(file).get_pixels_by_source_instance(
        [image.SOPInstanceUID for image in in_order(scan)],
        combine_segments=True,
        assert_missing_frames_are_empty=True,
    )


def test_highdicom_reads_our_seg(drawn, predicted):
    np.testing.assert_array_equal(by_highdicom(drawn / "out/c0.seg.dcm", drawn / "0"), predicted)


def test_plastimatch_reads_our_rtstruct(drawn, predicted, tmp_path):
    convert = [installed("plastimatch"), "convert", "--input", drawn / "out/c0.rtstruct.dcm"]
    run(
        *convert,
        "--referenced-ct",
        drawn / "0",
        "--output-prefix",
        tmp_path / "them",
        errors="replace",
    )
    # It names its files in the scan's character set, which SimpleITK cannot open.
    masks = {
        file.stem == "node": file.rename(tmp_path / f"{i}{file.suffix}")
        for i, file in enumerate(list((tmp_path / "them").iterdir()))
    }
    for value in (1, 2):
        theirs = as_pixels(reference(masks[value == 2], tmp_path))
        np.testing.assert_array_equal(theirs, predicted == value)


@pytest.mark.usefixtures("predicted")
def test_every_format_scores_the_same(drawn, labels, tmp_path):
    scores = []
    for ending in ("nii.gz", "seg.dcm", "rtstruct.dcm"):
        (tmp_path / ending).mkdir()
        for file in (drawn / "out").glob(f"*.{ending}"):
            shutil.copy(file, tmp_path / ending)
        evaluate = ["voxtrain", "evaluate", tmp_path / ending, drawn / "cases.csv", *labels]
        scores.append(json.loads(run(*evaluate, "--json"))["mean_dice"])
    assert scores == [scores[0]] * 3
    assert 0 < scores[0] < 1


@pytest.mark.usefixtures("predicted")
def test_a_tilted_scans_prediction_lies_on_its_own_slices(drawn, tmp_path):
    # Each slice is shifted by whole rows, so the regular grid has every one of its pixels.
    depths = [0, 3, 6, 12, 15, 21]
    write_scan(tmp_path / "scan", depths=depths, shear=2 / 3)
    predict = ["voxtrain", "predict", drawn / "run", tmp_path / "scan", tmp_path / "out"]
    run(*predict, "--format", "nifti,seg", "--allow", "missing-slices")
    regular = as_pixels(converted(tmp_path / "out/scan.nii.gz", tmp_path)[0])
    expected = [regular[depth // 3, depth // 3 :][:9] for depth in depths]
    assert np.std(expected) > 0
    found = by_highdicom(tmp_path / "out/scan.seg.dcm", tmp_path / "scan")
    np.testing.assert_array_equal(found, expected)


@pytest.mark.usefixtures("predicted")
def test_contours_need_a_dicom_scan(drawn, tmp_path):
    converted(drawn / "0", tmp_path)
    predict = ["voxtrain", "predict", drawn / "run", tmp_path / "out.nii.gz", tmp_path / "masks"]
    assert "is not DICOM" in refused(*predict, "--format", "seg")
