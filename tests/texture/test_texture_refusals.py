import numpy as np
import pytest
from texture_shapes import grain, painted, sheet, shown

import facemap_core
from facemap_core import Model

MODES = [("--size", 32), ("--quadtree",), ("--max-bytes", 5000)]


@pytest.fixture
def run(cli, tmp_path):
    def run(mesh, *arguments, source="in.gltf", output="out.glb", spoil=lambda: None):
        facemap_core.save(Model((mesh,)), tmp_path / source)
        spoil()
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        finished = cli("texture", tmp_path / source, "-o", tmp_path / output, "--no-face", *arguments)
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
        return finished

    return run


@pytest.fixture
def mesh():
    return sheet(4, material=painted(grain(64)))


@pytest.mark.parametrize("mode", MODES)
def test_no_uvs_or_no_texture(run, mode):
    assert run(sheet(4, uv=None), *mode).refused("in.gltf", "no UVs")
    assert run(sheet(4), *mode).refused("no image textures")


@pytest.mark.parametrize("source", ["in.gltf", "in.obj"])
def test_a_missing_image_is_named(run, mesh, tmp_path, source):
    assert run(mesh, *MODES[0], source=source, spoil=(tmp_path / "map.png").unlink).refused("map.png", "missing")


@pytest.mark.parametrize("mode", MODES)
def test_a_damaged_image(run, mesh, tmp_path, mode):
    image = tmp_path / "map.png"
    assert run(mesh, *mode, spoil=lambda: image.write_bytes(image.read_bytes()[:500])).refused("map.png", "decoded")


def test_budgets_that_cannot_be_met(run, mesh):
    assert run(mesh, "--max-bytes", 50).refused("at least", "raise --max-bytes")
    clear = sheet(4, material=painted(np.zeros((8, 8, 4), np.uint8)))
    assert run(clear, "--max-bytes", 5000, "--format", "jpeg").refused("alpha", "webp")


def test_sources_are_never_overwritten(run, mesh):
    assert run(mesh, "--quadtree", output="map.png").refused("source file")
    assert run(mesh, "--size", 32, output="in.gltf").refused("source file")


def test_options_that_do_not_fit(run, mesh):
    assert run(mesh).refused("exactly one")
    assert run(mesh, "--size", 32, "--quadtree").refused("exactly one")
    assert run(mesh, "--size", 32, "--leaves", 9).refused("--quadtree")
    assert run(mesh, "--size", 32, output="out.png").refused(".glb")


ODD = {
    "one texel": (lambda uv: uv, 1),
    "all UVs at one point": (lambda uv: 0 * uv + 0.3, 64),
    "all UVs on one line": (lambda uv: uv * (1, 0), 64),
    "UVs far outside": (lambda uv: uv * 1e5, 64),
}


@pytest.mark.parametrize("options", [{"size": 16}, {"quadtree": True}, {"max_bytes": 900}])
@pytest.mark.parametrize("case", ODD)
def test_odd_layouts_are_not_refused_and_keep_their_colour(case, options):
    uv, side = ODD[case]
    source = sheet(2, uv=uv, material=painted(np.full((side, side, 3), (200, 120, 40), np.uint8)))
    (mesh,) = facemap_core.texture(source, no_face=True, **options).model.meshes
    assert np.abs(255 * shown(mesh, mesh.materials[0].colour_texture) - (200, 120, 40)).max() < 3
