"""DICOM that is no volume: ultrasound, cine loops, colours, and exports of radiographs."""

import csv
from pathlib import Path

import numpy as np
import pydicom
import pytest
from conftest import TINY, refused, run
from dicom_files import converted, item, write_series
from PIL import Image

LOOP = np.random.default_rng(0).integers(0, 256, (3, 16, 24, 3), "u1")
BUNDLED = Path(pydicom.__file__).parent / "data/test_files"


def write_picture(file, values, photometry="MONOCHROME2", packs=False, **tags):
    image = item(SOPClassUID=pydicom.uid.SecondaryCaptureImageStorage, Modality="US")
    image.set_pixel_data(values, photometry, 8 * values.itemsize)
    image.update({"SeriesInstanceUID": "1.9"} | tags)
    if packs:
        image.compress(pydicom.uid.RLELossless)
    file.parent.mkdir(parents=True, exist_ok=True)
    image.save_as(file, enforce_file_format=True)
    return file


def assert_has_frames(file, folder, expected):
    """`expected` is frames x rows x columns x colours."""
    values = converted(file, folder)[0]
    values = values.reshape(*values.shape[:2], len(expected), -1).transpose(2, 1, 0, 3)
    np.testing.assert_array_equal(values, expected)


def region(step, right=23, kind=1, units=(3, 3)):
    corners = {"MinX0": 0, "MinY0": 0, "MaxX1": right, "MaxY1": 15}
    return item(
        **{f"RegionLocation{name}": value for name, value in corners.items()},
        RegionSpatialFormat=kind,
        PhysicalUnitsXDirection=units[0],
        PhysicalUnitsYDirection=units[1],
        PhysicalDeltaX=step,
        PhysicalDeltaY=2 * step,
    )


@pytest.mark.parametrize(
    ("regions", "spacing", "status"),
    [
        ([region(0.02)], (0.2, 0.4), 0),
        ([region(0.5, kind=3, units=(4, 7)), region(0.02, 9), region(0.02, 5)], (0.2, 0.4), 0),
        ([region(0.01, 5), region(0.02)], (0.2, 0.4), 1),
        ([region(0.5, kind=2, units=(4, 3))], (1, 1), 0),
    ],
)
def test_ultrasound_has_the_spacing_of_its_planes(tmp_path, regions, spacing, status):
    file = write_picture(tmp_path / "a.dcm", LOOP[..., 0], SequenceOfUltrasoundRegions=regions)
    assert np.diag(converted(file, tmp_path)[1])[:2] == pytest.approx(spacing)
    run("voxtrain", "convert", file, tmp_path / "a.nii", "--strict", status=status)


@pytest.mark.parametrize("packs", [False, True])
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(251)])
def test_a_loop_has_the_channels_of_each_frame_in_turn(tmp_path, scale, packs):
    values = LOOP * scale
    values[0] = values[0, ..., :1]  # a grey frame among coloured ones
    assert_has_frames(write_picture(tmp_path / "a", values, "RGB", packs), tmp_path, values)
    grey = write_picture(tmp_path / "b", values[..., 1], packs=packs)
    assert_has_frames(grey, tmp_path, values[..., 1:2])


def test_each_frame_has_its_own_planes(tmp_path):
    planes = {"PlanarConfiguration": 1, "PixelData": LOOP.transpose(0, 3, 1, 2).tobytes()}
    assert_has_frames(write_picture(tmp_path / "a", LOOP, "RGB", **planes), tmp_path, LOOP)


@pytest.mark.parametrize(("bits", "kind", "scale"), [(16, "u2", 256), (16, "u2", 1), (8, "u1", 1)])
def test_a_palette_starts_and_ends_where_it_says(tmp_path, bits, kind, scale):
    colours = LOOP.reshape(-1, 3)[:100]
    file = write_picture(tmp_path / "a", LOOP[..., 0], "PALETTE COLOR")
    image = pydicom.dcmread(file)
    for name, table in zip(["Red", "Green", "Blue"], colours.T, strict=True):
        image.add_new(f"{name}PaletteColorLookupTableDescriptor", "US", [100, 50, bits])
        data = (table.astype(kind) * scale).tobytes()
        image.add_new(f"{name}PaletteColorLookupTableData", "OW", data)
    image.save_as(file)
    assert_has_frames(file, tmp_path, colours[np.clip(LOOP[..., 0], 50, 149) - 50])


@pytest.mark.parametrize("name", ["SC_rgb_rle_16bit_2frame", "SC_rgb_rle_32bit_2frame"])
def test_other_writers_rle_is_read_as_pydicom_reads_it(tmp_path, name):
    file = BUNDLED / f"{name}.dcm"
    assert_has_frames(file, tmp_path, pydicom.dcmread(file).pixel_array.astype("f4"))


