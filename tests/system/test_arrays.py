"""Arrays as h5py and NumPy save them."""

import json

import h5py
import nibabel
import numpy as np
import pytest
import scipy.io
from conftest import TINY, refused, run, save_scan
from dicom_files import converted

IMAGES = np.random.default_rng(0).integers(1, 100, (6, 8, 9, 10))
MASKS = IMAGES > 70


def save_h5(path, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("a b/images", data=IMAGES, **options)
        file["a b/masks"] = MASKS
    return f"{path}:a b/images"


def save_virtual(path):
    save_h5(path.with_name("source.h5"))
    layout = h5py.VirtualLayout(IMAGES.shape, IMAGES.dtype)
    layout[:] = h5py.VirtualSource("source.h5", "a b/images", IMAGES.shape)
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("images", layout)
    return path


def saved(path, save, *array, **arrays):
    save(path, *array, **arrays)
    return path


WAYS = {
    "contiguous": lambda to: save_h5(to / "a.h5", dtype=">f8"),
    "half": lambda to: save_h5(to / "a.hdf5", dtype="f2"),
    "chunks across cases": lambda to: save_h5(
        to / "a.h5", chunks=(4, 3, 3, 3), compression="gzip", shuffle=True, fletcher32=True
    ),
    "scaled": lambda to: save_h5(to / "a.h5", dtype="u1", scaleoffset=0),
    "virtual": lambda to: save_virtual(to / "a.h5"),
    "npy": lambda to: saved(to / "a.npy", np.save, IMAGES.astype(">i2")),
    "Fortran's order": lambda to: saved(to / "a.npy", np.save, np.asfortranarray(IMAGES)),
    "npz": lambda to: f"{saved(to / 'a.npz', np.savez, masks=MASKS, images=IMAGES)}:images",
    "deflated npz": lambda to: saved(to / "a.npz", np.savez_compressed, IMAGES.astype("f4")),
}


@pytest.mark.parametrize("way", WAYS)
def test_an_entry_is_the_same_however_it_was_saved(tmp_path, way):
    values, affine = converted(f"{WAYS[way](tmp_path)}[5]", tmp_path, "--source-spacing", "3x2x1")
    np.testing.assert_array_equal(values, IMAGES[5].T)
    np.testing.assert_array_equal(affine, np.diag([1, 2, 3, 1]))


@pytest.mark.parametrize(("key", "factor"), [("spacing", 1), ("element_size_um", 1000)])
@pytest.mark.parametrize("axes", ["czyx", "xyzc", "ycxz"])
def test_axes_in_any_order_keep_their_spacing(tmp_path, axes, key, factor):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["image"] = np.einsum(f"czyx->{axes}", IMAGES)
        file["image"].attrs[key] = [factor * " xyz".index(axis) for axis in axes if axis != "c"]
    assert "--source-axes" in refused("voxtrain", "convert", tmp_path / "a.h5", tmp_path / "a.nii")
    run("voxtrain", "convert", tmp_path / "a.h5", tmp_path / "a.nii", "--source-axes", axes)
    image = nibabel.as_closest_canonical(nibabel.load(tmp_path / "a.nii"))
    np.testing.assert_array_equal(image.get_fdata(), IMAGES.T)
    np.testing.assert_array_equal(image.affine, np.diag([1, 2, 3, 1]))


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_row_that_inspect_shows_packs_as_the_same_scans_in_nifti_do(tmp_path, ranks):
    save_h5(tmp_path / "a.h5", chunks=(1, 8, 9, 10), compression="gzip")
    facts = json.loads(run("voxtrain", "inspect", tmp_path / "a.h5", "--json"))
    assert facts["manifest"] == "image,mask\na.h5:a b/images[*],a.h5:a b/masks[*]\n"
    (tmp_path / "arrays.csv").write_text(facts["manifest"])
    rows = ["image,mask"]
    for i in range(6):
        image = save_scan(tmp_path / f"a_{i:06}.nii", IMAGES[i].astype("i2"))
        rows.append(f"{image},{save_scan(tmp_path / f'{i}.nii', MASKS[i].astype('u1'))}")
    (tmp_path / "files.csv").write_text("\n".join(rows))
    losses = []
    for name in ("files", "arrays"):
        store, out = tmp_path / name, tmp_path / f"{name}-run"
        pack = ["mpirun", "-n", ranks, "voxtrain", "pack", tmp_path / f"{name}.csv", store]
        assert run(*pack, with_errors=True).count("--source-spacing") == (name == "arrays")
        run("voxtrain", "train", store, out, *TINY, "--steps", 3)
        losses.append(json.loads(run("voxtrain", "inspect", out, "--json"))["first_losses"])
    assert losses[0] == losses[1]
    run("voxtrain", "predict", out, f"{tmp_path}/a.h5:a b/images[*]", tmp_path / "masks")
    scores = run("voxtrain", "evaluate", tmp_path / "masks", tmp_path / "arrays.csv", "--json")
    assert sorted(json.loads(scores)["cases"]) == [f"a_{i:06}" for i in range(6)]


def test_classes_come_from_an_array_too(real_scans, tmp_path):
    (tmp_path / "aneurysm.h5").symlink_to(real_scans / "aneurysm.h5")
    facts = json.loads(run("voxtrain", "inspect", tmp_path / "aneurysm.h5", "--json"))
    assert facts["manifest"] == "image,class\naneurysm.h5:images[*],aneurysm.h5:labels[*]\n"
    (tmp_path / "a.csv").write_text(facts["manifest"])
    run("voxtrain", "pack", tmp_path / "a.csv", tmp_path / "store")
    with (
        h5py.File(tmp_path / "aneurysm.h5") as given,
        h5py.File(tmp_path / "store/index.h5") as index,
    ):
        np.testing.assert_array_equal(index["classes"], given["labels"][:].ravel())


@pytest.mark.parametrize("way", WAYS)
def test_a_file_that_is_cut_short_is_named(tmp_path, way):
    name = WAYS[way](tmp_path)
    (file,) = tmp_path.glob("a.*")
    file.write_bytes(file.read_bytes()[:-40])
    assert str(file) in refused("voxtrain", "inspect", f"{name}[0]")


def test_what_is_not_there_is_named(tmp_path):
    name = save_h5(tmp_path / "a.h5")
    assert "no such entry" in refused("voxtrain", "inspect", f"{name}[6]")
    assert "no dataset named a b/image;" in refused("voxtrain", "inspect", name[:-1])
    assert "a b/images, a b/masks" in refused("voxtrain", "inspect", f"{tmp_path}/a.h5[0]")
    save_virtual(tmp_path / "b.h5")
    (tmp_path / "source.h5").unlink()
    assert "source.h5, which is missing" in refused("voxtrain", "inspect", f"{tmp_path}/b.h5[0]")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_entries_come_in_any_order_and_share_their_checksum(tmp_path, save):
    values = np.random.default_rng(0).integers(1, 255, (60, 16, 16), np.uint8)
    save(tmp_path / "a.npz", x=values)
    for i, entry in enumerate(values):
        np.save(tmp_path / f"{i}.npy", entry)
    order = np.random.default_rng(1).permutation(60)
    identities = []
    for cell in ("{}.npy", "a.npz:x[{}]"):
        rows = "".join(f"c{i:02},{cell.format(at)},{i % 2}\n" for i, at in enumerate(order))
        (tmp_path / "m.csv").write_text("case,image,class\n" + rows)
        run("voxtrain", "pack", "m.csv", cell[0], cwd=tmp_path)
        identities.append(json.loads(run("voxtrain", "inspect", tmp_path / cell[0], "--json")))
    assert identities[0]["identity"] == identities[1]["identity"]

    damaged = bytearray((tmp_path / "a.npz").read_bytes())
    damaged[9000] ^= 1
    (tmp_path / "a.npz").write_bytes(damaged)
    assert "60 bad cases" in refused("voxtrain", "pack", "m.csv", "b", "--skip-bad", cwd=tmp_path)


def test_colours_may_come_first_and_a_mask_says_if_they_are_slices(tmp_path):
    colours = np.random.default_rng(0).random((3, 20, 24), "f4")
    np.savez(tmp_path / "a.npz", x=colours, flat=colours[0, ..., None] > 0.5, deep=colours > 0.5)
    np.testing.assert_array_equal(converted(f"{tmp_path}/a.npz:x", tmp_path)[0][:, :, 0], colours.T)
    for mask in ("flat", "deep"):
        (tmp_path / f"{mask}.csv").write_text(f"image,mask\na.npz:x,a.npz:{mask}")
    assert "channel 2" in run("voxtrain", "pack", "flat.csv", "flat", cwd=tmp_path)
    assert "--source-axes" in refused("voxtrain", "pack", "deep.csv", "deep", cwd=tmp_path)
    run("voxtrain", "pack", "deep.csv", "deep", "--source-axes", "zyx", cwd=tmp_path)


def test_matlabs_files(tmp_path):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["volume"], file["picture"] = IMAGES[0], IMAGES[0, 0].T
        file["all"], file["column"] = IMAGES, [[0, 1, 1, 0, 0, 1]]
    (tmp_path / "m.csv").write_text("image,class\na.mat:all[*],a.mat:column[*]")
    run("voxtrain", "pack", "m.csv", "store", cwd=tmp_path)
    with h5py.File(tmp_path / "store/index.h5") as index:
        assert index["classes"][:].tolist() == [0, 1, 1, 0, 0, 1]
    np.testing.assert_array_equal(converted(f"{tmp_path}/a.mat:volume", tmp_path)[0], IMAGES[0].T)
    picture, _ = converted(f"{tmp_path}/a.mat:picture", tmp_path)
    np.testing.assert_array_equal(picture[..., 0], IMAGES[0, 0].T)
    scipy.io.savemat(tmp_path / "b.mat", {"volume": IMAGES[0]})
    assert "-v7.3" in refused("voxtrain", "inspect", f"{tmp_path}/b.mat:volume")


def test_a_dataset_that_does_not_open_says_why(tmp_path):
    layout = h5py.VirtualLayout(IMAGES.shape, IMAGES.dtype)
    layout[:] = h5py.VirtualSource("source.h5", "renamed", IMAGES.shape)
    save_h5(tmp_path / "source.h5")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("squeezed", data=np.ones((9, 9, 9)), compression="lzf")
        file["linked"] = h5py.ExternalLink("gone.h5", "x")
        file.create_virtual_dataset("virtual", layout)
    listed = run("voxtrain", "inspect", tmp_path / "a.h5", with_errors=True)
    for name, cause in (("squeezed", "lzf"), ("linked", "a link"), ("virtual", "source.h5:")):
        assert name in listed
        assert cause in refused("voxtrain", "inspect", f"{tmp_path}/a.h5:{name}")
