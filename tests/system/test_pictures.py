"""2-D images: every format gives what Pillow or pydicom gives, and a set goes all the way."""

import json

import h5py
import nibabel
import numpy as np
import pydicom
import pytest
from conftest import TINY, refused, run
from picture_files import COLOUR, GREY, LABELS, RANDOM, as_read, save_dicom, with_palette
from PIL import Image

DEEP = RANDOM.integers(1, 65535, (21, 34), np.uint16)


@pytest.mark.parametrize("ending", ["png", "JPG", "bmp", "tif"])
def test_images_are_read_as_pillow_reads_them(tmp_path, ending):
    images = {"grey": Image.fromarray(GREY), "colour": Image.fromarray(COLOUR)}
    images["grey in colour"] = images["grey"].convert("RGB")
    if ending != "JPG":
        images["palette"] = with_palette(LABELS)
    if ending in ("png", "tif"):
        images |= {"deep": Image.fromarray(DEEP), "alpha": images["colour"].convert("RGBA")}
    for name, image in images.items():
        path = tmp_path / f"{name}.{ending}"
        image.save(path)
        saved = Image.open(path)
        expected = np.asarray(saved if name in ("grey", "deep") else saved.convert("RGB"))
        expected = expected[..., 0] if name == "grey in colour" else expected
        np.testing.assert_array_equal(as_read(path), expected, name)


@pytest.mark.parametrize("ending", ["png", "bmp", "tif"])
def test_masks_give_their_labels_however_they_are_saved(tmp_path, ending):
    Image.fromarray(COLOUR).save(image := tmp_path / "image.png")
    masks = {
        "grey": (Image.fromarray(LABELS), LABELS),
        "rgb": (Image.fromarray(LABELS).convert("RGB"), LABELS),
        "palette": (with_palette(LABELS), LABELS),
        "bits": (Image.fromarray(LABELS > 0), LABELS > 0),
    }
    for name, (mask, expected) in masks.items():
        mask.save(path := tmp_path / f"{name}.{ending}")
        np.testing.assert_array_equal(as_read(path, "--like", image), expected, name)


def test_a_palette_of_greys_holds_the_labels(tmp_path):
    Image.fromarray(GREY).save(image := tmp_path / "image.png")
    with_palette(LABELS, (0, 0, 0, 7, 7, 7, 2, 2, 2)).save(mask := tmp_path / "small.png")
    np.testing.assert_array_equal(as_read(mask, "--like", image), np.array([0, 7, 2])[LABELS])


@pytest.mark.parametrize("ending", ["png", "bmp"])
def test_white_is_one_whichever_comes_first_in_a_palette(tmp_path, ending):
    Image.fromarray(GREY).save(image := tmp_path / "image.png")
    with_palette(LABELS % 2, (255, 255, 255, 0, 0, 0)).save(mask := tmp_path / f"mask.{ending}")
    np.testing.assert_array_equal(as_read(mask, "--like", image), 1 - LABELS % 2)


def test_masks_that_would_be_misread_are_refused(tmp_path):
    Image.fromarray(GREY).save(image := tmp_path / "image.png")
    drawn = np.dstack([0 * LABELS, 255 * (LABELS > 0).astype(np.uint8)])
    for name, mask, cause in [
        ("lossy.jpg", Image.fromarray(LABELS), "JPEG"),
        ("colours.png", with_palette(LABELS).convert("RGB"), "in colours"),
        ("overlay.png", Image.fromarray(drawn), "transparency"),
    ]:
        mask.save(tmp_path / name)
        said = refused("voxtrain", "convert", tmp_path / name, tmp_path / "o.nii", "--like", image)
        assert name in said
        assert cause in said


def test_a_mask_of_another_size_is_stretched_only_if_asked(tmp_path):
    Image.fromarray(COLOUR.repeat(2, 0)).save(image := tmp_path / "image.png")
    Image.fromarray(LABELS).save(mask := tmp_path / "mask.png")
    (tmp_path / "m.csv").write_text("image,mask\nimage.png,mask.png")
    assert "--resample" in refused("voxtrain", "pack", tmp_path / "m.csv", tmp_path / "store")
    np.testing.assert_array_equal(as_read(mask, "--like", image), LABELS.repeat(2, 0))


