"""Which voxels an RTSTRUCT's outlines hold, on their own series and on any other grid."""

import nibabel
import numpy as np
import pydicom
import pytest
from conftest import refused, run
from contour_files import (
    PET,
    UNEVEN,
    areas,
    column,
    outline,
    place,
    square,
    write_drawing,
    write_stack,
)
from dicom_files import item

EVEN = range(0, 48, 3)


def nifti_copy(scan):
    run("voxtrain", "convert", scan, scan.with_suffix(".nii"))
    return scan.with_suffix(".nii")


def is_inside(points, corners):
    """By the angle that the outline turns through, seen from each point."""
    rays = (corners @ [1, 1j])[None] - (points @ [1, 1j])[:, None]
    return np.abs(np.angle(np.roll(rays, 1, 1) / rays).sum(1)) > np.pi


def distance_to(points, corners):
    starts = corners @ [1, 1j]
    along = ((points @ [1, 1j])[:, None] - starts) / (np.roll(starts, 1) - starts)
    return (np.abs(along - along.real.clip(0, 1)) * np.abs(np.roll(starts, 1) - starts)).min(1)


def star(random, least, most):
    angles = (np.arange(9) + random.uniform(0, 0.5, 9)) * 2 * np.pi / 9
    return 12 + random.uniform(least, most, (9, 1)) * np.c_[np.cos(angles), np.sin(angles)]


def turned(random):
    axes = np.linalg.qr(np.eye(3) + random.normal(0, 0.3, (3, 3)))[0]
    axes *= np.sign(np.diag(axes))
    return np.array([axes[0], axes[1], np.cross(axes[0], axes[1])])


@pytest.mark.parametrize("seed", range(16))
def test_any_drawing_on_any_grid_equals_a_plain_reference(tmp_path, seed):
    random = np.random.default_rng(seed)
    axes = turned(random) if seed % 4 else np.eye(3)
    gaps = np.repeat(random.choice([1.0, 1.5, 2.5, 3.0, 5.0], 3), 4)
    levels = np.r_[0, np.cumsum(gaps)]
    drawn = list(range(1, 12))
    # Only the list of images can tell a gap in the structure from one in the series.
    is_listed = seed % 2 == 1
    if is_listed:
        drawn.remove(6)
    rings = {i: [star(random, 6, 11), star(random, 1, 4)][: random.integers(1, 3)] for i in drawn}
    structures = {
        "a": [outline(one, levels[i], axes=axes, image=i) for i in drawn for one in rings[i]],
        "copied": column(np.arange(2.3, 9, 0.7), axes=axes),
    }
    file = write_drawing(tmp_path, structures, range(len(levels)) if is_listed else ())
    own = write_stack(tmp_path / "ct", levels, axes=axes)
    other_axes = turned(random) if seed % 3 else axes
    other = write_stack(tmp_path / "pet", np.arange(-3.1, 40, 1.7), PET, other_axes, 1.3, (-3, -3))
    for scan in (own, nifti_copy(own), other):
        mask, _ = place(file, scan)
        indices = np.indices(mask.shape).reshape(3, -1).T
        points = nibabel.affines.apply_affine(mask.affine, indices) * [-1, -1, 1] @ axes.T
        away = np.abs(points[:, 2:] - levels)
        expected = np.zeros(len(points), bool)
        is_a_tie = np.diff(np.sort(away)[:, :2])[:, 0] < 0.005
        for i, outlines in rings.items():
            near = away.argmin(1) == i
            for corners in outlines:
                expected[near] ^= is_inside(points[near, :2], corners)
                is_a_tie[near] |= distance_to(points[near, :2], corners) < 0.002
        assert expected[~is_a_tie].sum() > 100
        np.testing.assert_array_equal(mask.get_fdata().ravel()[~is_a_tie], expected[~is_a_tie])


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    nifti_copy(write_stack(folder / "ct", EVEN))
    write_stack(folder / "pet", np.arange(46) + 0.2, PET)
    return folder


def levels_on_the_pet(file, scans):
    return np.flatnonzero(areas(place(file, scans / "pet")[0])).tolist()


@pytest.mark.parametrize(
    "others", [[], EVEN, np.arange(6.5, 20, 3), np.arange(7.5, 20, 3), range(30), [7]]
)
def test_other_structures_change_nothing(scans, tmp_path, others):
    file = write_drawing(tmp_path, {"b": column(others), "a": column([6, 9, 12, 15])})
    assert levels_on_the_pet(file, scans) == list(range(5, 17))


@pytest.mark.parametrize(
    ("levels", "others", "expected"),
    [
        (UNEVEN[1:-1], [], range(2, 39)),
        ([3, 6, 9, 30, 33], [], [*range(2, 11), *range(29, 35)]),
        ([3, 6, 21, 39, 42], [], [*range(2, 8), *range(20, 23), *range(38, 44)]),
        ([3, 6, 12, 15], EVEN, [*range(2, 8), *range(11, 17)]),
        ([3, 6, 15, 18], [0, 3, 6, 15, 18, 21], range(2, 20)),
        ([6, 36], EVEN, [*range(5, 8), *range(35, 38)]),
        ([21], [3, 6, 9], range(20, 23)),
        ([3, 6, 12, 18, 21], EVEN, [*range(2, 8), *range(11, 14), *range(17, 23)]),
        ([3, 18], EVEN, [*range(2, 5), *range(17, 20)]),
    ],
)
def test_a_wide_gap_in_the_series_is_shared_and_one_in_the_structure_is_not(
    scans, tmp_path, levels, others, expected
):
    file = write_drawing(tmp_path, {"a": column(levels), "body": column(others)})
    assert levels_on_the_pet(file, scans) == list(expected)


