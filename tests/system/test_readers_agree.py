"""Seeded random scans, which voxtrain must read as pydicom, nibabel and SimpleITK do."""

import json

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
from conftest import run
from dicom_files import converted, write_series
from scipy.spatial.transform import Rotation

LPS_TO_RAS = np.diag([-1.0, -1, 1, 1])


def random_axes(random):
    """Oblique, but not so near 45 degrees that two readers might order the axes differently."""
    square = np.eye(3)[random.permutation(3)] * random.choice([-1, 1], 3)
    return Rotation.from_rotvec(random.uniform(-0.3, 0.3, 3)).as_matrix() @ square


def as_itk_reads(image):
    affine = np.eye(4)
    affine[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    affine[:3, 3] = image.GetOrigin()
    return SimpleITK.GetArrayFromImage(image).T, LPS_TO_RAS @ affine


def assert_same(ours, theirs):
    values, affine = theirs
    expected = nibabel.as_closest_canonical(nibabel.Nifti1Image(values.astype(float), affine))
    np.testing.assert_allclose(ours[0], expected.get_fdata(), rtol=1e-5, atol=1e-3)
    np.testing.assert_allclose(ours[1], expected.affine, atol=2e-3)


def recompress(file, compressor):
    """With the pixels as GDCM's encoder writes them, and our own tags."""
    tags = pydicom.dcmread(file)
    SimpleITK.WriteImage(
        SimpleITK.GetImageFromArray(tags.pixel_array),
        file.with_suffix(".dcm"),
        useCompression=True,
        compressor=compressor,
    )
    packed = pydicom.dcmread(file.with_suffix(".dcm"))
    file.with_suffix(".dcm").unlink()
    tags["PixelData"] = packed["PixelData"]
    tags.file_meta.TransferSyntaxUID = packed.file_meta.TransferSyntaxUID
    assert tags.file_meta.TransferSyntaxUID.is_compressed
    tags.save_as(file)


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize(
    "syntax",
    ["ExplicitVRLittleEndian", "ImplicitVRLittleEndian", "RLELossless", "JPEG2000", "JPEG"],
)
def test_dicom(tmp_path, syntax, signed):
    for bits in (8, 12, 13, 16):
        random = np.random.default_rng([bits, signed, *syntax.encode()])
        low = -(2 ** (bits - 1)) if signed else 0
        stored = random.integers(low, low + 2**bits, (3, 34, 36)).astype(
            f"{'i' if signed else 'u'}{1 if bits == 8 else 2}"
        )
        stored[0, 0, :2] = low, low + 2**bits - 1
        axes, spacing = random_axes(random), random.uniform(0.4, 3, 3).round(3)
        axes[:, 2] = np.cross(axes[:, 0], axes[:, 1])
        affine = np.eye(4)
        affine[:3] = np.c_[axes * spacing, random.uniform(-99, 99, 3)]
        slope, intercept = random.choice([1, 0.5, 2.25]), random.choice([0, -1024])

        def change(image, i):
            image.set_pixel_data(stored[i], "MONOCHROME2", bits)  # noqa: B023
            image.update(tags_of(affine, i, slope, intercept))  # noqa: B023
            if syntax == "RLELossless":
                image.compress(pydicom.uid.RLELossless)
            elif "JPEG" not in syntax:
                image.file_meta.TransferSyntaxUID = getattr(pydicom.uid, syntax)

        files = write_series(tmp_path / str(bits), range(3), change)
        plain = [pydicom.dcmread(file) for file in files]
        values = np.stack([pydicom.pixels.apply_modality_lut(d.pixel_array, d) for d in plain])
        for file in files if "JPEG" in syntax else []:
            recompress(file, syntax)
        ours = converted(tmp_path / str(bits), tmp_path)
        assert_same(ours, (values.T, LPS_TO_RAS @ affine))
        if "JPEG" not in syntax:
            series = SimpleITK.ReadImage(files, SimpleITK.sitkFloat64, "GDCMImageIO")
            assert_same(ours, as_itk_reads(series))


def tags_of(affine, index, slope, intercept):
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    return {
        "ImagePositionPatient": list((affine @ [0, 0, index, 1])[:3].round(6)),
        "ImageOrientationPatient": list((affine[:3, :2] / spacing[:2]).T.ravel().round(8)),
        "PixelSpacing": list(spacing[1::-1].round(6)),
        "RescaleSlope": float(slope),
        "RescaleIntercept": float(intercept),
    }


@pytest.mark.parametrize("seed", range(12))
def test_nifti_nrrd_and_metaimage(tmp_path, seed):
    random = np.random.default_rng(seed)
    kind = np.dtype(["u1", "i1", "i2", "u2", "i4", "f4"][seed % 6])
    values = random.uniform(0 if kind.kind == "u" else -120, 120, (5, 6, 7)).astype(kind)
    affine = np.eye(4)
    affine[:3] = np.c_[random_axes(random) * random.uniform(0.3, 4, 3), random.uniform(-99, 99, 3)]
    image = nibabel.Nifti1Image(values, None)
    (image.set_qform if seed % 3 == 0 else image.set_sform)(affine, 1)
    image.header.set_zooms(np.linalg.norm(affine[:3, :3], axis=0))
    nibabel.save(image, tmp_path / "a.nii.gz")
    by_itk = SimpleITK.ReadImage(tmp_path / "a.nii.gz")
    other = tmp_path / ["a.nrrd", "a.mha"][seed % 2]
    SimpleITK.WriteImage(by_itk, other, useCompression=seed % 4 < 2)
    for file in (tmp_path / "a.nii.gz", other):
        ours = converted(file, tmp_path)
        assert_same(ours, (values, affine))
        assert_same(ours, as_itk_reads(by_itk))
        assert_same(ours, as_itk_reads(SimpleITK.ReadImage(tmp_path / "out.nii.gz")))


def test_pixdim_wins_over_an_sform_of_another_scale(tmp_path):
    image = nibabel.Nifti1Image(np.ones((4, 5, 6), "i2"), np.eye(4))
    image.header.set_zooms((0.5, 0.5, 2))
    (tmp_path / "a.nii").write_bytes(image.header.binaryblock + bytes(4 + 2 * 120))
    with (tmp_path / "a.nii").open("r+b") as file:
        file.seek(108)
        file.write(np.float32(352).tobytes())
    facts = json.loads(run("voxtrain", "inspect", tmp_path / "a.nii", "--json"))
    assert facts["spacing"] == [2, 0.5, 0.5]
    assert "pixdim" in facts["warnings"][0]
    run("voxtrain", "inspect", tmp_path / "a.nii", "--strict", status=1)
