"""Seeded pictures in every layout, held to what tifffile and Pillow make of them."""

import json
import struct

import h5py
import nibabel
import numpy as np
import pytest
import tifffile
from conftest import TINY, refused, run
from picture_files import COLOUR, GREY, LABELS, as_read, save_dicom, with_palette
from PIL import Image, ImageOps, PngImagePlugin

TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]


def as_stack(path):
    """Slices, rows, columns and perhaps channels."""
    run("voxtrain", "convert", path, out := path.with_suffix(".nii"), "--overwrite")
    return np.asarray(nibabel.load(out).dataobj).swapaxes(0, 2)[:, ::-1, ::-1]


@pytest.mark.parametrize("seed", range(33))
def test_any_tiff_is_read_as_tifffile_wrote_it(tmp_path, seed):
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    kind, samples, pages = np.dtype(TYPES[seed % 11]), pick(1, 2, 3, 5), pick(1, 1, 4)
    least, most = (-100 if kind.kind != "u" else 0), (100 if kind.itemsize == 1 else 2000)
    values = random.integers(least, most, (pages, *random.integers(17, 50, 2), samples))
    compression, planar = pick(None, "lzw", "zlib", "packbits", "zstd"), pick(True, False)
    stored = values[..., 0] if samples == 1 else np.moveaxis(values, 3, 1) if planar else values
    tifffile.imwrite(
        path := tmp_path / "a.tif",
        stored.astype(kind),
        photometric="rgb" if samples == 3 else "minisblack",
        planarconfig=None if samples == 1 else "separate" if planar else "contig",
        compression=compression,
        predictor=compression in ("lzw", "zlib") and kind.itemsize < 8 and pick(True, False),
        byteorder=pick("<", ">"),
        bigtiff=pick(True, False),
        metadata=pick({}, None),
        **pick({"tile": (16, 32)}, {"rowsperstrip": 5}, {}),
    )
    found = as_stack(path) if pages > 1 else as_read(path)
    np.testing.assert_array_equal(found, values.squeeze())