def test_a_file_may_say_how_thick_its_planes_are(scans, tmp_path):
    planes = {"SourcePixelPlanesCharacteristicsSequence": [item(SpacingBetweenSlices=3)]}
    file = write_drawing(tmp_path, {"a": column([6, 12])}, roi=planes)
    assert levels_on_the_pet(file, scans) == [5, 6, 7, 11, 12, 13]
    slabs = column([6, 12], ContourSlabThickness=2, ContourOffsetVector=[0, 0, 1])
    assert levels_on_the_pet(write_drawing(tmp_path, {"a": slabs}), scans) == [6, 7, 12, 13]


def test_skipped_slices_stay_empty_and_are_warned_of_where_they_matter(scans, tmp_path):
    structures = {"a": column([3, 9, 15]), "body": column(EVEN), "two": column([3, 6, 36, 39])}
    file = write_drawing(tmp_path, structures)
    mask, log = place(file, scans / "ct")
    assert areas(mask)[:7] == [0, 100, 0, 100, 0, 100, 0]
    assert 'the outlines of "a" skip slices' in log
    copy, log = place(file, scans / "ct.nii")
    assert (areas(copy), "skip slices" in log) == (areas(mask), True)
    for name in ("body", "two"):
        assert "warning" not in place(file, scans / "ct", name)[1]


BOX = square(7.5, 17.5)


@pytest.mark.parametrize(
    ("kind", "outlines", "area"),
    [
        ("CLOSED_PLANAR", [square(10, 14)], 25),
        ("CLOSED_PLANAR", [np.add(square(10, 14), 0.004)], 25),
        ("CLOSED_PLANAR", [[(10, 6), (14, 10), (10, 14), (6, 10)]], 41),
        ("CLOSED_PLANAR", [square(8, 14), square(10, 12)], 48),
        ("CLOSED_PLANAR", [[(5, 5)]], 1),
        ("CLOSED_PLANAR", [[(5, 5), (9, 5)], [(2, 8), (2, 10), (2, 9)], [(12, 12), (15, 15)]], 12),
        ("CLOSED_PLANAR", [BOX, BOX], 100),
        ("CLOSED_PLANAR", [BOX, square(7.6, 17.4)], 100),
        ("CLOSED_PLANAR", [BOX, BOX[::-1], [*BOX[1:], *BOX[:2]], np.add(BOX, 0.003)], 100),
        ("CLOSED_PLANAR", [BOX, square(9.5, 12.5)] * 2, 91),
        ("CLOSED_PLANAR", [BOX, square(7.5, 12.5)], 75),
        ("CLOSED_PLANAR", [BOX, square(12.5, 22.5)], 175),
        ("INTERPOLATED_PLANAR", [BOX], 100),
        ("CLOSEDPLANAR_XOR", [BOX, square(12.5, 22.5)], 150),
        ("CLOSEDPLANAR_XOR", [BOX, BOX, square(1.5, 3.5)], 4),
    ],
)
def test_what_the_outlines_of_a_plane_hold(scans, tmp_path, kind, outlines, area):
    file = write_drawing(tmp_path, {"a": [outline(one, 3, kind) for one in outlines]})
    for scan in ("ct", "ct.nii"):
        assert areas(place(file, scans / scan)[0]) == [0, area] + [0] * 14


def test_a_traced_ring_one_pixel_wide_keeps_its_hole(scans, tmp_path):
    path = [(10, 6), (14, 10), (10, 14), (6, 10)]
    rings = {"a": [outline(path, 3), outline(path[::-1], 3)]}
    file = write_drawing(tmp_path, rings, ManufacturerModelName="rt-utils")
    assert sum(areas(place(file, scans / "ct")[0])) == 16


@pytest.mark.parametrize("syntax", ["1.2.840.10008.1.2.1.99", "1.2.840.10008.1.2.2"])
def test_deflated_and_big_endian_files(scans, tmp_path, syntax):
    drawing = pydicom.dcmread(file := write_drawing(tmp_path, {"a": column([3])}))
    list(drawing.iterall())  # so that every value is decoded, and can be encoded anew
    drawing.file_meta.TransferSyntaxUID = syntax
    pydicom.dcmwrite(file, drawing, implicit_vr=False, little_endian=syntax.endswith("99"))
    assert sum(areas(place(file, scans / "ct")[0])) == 100
    file.write_bytes(file.read_bytes()[:-30])
    assert "damaged" in refused("voxtrain", "inspect", file)


def test_an_unknown_type_is_named_and_spoils_only_its_structure(scans, tmp_path):
    file = write_drawing(tmp_path, {"a": column([3]), "b": column([3], kind="SPLINE")})
    assert sum(areas(place(file, scans / "ct")[0])) == 100
    log = refused("voxtrain", "convert", file, tmp_path / "o.nii", "--like", scans / "ct")
    assert '"b" has outlines of the unknown type SPLINE' in log


def test_a_converted_mask_has_the_affine_of_its_scan_as_nifti(scans, tmp_path):
    file = write_drawing(tmp_path, {"a": column([3])})
    copy = nibabel.load(scans / "ct.nii")
    np.testing.assert_array_equal(place(file, scans / "ct")[0].affine, copy.affine)
    flipped = copy.slicer[::-1]
    nibabel.save(flipped, tmp_path / "flipped.nii")
    np.testing.assert_array_equal(place(file, tmp_path / "flipped.nii")[0].affine, flipped.affine)
