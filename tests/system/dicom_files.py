"""Made-up DICOM series, and what the program makes of them."""

import random
import struct

import nibabel
import numpy as np
import pydicom
import pydicom.fileset
from conftest import run

VOLUME = np.arange(6 * 9 * 8, dtype="i2").reshape(6, 9, 8) - 100
SECRETS = {
    "PatientName": "Secret^Name",
    "PatientID": "secret-id",
    "SeriesDescription": "secret",
    "StudyDate": "19990817",
}


def write_series(
    folder, depths=range(0, 18, 3), change=lambda _slice, _index: None, series="1.2.3"
):
    """Names and instance numbers say nothing of the order."""
    folder.mkdir(parents=True, exist_ok=True)
    files = []
    for index, depth in enumerate(depths):
        image = pydicom.Dataset()
        image.update(
            {**SECRETS, "SeriesInstanceUID": series, "InstanceNumber": 1, "Modality": "CT"}
        )
        image.SOPClassUID = pydicom.uid.CTImageStorage
        image.ImagePositionPatient = [10, 20, depth]
        image.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
        image.PixelSpacing = [2, 0.5]
        image.set_pixel_data(VOLUME[index % 6], "MONOCHROME2", 16)
        change(image, index)
        files.append(folder / f"{random.Random(series + str(index)).getrandbits(32):x}")
        image.save_as(files[-1], enforce_file_format=True)
    return files


def converted(source, folder, *options):
    run("voxtrain", "convert", source, folder / "out.nii.gz", "--overwrite", *options)
    image = nibabel.load(folder / "out.nii.gz")
    return image.get_fdata(), image.affine


def assert_is_the_volume(source, folder, volume=VOLUME, options=()):
    values, affine = converted(source, folder, *options)
    np.testing.assert_allclose(values, volume.T[::-1, ::-1], rtol=1e-6)
    np.testing.assert_allclose(affine[:3], [[0.5, 0, 0, -13.5], [0, 2, 0, -36], [0, 0, 3, 0]])


def item(**tags):
    dataset = pydicom.Dataset()
    dataset.update(tags)
    return dataset


def write_enhanced(file, frames, depths, groups, **tags):
    """`groups(index)` gives a frame's own functional groups."""
    image = item(SOPClassUID=pydicom.uid.EnhancedMRImageStorage, SeriesInstanceUID="1.2.3")
    image.update({"Modality": "MR"} | tags)
    image.set_pixel_data(np.array(frames), "MONOCHROME2", 16)
    image.SharedFunctionalGroupsSequence = [
        item(
            PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
            PixelMeasuresSequence=[item(PixelSpacing=[2, 0.5], SliceThickness=3)],
        )
    ]
    image.PerFrameFunctionalGroupsSequence = [
        item(PlanePositionSequence=[item(ImagePositionPatient=[10, 20, depth])], **groups(index))
        for index, depth in enumerate(depths)
    ]
    image.save_as(file, enforce_file_format=True)
    return file


def siemens_header(**entries):
    header = b"SV10\4\3\2\1" + struct.pack("<2I", len(entries), 77)
    for name, values in entries.items():
        header += struct.pack("<64si4s3i", name.encode(), len(values), b"FD", 4, len(values), 77)
        for value in values:
            header += struct.pack("<4i12s", 12, 12, 77, 12, f"{value:.4f}".encode())
    return header
