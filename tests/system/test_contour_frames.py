"""A SEG's frames: compressed, unevenly spaced, and without a place in the patient."""

import io

import jpeg_ls
import nibabel
import numpy as np
import pydicom
import pytest
from conftest import refused, run
from contour_files import CT, PET, UNEVEN, areas, as_mask, as_pixels, place, write_stack
from dicom_files import item
from PIL import Image


def source(instance):
    images = [item(ReferencedSOPInstanceUID=instance)]
    return item(DerivationImageSequence=[item(SourceImageSequence=images)])


def label_map(values, frames, shared=None):
    seg = item(SOPClassUID="1.2.840.10008.5.1.4.1.1.66.7", Modality="SEG")
    seg.set_pixel_data(values, "MONOCHROME2", 8 * values.itemsize)
    seg.SegmentationType = "LABELMAP"
    seg.SegmentSequence = [
        item(SegmentNumber=int(value), SegmentLabel=name)
        for value, name in zip(np.unique(values[values > 0]), "abc", strict=False)
    ]
    seg.PerFrameFunctionalGroupsSequence = frames
    seg.SharedFunctionalGroupsSequence = [shared or item()]
    return seg


def placed_label_map(values, levels, **measures):
    frames = [item(PlanePositionSequence=[item(ImagePositionPatient=[0, 0, z])]) for z in levels]
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        PixelMeasuresSequence=[item(PixelSpacing=[1, 1], **measures)],
    )
    return label_map(values, frames, shared)


def saved(dataset, file):
    dataset.save_as(file, enforce_file_format=True)
    return file


def as_jpeg_2000(frame):
    stream = io.BytesIO()
    Image.fromarray(frame).save(stream, "JPEG2000", no_jp2=True)
    return stream.getvalue()


def compress(seg, codec, fragments=1):
    if codec == "rle":
        seg.compress(pydicom.uid.RLELossless)
        return
    syntax, encode = {
        "jpeg-ls": (pydicom.uid.JPEGLSLossless, lambda frame: bytes(jpeg_ls.encode(frame))),
        "jpeg-2000": (pydicom.uid.JPEG2000Lossless, as_jpeg_2000),
    }[codec]
    seg.PixelData = pydicom.encaps.encapsulate(list(map(encode, seg.pixel_array)), fragments)
    seg["PixelData"].VR = "OB"
    seg.file_meta.TransferSyntaxUID = syntax


@pytest.mark.parametrize(
    ("codec", "fragments"), [("rle", 1), ("jpeg-ls", 1), ("jpeg-ls", 2), ("jpeg-2000", 1)]
)
@pytest.mark.parametrize(("kind", "most"), [("u1", 200), ("u2", 7), ("u2", 300)])
def test_a_compressed_label_map_keeps_its_values(tmp_path, codec, fragments, kind, most):
    values = np.random.default_rng(0).choice([0, 0, 1, most], (3, 23, 21)).astype(kind)
    seg = placed_label_map(values, [0, 3, 6])
    compress(seg, codec, fragments)
    if kind == "u1":
        seg.PhotometricInterpretation = "PALETTE COLOR"  # which is only for show
    scan = write_stack(tmp_path / "ct", [0, 3, 6])
    found = as_pixels(as_mask(saved(seg, tmp_path / "seg"), scan, tmp_path))
    np.testing.assert_array_equal(found, np.pad(values, [(0, 0), (0, 1), (0, 3)]))


@pytest.mark.parametrize("codec", ["rle", "jpeg-ls", "jpeg-2000"])
@pytest.mark.parametrize("rows", [12, 48])
def test_compressed_frames_of_another_size_are_refused(tmp_path, codec, rows):
    seg = placed_label_map(np.ones((2, 24, 24), "u1"), [0, 3])
    compress(seg, codec)
    seg.Rows = rows
    file = saved(seg, tmp_path / "seg")
    assert str(file) in refused("voxtrain", "convert", file, tmp_path / "o.nii")


@pytest.mark.parametrize(
    ("levels", "measures", "expected"),
    [
        (UNEVEN[1:-1], {}, range(2, 39)),
        (UNEVEN[1:-1], {"SliceThickness": 3}, range(2, 39)),
        ([3, 6, 11, 16], {"SpacingBetweenSlices": 3}, range(2, 18)),
        ([3, 6, 12], {"SliceThickness": 3}, [*range(2, 8), 11, 12, 13]),
        ([3, 9], {"SpacingBetweenSlices": 3}, [2, 3, 4, 8, 9, 10]),
    ],
)
def test_frames_reach_halfway_unless_some_are_missing(tmp_path, levels, measures, expected):
    seg = placed_label_map(np.ones((len(levels), 24, 24), "u1"), levels, **measures)
    pet = write_stack(tmp_path / "pet", np.arange(46) + 0.2, PET)
    found = areas(place(saved(seg, tmp_path / "seg"), pet)[0])
    assert np.flatnonzero(found).tolist() == list(expected)