@pytest.mark.parametrize("ending", ["png", "jpg", "bmp", "tif"])
def test_a_file_that_is_cut_short_is_refused(tmp_path, ending):
    Image.fromarray(COLOUR).save(path := tmp_path / f"cut.{ending}")
    whole = path.read_bytes()
    for length in (0, 20, len(whole) * 3 // 4):
        path.write_bytes(whole[:length])
        assert path.name in refused("voxtrain", "inspect", path)


def test_a_file_named_for_another_format_is_read(tmp_path):
    Image.fromarray(COLOUR).save(path := tmp_path / "download.jpg", "PNG")
    np.testing.assert_array_equal(as_read(path), COLOUR)


def test_dicom_pictures(tmp_path):
    plain = save_dicom(tmp_path / "a.dcm", DEEP, "MONOCHROME2", ImagerPixelSpacing=[0.2, 0.1])
    np.testing.assert_array_equal(as_read(plain), DEEP)
    assert nibabel.load(f"{plain}.nii.gz").header.get_zooms()[:2] == pytest.approx((0.1, 0.2))
    inverted = save_dicom(tmp_path / "b.dcm", GREY, "MONOCHROME1", "MG")
    np.testing.assert_array_equal(as_read(inverted), 255 - GREY)
    planes = {"PlanarConfiguration": 1, "PixelData": COLOUR.transpose(2, 0, 1).tobytes()}
    for name, photometry, tags in [("c", "RGB", {}), ("d", "RGB", planes), ("e", "YBR_FULL", {})]:
        path = save_dicom(tmp_path / name, COLOUR, photometry, "US", **tags)
        np.testing.assert_allclose(as_read(path), pydicom.dcmread(path).pixel_array, atol=1)


@pytest.fixture(scope="module")
def discs(tmp_path_factory):
    """An nnU-Net folder of red discs, in pictures of several sizes."""
    folder = tmp_path_factory.mktemp("discs")
    (folder / "imagesTr").mkdir()
    (folder / "labelsTr").mkdir()
    random = np.random.default_rng(1)
    for case in range(10):
        y, x = np.mgrid[: 30 + case, :44]
        mask = np.hypot(y - random.integers(8, 22), x - random.integers(8, 36)) < 7
        image = random.integers(20, 100, (*mask.shape, 3), np.uint8)
        image[mask, 0] += 120
        Image.fromarray(image).save(folder / f"imagesTr/d{case}_0000.png")
        Image.fromarray(mask.astype(np.uint8) * 3).save(folder / f"labelsTr/d{case}.png")
    description = {
        "channel_names": {"0": "R", "1": "G", "2": "B"},
        "labels": {"background": 0, "disc": 3},
        "file_ending": ".png",
    }
    (folder / "dataset.json").write_text(json.dumps(description))
    return folder


def test_an_nnunet_folder_of_pictures_goes_all_the_way(discs, tmp_path):
    store, trained, masks = (tmp_path / name for name in ("store", "run", "masks"))
    run("voxtrain", "pack", discs, store, "--strict")
    run(
        "voxtrain",
        "train",
        store,
        trained,
        "--steps",
        120,
        "--patch-size",
        24,
        *TINY,
        "--batch-size",
        32,
        "--channels",
        "8,16",
    )
    with h5py.File(trained / "model.h5") as model:
        network = json.loads(model.attrs["plan"])["network"]
    assert network["patch"] == [1, 24, 24]
    assert all(stage["kernel"] == [1, 3, 3] for stage in network["stages"])
    assert (trained / "report.html").read_text().count("<img") == 2 * 3  # cases by channels

    predict = ["voxtrain", "predict", trained, discs / "imagesTr", masks, "--held-out"]
    run(*predict, "--precision", "fp32")
    assert "kept 2" in run(*predict, "--precision", "fp32")
    dice = []
    for path in masks.glob("*.png"):
        ours, truth = (np.asarray(Image.open(f)) for f in (path, discs / "labelsTr" / path.name))
        dice.append(2 * np.sum((ours == 3) & (truth == 3)) / np.sum([ours == 3, truth == 3]))
    scores = run("voxtrain", "evaluate", masks, discs / "labelsTr", "--skip-missing", "--json")
    assert np.mean(dice) > 0.9
    for source in (scores, (trained / "summary.json").read_text()):
        assert json.loads(source)["mean_dice"] == pytest.approx(np.mean(dice))


def test_grey_pictures_may_be_among_coloured_ones_but_volumes_may_not(discs, phantoms, tmp_path):
    Image.open(discs / "imagesTr/d0_0000.png").convert("L").save(tmp_path / "a.png")
    rows = [f"{discs}/imagesTr/d{i}_0000.png,{i % 2}" for i in range(1, 6)]
    (manifest := tmp_path / "m.csv").write_text("\n".join(["image,class", "a.png,0", *rows]))
    assert "channel 2" in run("voxtrain", "pack", manifest, tmp_path / "store")

    volume = next((phantoms / "imagesTr").iterdir())
    manifest.write_text(f"image,class\na.png,0\n{discs}/labelsTr/d1.png,1\n{volume},0")
    assert "a volume among 2-D images" in refused("voxtrain", "pack", manifest, tmp_path / "other")


def test_numbered_pictures_are_told_from_channels(discs, tmp_path):
    run("voxtrain", "pack", discs, tmp_path / "store")
    run("voxtrain", "train", tmp_path / "store", tmp_path / "run", "--steps", 2, *TINY)

    def predicted(folder, files, only=""):
        (scans := tmp_path / folder).mkdir()
        for name, values in files.items():
            Image.fromarray(values).save(scans / name)
        run("voxtrain", "predict", tmp_path / "run", scans / only, scans / "out", "--probabilities")
        maps = sorted((scans / "out/probabilities").iterdir())
        return {path.name.partition(".")[0]: nibabel.load(path).get_fdata() for path in maps}

    coloured = predicted("tiffs", {f"c_000{i}.tif": COLOUR for i in range(3)})
    assert list(coloured) == ["c_0000", "c_0001", "c_0002"]
    apart = {f"c_000{i}.png": COLOUR[..., i].copy() for i in range(3)}
    for together in (predicted("folder", apart), predicted("file", apart, "c_0000.png")):
        np.testing.assert_array_equal(together["c"], coloured["c_0000"])
    assert list(predicted("grey", {f"g_000{i}.png": GREY for i in range(5)}, "g_0003.png")) == [
        "g_0003"
    ]

    Image.fromarray(GREY).save(tmp_path / "folder/d_0000.png")
    said = refused("voxtrain", "predict", tmp_path / "run", tmp_path / "folder", tmp_path / "out")
    assert "d_0000.png: the model needs 3 channels" in said


def test_surfaces_of_2d_masks_are_their_outlines(tmp_path):
    for folder, start in (("a", 10), ("b", 12)):
        mask = np.zeros((60, 60), np.uint8)
        mask[10:50, start : start + 40] = 1
        (tmp_path / folder).mkdir()
        Image.fromarray(mask).save(tmp_path / folder / "case.png")
    scores = json.loads(run("voxtrain", "evaluate", tmp_path / "a", tmp_path / "b", "--json"))
    assert scores["mean_hd95"] == 2
    assert scores["mean_surface_dice"] == pytest.approx(80 / 156)


def test_unet2d_learns_from_the_slices_of_volumes(store, tmp_path):
    train = ["voxtrain", "train", store, tmp_path / "run", "--model", "unet2d", "--steps", 150]
    run(*train, "--stop-after-steps", 20, "--threads", 1, status=75)
    assert "patch 1x" in run(*train, "--threads", 1, with_errors=True)
    assert json.loads((tmp_path / "run/summary.json").read_text())["mean_dice"] > 0.5