def test_a_file_whose_tags_are_not_in_its_stated_syntax_is_whole(tmp_path):
    assert converted(BUNDLED / "SC_rgb_jpeg.dcm", tmp_path)[0].shape == (256, 256, 1, 3)


def test_what_cannot_be_read_has_its_true_cause_named(tmp_path):
    file = write_picture(tmp_path / "a.dcm", LOOP[0], "RGB")
    file.write_bytes(file.read_bytes()[:-100])
    assert "truncated" in refused("voxtrain", "inspect", file)
    file = write_picture(tmp_path / "b.dcm", LOOP[..., 0], Modality="OPT")
    assert "frames that have no positions" in refused("voxtrain", "inspect", file)
    image = pydicom.dcmread(write_picture(tmp_path / "c.dcm", LOOP, "RGB", packs=True))
    for syntax in [pydicom.uid.MPEG4HP41, pydicom.uid.HEVCMP51]:
        image.file_meta.TransferSyntaxUID = syntax
        image.save_as(tmp_path / "c.dcm")
        assert "compressed as video" in refused("voxtrain", "inspect", tmp_path / "c.dcm")


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_each_frame_of_a_loop_is_predicted_as_if_it_were_alone(tmp_path, mode):
    rows = ["image,mask"]
    for case in range(5):
        picture = Image.fromarray(np.roll(LOOP[case % 3], case)).convert(mode)
        picture.save(tmp_path / f"{case}.png")
        picture.convert("L").point(lambda value: value > 128).save(tmp_path / f"mask{case}.png")
        rows.append(f"{case}.png,mask{case}.png")
    (tmp_path / "list.csv").write_text("\n".join(rows))
    run("voxtrain", "pack", tmp_path / "list.csv", tmp_path / "store")
    run("voxtrain", "train", tmp_path / "store", tmp_path / "run", *TINY, "--steps", 2)
    for name, values, photometry in [("grey", LOOP[..., 0], "MONOCHROME2"), ("rgb", LOOP, "RGB")]:
        write_picture(tmp_path / f"in/{name}.dcm", values, photometry)
        write_picture(tmp_path / f"in/{name}-last.dcm", values[-1], photometry)
    predict = ["voxtrain", "predict", tmp_path / "run", "--probabilities"]
    # Three grey frames are not the three colours of one.
    assert "--each-frame" in refused(*predict, tmp_path / "in/grey.dcm", tmp_path / "out")
    run(*predict, tmp_path / "in", tmp_path / "out", "--each-frame")
    maps = tmp_path / "out/probabilities"
    assert len(list(maps.iterdir())) == 8
    for name in ["grey", "rgb"]:
        in_loop, alone = (
            converted(next(maps.glob(f"{name}{end}.*")), tmp_path)[0]
            for end in ["_frame-002", "-last_frame-000"]
        )
        np.testing.assert_allclose(in_loop, alone, atol=1e-5)


def listed(export, *options):
    log = run(
        "voxtrain",
        "inspect",
        export,
        "--output",
        export.parent / "a.csv",
        "--overwrite",
        *options,
        with_errors=True,
    )
    return list(csv.DictReader((export.parent / "a.csv").read_text().splitlines())), log


@pytest.mark.parametrize("photometry", ["MONOCHROME2", "RGB"])
def test_an_export_of_pictures_has_a_row_for_each(tmp_path, photometry):
    export = tmp_path / "export"
    for index, values in enumerate(LOOP if photometry == "RGB" else LOOP[..., 0]):
        file = export / f"{index // 2}/study/{index}"
        write_picture(file, values, photometry, Modality="DX", PatientID=f"secret{index // 2}")
    rows, _ = listed(export)
    assert [row["image"][-1] for row in rows] == ["0", "1", "2"]
    assert rows[0]["group"] == rows[1]["group"] != rows[2]["group"]
    assert len({row["case"] for row in rows}) == 3

    write_series(export / "ct")
    volumes, log = listed(export)
    assert [row["modality"] for row in volumes] == ["CT"]
    assert "3 DX pictures" in log
    assert listed(export, "--channel-names", "DX")[0] == rows


def test_an_export_of_pictures_is_predicted_under_its_manifests_names(tmp_path, store):
    for index, values in enumerate(LOOP[..., 0]):
        write_picture(tmp_path / f"export/{index // 2}/{index}", values, Modality="DX")
    run("voxtrain", "train", store, tmp_path / "run", *TINY, "--steps", 1)
    run("voxtrain", "predict", tmp_path / "run", tmp_path / "export", tmp_path / "out")
    names = {file.name.split(".")[0] for file in (tmp_path / "out").glob("series-*")}
    assert names == {row["case"] for row in listed(tmp_path / "export")[0]}
    assert len(names) == 3