@pytest.mark.parametrize("bits", [2, 4, 10, 12, 14, 24])
def test_tiff_of_other_depths(tmp_path, bits):
    values = np.random.default_rng(bits).integers(0, 2**bits, (9, 13))
    digits = (values[..., None] >> np.arange(bits)[::-1] & 1).reshape(9, -1)
    data = np.packbits(digits, axis=1).tobytes()
    tags = {256: 13, 257: 9, 258: bits, 262: 1, 273: 8, 279: len(data)}
    entries = b"".join(struct.pack(">HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    table = struct.pack(">H", len(tags)) + entries + bytes(4)
    (path := tmp_path / "a.tif").write_bytes(
        b"MM\0*" + struct.pack(">I", 8 + len(data)) + data + table
    )
    np.testing.assert_array_equal(as_read(path), values)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("ending", ["jpg", "png", "tif"])
def test_a_picture_is_turned_as_pillow_shows_it(tmp_path, ending, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(COLOUR).save(path := tmp_path / f"a.{ending}", exif=exif)
    np.testing.assert_array_equal(as_read(path), ImageOps.exif_transpose(Image.open(path)))


def test_imagemagicks_png_is_turned_too(tmp_path):
    exif, texts = Image.Exif(), PngImagePlugin.PngInfo()
    exif[274] = 8
    texts.add_text("Raw profile type exif", f"\nexif\n      32\n{exif.tobytes().hex()}\n")
    Image.fromarray(GREY).save(path := tmp_path / "a.png", pnginfo=texts)
    np.testing.assert_array_equal(as_read(path), np.rot90(GREY))


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.jpg", "CMYK", {}),
        ("a.jpg", "RGB", {"progressive": True}),
        ("a.tif", "CMYK", {"compression": "tiff_lzw"}),
        ("a.tif", "YCbCr", {"compression": "jpeg"}),
        ("a.tif", "RGBA", {}),
        ("a.tif", "P", {}),
        ("a.tif", "RGB", {"tiffinfo": {34665: {40961: 1}}}),
        ("a.gif", "P", {"interlace": True}),
        ("a.bmp", "RGBA", {}),
    ],
)
def test_colours_are_those_of_pillow(tmp_path, name, mode, options):
    image = Image.fromarray(COLOUR).convert(mode)
    if mode in ("CMYK", "RGBA"):
        image.putpixel((3, 2), (10, 20, 30, 90))
    image.save(path := tmp_path / name, **options)
    np.testing.assert_allclose(as_read(path), Image.open(path).convert("RGB"), atol=1)


def test_bmp_in_runs_and_in_sixteen_bits(tmp_path):
    def saved(name, bits, packing, table, data):
        head = struct.pack("<IiiHHI20x", 40, 6, 2, 1, bits, packing) + table
        (tmp_path / name).write_bytes(b"BM" + struct.pack("<8xI", 14 + len(head)) + head + data)
        return tmp_path / name

    palette = np.random.default_rng(0).bytes(1024)
    for path in (
        saved("8.bmp", 8, 1, palette, bytes([3, 7, 0, 3, 1, 2, 3, 0, 0, 0, 6, 9, 0, 1])),
        saved("4.bmp", 4, 2, palette[:64], bytes([6, 0x12, 0, 0, 0, 4, 0x34, 0x56, 2, 0x78, 0, 1])),
        saved("565.bmp", 16, 3, struct.pack("<3I", 0xF800, 0x7E0, 0x1F), palette[:24]),
        saved("555.bmp", 16, 0, b"", palette[:24]),
    ):
        np.testing.assert_array_equal(as_read(path), Image.open(path).convert("RGB"), path.name)


def test_what_the_pages_of_a_tiff_are(tmp_path):
    stack = np.random.default_rng(0).integers(0, 4000, (6, 21, 34), np.uint16)
    for options in ({"imagej": True}, {}):
        tifffile.imwrite(path := tmp_path / "one.tif", stack, truncate=True, **options)
        np.testing.assert_array_equal(as_stack(path), stack)
        path.write_bytes(path.read_bytes()[:-2000])
        assert "ends early" in refused("voxtrain", "inspect", path)
    tifffile.imwrite(path := tmp_path / "c.tif", stack[:2], imagej=True, metadata={"axes": "CYX"})
    np.testing.assert_array_equal(as_read(path), np.moveaxis(stack[:2], 0, 2))
    assert "2x21x34" in run("voxtrain", "inspect", path, "--source-axes", "zyx")
    tifffile.imwrite(path := tmp_path / "a.ome.tif", stack)
    np.testing.assert_array_equal(as_stack(path), stack)
    np.testing.assert_array_equal(as_read(path, "--source-axes", "cyx"), np.moveaxis(stack, 0, 2))
    tifffile.imwrite(path := tmp_path / "4.tif", stack[:4], photometric="rgb", planarconfig=2)
    np.testing.assert_array_equal(as_read(path), np.moveaxis(stack[:4], 0, 2))
    with tifffile.TiffWriter(path := tmp_path / "thumbnail.tif") as writer:
        writer.write(COLOUR[::4, ::4], subfiletype=1)
        writer.write(GREY)
    np.testing.assert_array_equal(as_read(path), GREY)


def test_white_as_zero_inverts_an_image_and_not_a_mask(tmp_path):
    tifffile.imwrite(image := tmp_path / "image.tif", GREY, photometric="miniswhite")
    np.testing.assert_array_equal(as_read(image), Image.open(image))
    tifffile.imwrite(mask := tmp_path / "mask.tif", LABELS > 1)
    np.testing.assert_array_equal(as_read(mask, "--like", image), LABELS > 1)


def disc(centre=20):
    y, x = np.mgrid[:48, :64]
    return (np.hypot(y - 20, x - centre) < 11).astype(np.uint8)


def test_soft_edges_are_no_labels(tmp_path):
    Image.fromarray(disc()).save(image := tmp_path / "image.png")
    hard = Image.fromarray(255 * disc())
    hard.save(tmp_path / "a.jpg", quality=90)
    hard.save(tmp_path / "b.tif", compression="jpeg")
    Image.open(tmp_path / "a.jpg").save(tmp_path / "c.png")
    hard.resize((128, 96), Image.NEAREST).resize((64, 48), Image.BILINEAR).save(tmp_path / "d.png")
    hard.save(tmp_path / "best.jpg", quality=100)
    Image.open(tmp_path / "best.jpg").save(tmp_path / "e.png")
    hard.save(tmp_path / "f.gif")
    for name in ("a.jpg", "b.tif", "c.png", "d.png", "e.png", "f.gif"):
        np.testing.assert_array_equal(as_read(tmp_path / name, "--like", image), hard, name)

    (halved := Image.fromarray(255 * disc().repeat(2, 0).repeat(2, 1)).rotate(9).reduce(2)).save(
        mask := tmp_path / "g.png"
    )
    np.testing.assert_array_equal(as_read(mask, "--like", image), 255 * (np.asarray(halved) > 127))
    two = Image.fromarray(255 * disc() + 128 * disc(46)).resize((97, 71), Image.NEAREST)
    two.resize((64, 48), Image.BILINEAR).save(mask := tmp_path / "two.png")
    assert "soft edges" in refused("voxtrain", "convert", mask, tmp_path / "o.nii", "--like", image)
    dots, tiles = np.zeros((48, 64), np.uint8), np.arange(192, dtype=np.uint8).reshape(12, 16)
    dots[::4, ::4] = tiles
    lines = 255 * disc()
    lines[3], lines[40] = 64, 128
    for name, labels in (
        ("dots", dots),
        ("lines", lines),
        ("tiles", tiles.repeat(4, 0).repeat(4, 1)),
    ):
        Image.fromarray(labels).save(mask := tmp_path / f"{name}.png")
        np.testing.assert_array_equal(as_read(mask, "--like", image), labels, name)


def pack_masks(folder, masks, how=run):
    for i, mask in enumerate(masks):
        Image.fromarray(100 * disc(15 + i) + 9).save(folder / f"{i}.png")
        mask.save(folder / f"m{i}.png")
    rows = "".join(f"{i}.png,m{i}.png\n" for i in range(len(masks)))
    (folder / "m.csv").write_text("image,mask\n" + rows)
    return how("voxtrain", "pack", "m.csv", "store", cwd=folder, with_errors=True)


def test_an_optimisers_palette_is_read_by_its_colours(tmp_path):
    labels, colours = disc() + 2 * disc(46), np.array([[0, 0, 0], [255, 0, 0], [0, 255, 0]], "u1")
    masks = [
        with_palette(np.argsort(order).astype("u1")[labels], colours[order].ravel().tolist())
        for order in ([1, 2, 0], [2, 0, 1], [0, 1, 2], [0, 2, 1])
    ]
    assert "3: its mask's palette" in pack_masks(tmp_path, masks, refused)
    pack_masks(tmp_path, masks[:3])
    for i in range(3):
        found = as_read(tmp_path / f"m{i}.png", "--like", tmp_path / "0.png")
        np.testing.assert_array_equal(found, labels)


def test_two_colours_do_not_become_one_label(tmp_path):
    masks = [
        with_palette(disc(), (0, 0, 0, *colour)) for colour in [(255, 0, 0)] * 2 + [(0, 255, 0)]
    ]
    assert "colour of label 1" in pack_masks(tmp_path, masks, refused)


def test_a_mask_on_its_side_is_never_stretched(tmp_path):
    Image.fromarray(GREY).save(image := tmp_path / "image.png")
    Image.fromarray(LABELS.T).save(mask := tmp_path / "mask.png")
    assert "on its side" in refused(
        "voxtrain", "convert", mask, tmp_path / "o.nii", "--like", image
    )


def test_pictures_without_a_spacing_are_measured_in_pixels(tmp_path):
    def voxtrain(*words, how=run):
        return how("voxtrain", *words, cwd=tmp_path)

    assert " px " in pack_masks(tmp_path, [Image.fromarray(disc(15 + i)) for i in range(6)])
    voxtrain("train", "store", "run", "--steps", 2, *TINY)
    voxtrain("predict", "run", "m.csv", "out", "--uncertainty")
    header, *rows = (tmp_path / "out/cases.csv").read_text().splitlines()
    assert header.endswith("volume_label 1_px")
    name, _, area = rows[0].split(",")
    assert int(area) == np.sum(Image.open(tmp_path / f"out/{name}.png"))
    for text in (
        voxtrain("evaluate", "out", "m.csv", "--json"),
        voxtrain("summary", "run", "--json"),
    ):
        scores = json.loads(text)
        assert (scores["units"], scores["labels"]["1"]["reference_volume"]) == ("px", disc().sum())
    assert "hd95_px" in (tmp_path / "run/scores.csv").read_text()
    assert "mL" not in (tmp_path / "run/report.html").read_text().partition("<img")[0]
    with h5py.File(tmp_path / "run/results.h5") as results:
        assert results["validation/in_pixels"][0] == 1
    assert "HD95 mm" in voxtrain("evaluate", "out", "m.csv", "--source-spacing", 0.5)

    assert " px " in voxtrain(
        "pack", "m.csv", "same", "--plan-from", "run", "--source-spacing", 0.1
    )
    voxtrain("pack", "m.csv", "fine", "--source-spacing", 0.1)
    voxtrain("train", "fine", "tuned", "--init-from", "run", "--steps", 1, *TINY)
    with h5py.File(tmp_path / "tuned/model.h5") as model:
        assert json.loads(model.attrs["plan"])["spacing"][1:] == pytest.approx([0.1, 0.1])

    save_dicom(tmp_path / "x.dcm", 50 * disc(), "MONOCHROME2", PixelSpacing=[0.5, 0.5])
    Image.fromarray(50 * disc()).save(tmp_path / "x.png")
    for ending in ("dcm", "png"):
        voxtrain("predict", "run", f"x.{ending}", ending, "--probabilities")
    maps = [nibabel.load(tmp_path / to / "probabilities/x.nii.gz") for to in ("dcm", "png")]
    np.testing.assert_array_equal(maps[0].get_fdata(), maps[1].get_fdata())
    (tmp_path / "mixed.csv").write_text("image,mask\nx.dcm,m0.png\n1.png,m1.png\n")
    assert "--source-spacing" in voxtrain("pack", "mixed.csv", "mixed", how=refused)
    assert "0.500 mm" in voxtrain("pack", "mixed.csv", "mixed", "--source-spacing", 0.5)
