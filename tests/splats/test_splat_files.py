import gzip
import shutil
import subprocess

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree
from splat_scenes import camera, random_splats

from facemap_core import InputError
from facemap_core.formats.splats import load_splats, save_splats
from facemap_core.render.splats import SplatView

NAMES = ["a.ply", "a.compressed.ply", "a.spz"]


def columns_of(path):
    with path.open("rb") as stream:
        data = trimesh.exchange.ply.load_ply(stream)["metadata"]["_ply_raw"]["vertex"]["data"]
    return {name: np.array(data[name]) for name in data.dtype.names}


def write_ply(path, columns, encoding="binary_little_endian", kind="float", newline="\n"):
    rows = np.column_stack(list(columns.values()))
    lines = ["ply", f"format {encoding} 1.0", "comment by hand", f"element vertex {len(rows)}"]
    lines += [*(f"property {kind} {name}" for name in columns), "element face 0", "property list uchar int i"]
    lines.append("end_header")
    if encoding == "ascii":
        lines, body = lines + [" ".join(map(str, row)) for row in rows] + [""], b""
    else:
        body = rows.astype((">" if "big" in encoding else "<") + ("f8" if kind == "double" else "f4")).tobytes()
    path.write_bytes((newline.join(lines) + newline).encode() + body)
    return path


def looks_alike(first, second):
    images = [SplatView(splats.table, camera(64, 64)).image for splats in (first, second)]
    return np.abs(images[0] - images[1]).mean() < 0.01


@pytest.fixture
def saved(tmp_path):
    save_splats(splats := random_splats(40, 2), tmp_path / "source.ply")
    return splats, columns_of(tmp_path / "source.ply")


def test_the_ply_has_the_reference_layout(saved):
    splats, columns = saved
    rest, tail = (
        [f"f_rest_{k}" for k in range(24)],
        ["opacity", "scale_0", "scale_1", "scale_2", "rot_0", "rot_1", "rot_2", "rot_3"],
    )
    assert list(columns) == ["x", "y", "z", "nx", "ny", "nz", "f_dc_0", "f_dc_1", "f_dc_2", *rest, *tail]
    assert np.array_equal(columns["f_rest_9"], splats.harmonics[:, 2, 1])  # green starts at 8


@pytest.mark.parametrize("degree", [0, 3])
@pytest.mark.parametrize("name", NAMES)
def test_round_trip(tmp_path, name, degree):
    save_splats(splats := random_splats(700, degree), tmp_path / name)
    loaded = load_splats(tmp_path / name)
    assert (len(loaded), loaded.degree) == (700, degree)
    assert np.array_equal(loaded.table, splats.table) if name == "a.ply" else looks_alike(loaded, splats)


@pytest.mark.parametrize(
    "style", [{"encoding": "ascii", "newline": "\r\n"}, {"encoding": "binary_big_endian"}, {"kind": "double"}]
)
def test_other_spellings_of_a_ply_read_the_same(tmp_path, saved, style):
    splats, columns = saved
    shuffled = dict(sorted(columns.items())) | {"label": columns["x"]}
    assert np.array_equal(load_splats(write_ply(tmp_path / "B.PLY", shuffled, **style)).table, splats.table)


def test_surfels_and_infinite_opacity_are_read(tmp_path, saved):
    columns = {name: values for name, values in saved[1].items() if name != "scale_2"}
    columns["opacity"][:2] = np.inf, -np.inf
    loaded = load_splats(write_ply(tmp_path / "flat.ply", columns))
    assert loaded.opacities[:2] == pytest.approx([1, 0], abs=1e-6)
    assert np.exp(loaded.log_scales[:, 2]).max() < 1e-9


def test_an_spz_has_y_up(tmp_path):
    save_splats(splats := random_splats(1), tmp_path / "a.spz")
    data = gzip.decompress((tmp_path / "a.spz").read_bytes())
    stored = [int.from_bytes(data[at : at + 3], "little", signed=True) / 2 ** data[13] for at in (16, 19, 22)]
    assert stored == pytest.approx(splats.positions[0] * (1, -1, -1), abs=1e-4)


@pytest.mark.parametrize("scale", [1e-5, 1e5])
def test_spz_refuses_what_it_would_clip(tmp_path, scale):
    with pytest.raises(InputError, match="SPZ cannot hold"):
        save_splats(random_splats(50).moved(scale, np.zeros(3)), tmp_path / "a.spz")


@pytest.mark.skipif(not shutil.which("splat-transform"), reason="needs the npm package @playcanvas/splat-transform")
@pytest.mark.parametrize("name", NAMES)
def test_playcanvas_agrees_in_both_directions(tmp_path, name):
    splats = random_splats(700, 2)
    save_splats(splats, tmp_path / name)
    save_splats(splats, tmp_path / "plain.ply")
    for source, output in ((name, "from_ours.ply"), ("plain.ply", f"their_{name}")):
        subprocess.run([shutil.which("splat-transform"), "-q", "-g", "cpu", source, output], cwd=tmp_path, check=True)
        loaded = load_splats(tmp_path / output)
        match = KDTree(loaded.positions).query(splats.positions)[1]
        assert looks_alike(loaded, splats)
        assert np.abs(loaded.harmonics[match] - splats.harmonics).max() < 0.08


@pytest.mark.parametrize("kept", [0.002, 0.05, 0.6, 0.99])
@pytest.mark.parametrize("name", NAMES)
def test_a_truncated_file_gets_one_line(tmp_path, cli, name, kept):
    save_splats(random_splats(700), path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    assert cli("splats", path, "-o", tmp_path / "out.ply", "--count", 5).refused(name, "cut short")


def test_bad_splats_get_one_line(tmp_path, cli, saved):
    columns = saved[1]

    def reduce(columns, count=5, **style):
        source = write_ply(tmp_path / "bad.ply", columns, **style)
        return cli("splats", source, "-o", tmp_path / "out.ply", "--count", count)

    assert reduce({axis: columns[axis] for axis in "xyz"}).refused("bad.ply", "plain point cloud")
    assert reduce({k: v for k, v in columns.items() if k != "opacity"}).refused("no opacity")
    assert reduce(columns | {"y": np.r_[np.nan, columns["y"][1:]]}).refused("NaN", "1 of 40")
    assert reduce(columns | {"opacity": np.full(40, np.nan)}, encoding="ascii").refused("NaN", "40 of 40")
    assert reduce({name: values[:0] for name, values in columns.items()}).refused("no splats")
    assert reduce(columns, 41).refused("bad.ply", "--count is 41", "only 40")
    assert not (tmp_path / "out.ply").exists()


def test_a_header_past_the_limit_is_refused_unread(tmp_path, saved):
    path = tmp_path / "source.ply"
    path.write_bytes(path.read_bytes().replace(b"vertex 40", b"vertex 900000000"))
    with pytest.raises(InputError, match="past the limit"):
        load_splats(path)
