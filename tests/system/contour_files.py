"""Made-up scans with contours drawn on them."""

import json
import shutil

import nibabel
import numpy as np
import pydicom
from conftest import need, run
from dicom_files import item, write_series

FRAME = "1.2.5"
CT, PET = "1.4.1", "1.4.2"
UNEVEN = [0, 3, 6, 9, 12, 18, 24, 30, 36, 42]


def as_mask(contours, scan, folder, *options):
    run("voxtrain", "convert", contours, folder / "m.nii", "--like", scan, "--overwrite", *options)
    return nibabel.as_closest_canonical(nibabel.load(folder / "m.nii")).get_fdata()


def write_scan(folder, seed=0, depths=range(0, 18, 3), shear=0):
    """Noise, on whole DICOM objects."""
    noise = np.random.default_rng(seed).integers(-900, 900, (6, 9, 8), "i2")

    def change(image, index):
        image.set_pixel_data(noise[index], "MONOCHROME2", 16)
        image.ImagePositionPatient[1] = round(20 + shear * depths[index], 3)
        image.update({"FrameOfReferenceUID": FRAME, "StudyInstanceUID": "1.2.6", "StudyID": "1"})
        image.update({"SpecificCharacterSet": "ISO_IR 100", "PatientName": "Secret^Zoë"})
        image.update({"PatientBirthDate": "", "PatientSex": "", "StudyTime": "1200"})
        image.update({"AccessionNumber": "", "SliceThickness": 3})

    return [pydicom.dcmread(file) for file in write_series(folder, depths, change, f"1.3.{seed}")]


def box(rows, columns, depth):
    """An outline around those pixels of `write_scan`."""
    (top, bottom), (left, right) = np.subtract([rows, columns], 0.5)
    corners = [(top, left), (top, right), (bottom, right), (bottom, left)]
    return [value for y, x in corners for value in (10 + 0.5 * x, 20 + 2 * y, depth)]


def write_rtstruct(file, frame=FRAME, **structures):
    rtstruct = item(SOPClassUID=pydicom.uid.RTStructureSetStorage, SOPInstanceUID="1.2.7")
    rtstruct.update({"Modality": "RTSTRUCT", "StructureSetROISequence": []})
    rtstruct.ROIContourSequence = []
    for number, (name, outlines) in enumerate(structures.items(), 1):
        rtstruct.StructureSetROISequence.append(
            item(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=frame)
        )
        contours = [item(ContourGeometricType="CLOSED_PLANAR", ContourData=one) for one in outlines]
        rtstruct.ROIContourSequence.append(
            item(ReferencedROINumber=number, ContourSequence=contours)
        )
    rtstruct.save_as(file, enforce_file_format=True, implicit_vr=True)
    return file


def as_pixels(values):
    return values[::-1, ::-1].T


def describe(file, labels, **more):
    file.write_text(json.dumps({"channel_names": {"0": "CT"}, "labels": labels} | more))
    return ["--dataset-json", file]


def installed(program):
    need("dicom-tools", shutil.which(program))
    return program


def write_stack(folder, levels, series=CT, axes=None, pixel=1, corner=(0, 0)):
    """`axes` are the directions of a row, of a column and of the stack."""
    axes = np.eye(3) if axes is None else axes

    def change(image, index):
        image.set_pixel_data(np.zeros((24, 24), "i2"), "MONOCHROME2", 16)
        image.SOPInstanceUID = image.file_meta.MediaStorageSOPInstanceUID = f"{series}.{index}"
        image.ImagePositionPatient = list(np.round([*corner, levels[index]] @ axes, 8))
        image.ImageOrientationPatient = list(np.round(axes[:2].ravel(), 10))
        image.update({"PixelSpacing": [pixel, pixel], "FrameOfReferenceUID": "1.2.5"})

    write_series(folder, levels, change, series)
    return folder


def outline(corners, level, kind="CLOSED_PLANAR", axes=None, image=None, **tags):
    points = np.c_[corners, np.full(len(corners), level)] @ (np.eye(3) if axes is None else axes)
    if image is not None:
        tags["ContourImageSequence"] = [item(ReferencedSOPInstanceUID=f"{CT}.{image}")]
    return item(ContourGeometricType=kind, ContourData=list(points.round(8).ravel()), **tags)


def square(low, high):
    return [(low, low), (high, low), (high, high), (low, high)]


def column(levels, **tags):
    return [outline(square(7.5, 17.5), level, **tags) for level in levels]


def write_drawing(folder, structures, listed=(), roi=None, **tags):
    """Drawn on the CT, whose images it has `listed`."""
    images = [item(ReferencedSOPInstanceUID=f"{CT}.{index}") for index in listed]
    study = item(
        RTReferencedSeriesSequence=[item(SeriesInstanceUID=CT, ContourImageSequence=images)]
    )
    item(
        SOPClassUID=pydicom.uid.RTStructureSetStorage,
        SOPInstanceUID="1.2.7",
        ReferencedFrameOfReferenceSequence=[item(RTReferencedStudySequence=[study])],
        StructureSetROISequence=[
            item(ROINumber=number, ROIName=name) for number, name in enumerate(structures)
        ],
        ROIContourSequence=[
            item(ReferencedROINumber=number, ContourSequence=outlines, **(roi or {}))
            for number, outlines in enumerate(structures.values())
        ],
        **tags,
    ).save_as(folder / "rs.dcm", enforce_file_format=True, implicit_vr=True)
    return folder / "rs.dcm"


def place(file, scan, name="a"):
    """The mask of one structure, and all that was said."""
    labels = describe(file.with_name("d.json"), {"background": 0, name: 1})
    output = file.with_name("m.nii")
    command = ["voxtrain", "convert", file, output, "--like", scan, "--overwrite", *labels]
    log = run(*command, with_errors=True)
    return nibabel.load(output, mmap=False), log


def areas(mask):
    return mask.get_fdata().sum((0, 1)).astype(int).tolist()
