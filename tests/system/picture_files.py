"""Made-up pictures, and what the program makes of them."""

import nibabel
import numpy as np
import pydicom
from conftest import run
from PIL import Image
from pydicom.uid import SecondaryCaptureImageStorage, generate_uid

RANDOM = np.random.default_rng(0)
GREY = RANDOM.integers(1, 255, (21, 34), np.uint8)
COLOUR = RANDOM.integers(1, 255, (21, 34, 3), np.uint8)
LABELS = RANDOM.integers(0, 3, (21, 34), np.uint8)


def as_read(path, *options):
    out = path.with_name(path.name + ".nii.gz")
    run("voxtrain", "convert", path, out, *options)
    values = np.asarray(nibabel.load(out).dataobj)
    return values[:, :, 0].swapaxes(0, 1)


def with_palette(values, colours=(0, 0, 0, 200, 0, 0, 0, 90, 250)):
    image = Image.fromarray(values)
    image.putpalette(colours)
    return image


def save_dicom(path, values, photometry, modality="DX", **tags):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = SecondaryCaptureImageStorage
    dataset.SeriesInstanceUID = generate_uid()
    dataset.Modality = modality
    dataset.set_pixel_data(values, photometry, 8 * values.itemsize)
    for name, value in tags.items():
        setattr(dataset, name, value)
    dataset.save_as(path, enforce_file_format=True)
    return path