def radiograph(file, instance, shape=(9, 14)):
    image = item(SOPClassUID=pydicom.uid.DigitalXRayImageStorageForPresentation, Modality="DX")
    image.set_pixel_data(np.arange(np.prod(shape), dtype="u2").reshape(shape), "MONOCHROME2", 16)
    image.update({"SOPInstanceUID": instance, "ImagerPixelSpacing": [0.1, 0.2]})
    image.file_meta.MediaStorageSOPInstanceUID = instance
    return saved(image, file)


def test_a_seg_of_radiographs_gives_each_its_own_frame(tmp_path):
    values = np.random.default_rng(0).integers(0, 2, (2, 9, 14), "u1")
    file = saved(label_map(values, [source("1.5.0"), source("1.5.1")]), tmp_path / "seg")
    for view in (0, 1):
        mask, log = place(file, radiograph(tmp_path / "x.dcm", f"1.5.{view}"))
        np.testing.assert_array_equal(mask.get_fdata().T[0], values[view])
        assert "warning" not in log
    command = ["voxtrain", "convert", file, tmp_path / "o.nii", "--like"]
    assert "another image" in refused(*command, radiograph(tmp_path / "x.dcm", "1.5.2"))
    assert "14 by 9 pixels" in refused(*command, radiograph(tmp_path / "x.dcm", "1.5.0", (14, 9)))
    Image.fromarray(values[0]).save(tmp_path / "x.png")
    assert "several images" in refused(*command, tmp_path / "x.png")


def test_a_seg_of_one_radiograph_needs_no_dicom_scan(tmp_path):
    values = np.random.default_rng(0).integers(0, 2, (9, 14), "u1")
    file = saved(label_map(values, [source("1.5.0")]), tmp_path / "seg")
    Image.fromarray(values).save(tmp_path / "x.png")
    for like in ([], ["--like", tmp_path / "x.png"]):
        run("voxtrain", "convert", file, tmp_path / "o.nii", "--overwrite", *like)
        np.testing.assert_array_equal(nibabel.load(tmp_path / "o.nii").get_fdata().T[0], values)


def test_radiographs_are_packed_with_their_segs(tmp_path):
    rows = ["case,image,mask"]
    for case in range(5):
        values = np.zeros((32, 40), "u1")
        values[4 + case : 20, 8:24] = 1
        radiograph(tmp_path / f"x{case}.dcm", f"1.5.{case}", values.shape)
        saved(label_map(values, [source(f"1.5.{case}")]), tmp_path / f"s{case}.dcm")
        rows.append(f"c{case},x{case}.dcm,s{case}.dcm")
    (tmp_path / "cases.csv").write_text("\n".join(rows))
    log = run("voxtrain", "pack", tmp_path / "cases.csv", tmp_path / "store", with_errors=True)
    assert ["a", "5", "a"] in [line.split()[-3:] for line in log.splitlines()]


def test_frames_without_a_place_lie_on_the_slices_that_they_name(tmp_path):
    values = np.random.default_rng(0).integers(0, 2, (2, 24, 24), "u1")
    file = saved(label_map(values, [source(f"{CT}.3"), source(f"{CT}.1")]), tmp_path / "seg")
    expected = np.zeros((5, 24, 24))
    expected[[3, 1]] = values
    scan = write_stack(tmp_path / "ct", range(0, 15, 3))
    np.testing.assert_array_equal(as_pixels(as_mask(file, scan, tmp_path)), expected)


def test_a_loop_takes_a_seg_of_one_frame_only(tmp_path):
    loop = pydicom.dcmread(radiograph(tmp_path / "x.dcm", "1.5.0"))
    loop.Modality, loop.FrameTime, loop.NumberOfFrames = "US", 30, 4
    loop.PixelData *= 4
    (tmp_path / "loop").mkdir()
    loop.save_as(tmp_path / "loop/x.dcm")
    values = np.random.default_rng(0).integers(0, 2, (2, 9, 14), "u1")
    frames = [source("1.5.0"), source("1.5.0")]
    for frame, number in zip(frames, (3, 4), strict=True):
        frame["DerivationImageSequence"][0].SourceImageSequence[0].ReferencedFrameNumber = number
    mask, _ = place(saved(label_map(values[:1], frames[:1]), tmp_path / "one"), tmp_path / "loop")
    np.testing.assert_array_equal(mask.get_fdata().T[0], values[0])
    both = saved(label_map(values, frames), tmp_path / "both")
    said = refused("voxtrain", "convert", both, tmp_path / "o.nii", "--like", tmp_path / "loop")
    assert "frames 3, 4 of a loop" in said
