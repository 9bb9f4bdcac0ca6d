"""Drawing Gaussians on the CPU, and the derivative of that (Kerbl et al. 2023, with gsplat's constants).

The picture is cut into tiles of 8 x 8 pixels. The loop over one tile has a fixed length, no branch and only float32,
so that the compiler turns it into a few vector instructions.

A `lens` is 18 numbers: the rotation to right, down and away (9), the point in the middle of the picture (3), pixels per
unit there, 1 / the eye's distance, half the width, half the height, the nearest depth drawn, and the pixel filter.
"""

from __future__ import annotations

import numpy as np

from facemap_core.base.kernels import helper, kernel, lean_kernel
from facemap_core.mesh.gaussians import DC

Vector = tuple[float, float, float]
f32 = np.float32

TILE = 8
_AREA = TILE * TILE
# A splat on the screen: its middle, its inverse covariance, its opacity, its colour and its depth.
X, Y, XX, XY, YY, ALPHA, RED, GREEN, BLUE, DEPTH = range(10)
_ZERO, _HALF, _ONE = f32(0), f32(0.5), f32(1)
_FAINTEST, _MOST_OPAQUE, _SPENT = f32(1 / 255), f32(0.999), f32(1e-4)
# Where each plane of a tile starts in its scratch array. One array with fixed offsets cannot alias itself.
_PX, _PY, _CLEAR, _R, _G, _B, _SUM, _FAR, SCRATCH = range(0, 9 * _AREA, _AREA)


@helper
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def _clipped(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@helper
def _turned(lens: np.ndarray, x: float, y: float, z: float) -> Vector:
    return (
        lens[0] * x + lens[1] * y + lens[2] * z,
        lens[3] * x + lens[4] * y + lens[5] * z,
        lens[6] * x + lens[7] * y + lens[8] * z,
    )


@helper
def _turned_back(lens: np.ndarray, x: float, y: float, z: float) -> Vector:
    return (
        lens[0] * x + lens[3] * y + lens[6] * z,
        lens[1] * x + lens[4] * y + lens[7] * z,
        lens[2] * x + lens[5] * y + lens[8] * z,
    )


@helper
def _axes(row: np.ndarray, lens: np.ndarray) -> tuple[Vector, Vector, Vector]:
    """The splat's three half axes, as the camera sees them."""
    w, x, y, z = row[6], row[7], row[8], row[9]
    k = 2 / max(w * w + x * x + y * y + z * z, 1e-30)
    a, b, c = np.exp(row[3]), np.exp(row[4]), np.exp(row[5])
    return (
        _turned(lens, a * (1 - k * (y * y + z * z)), a * k * (x * y + w * z), a * k * (x * z - w * y)),
        _turned(lens, b * k * (x * y - w * z), b * (1 - k * (x * x + z * z)), b * k * (y * z + w * x)),
        _turned(lens, c * k * (x * z + w * y), c * k * (y * z - w * x), c * (1 - k * (x * x + y * y))),
    )


@helper
def _slope(offset: float, half: float, lens: np.ndarray) -> float:
    """Of the ray through a pixel offset. Far outside the picture it is held, or splats there would smear across it."""
    return _clipped(offset, -1.3 * half, 1.3 * half) * lens[13] / lens[12]


@helper
def _basis(row: np.ndarray, lens: np.ndarray, out: np.ndarray) -> None:
    """The real spherical harmonics above the constant, along the ray from the eye."""
    x = (row[0] - lens[9]) * lens[13] + lens[6]
    y = (row[1] - lens[10]) * lens[13] + lens[7]
    z = (row[2] - lens[11]) * lens[13] + lens[8]
    scale = 1 / np.sqrt(x * x + y * y + z * z)
    x, y, z = x * scale, y * scale, z * scale
    xx, yy, zz = x * x, y * y, z * z
    out[1], out[2], out[3] = -0.48860251 * y, 0.48860251 * z, -0.48860251 * x
    out[4], out[5], out[6] = 1.09254843 * x * y, -1.09254843 * y * z, 0.31539157 * (3 * zz - 1)
    out[7], out[8] = -1.09254843 * x * z, 0.54627422 * (xx - yy)
    out[9], out[10] = -0.59004359 * y * (3 * xx - yy), 2.89061144 * x * y * z
    out[11], out[12] = -0.45704580 * y * (5 * zz - 1), 0.37317633 * z * (5 * zz - 3)
    out[13], out[14] = -0.45704580 * x * (5 * zz - 1), 1.44530572 * z * (xx - yy)
    out[15] = -0.59004359 * x * (xx - 3 * yy)


@kernel
def harmonic_basis(directions: np.ndarray) -> np.ndarray:
    """(N, 16): what each term of a colour is multiplied by, along each direction."""
    out, lens = np.full((len(directions), 16), DC), np.zeros(18)
    lens[13] = 1
    for i in range(len(directions)):
        _basis(directions[i], lens, out[i])
    return out


@kernel
def project(table: np.ndarray, lens: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The splats that touch the picture: their rows of `table`, and how they lie on the screen."""
    rows, screen = np.empty(len(table), np.int32), np.empty((len(table), 10), np.float32)
    basis, terms, count = np.full(16, DC), (table.shape[1] - 11) // 3, 0
    for i in range(len(table)):
        row = table[i]
        x, y, depth = _turned(lens, row[0] - lens[9], row[1] - lens[10], row[2] - lens[11])
        opacity = 1 / (1 + np.exp(-row[10]))
        if depth < lens[16] or opacity < _FAINTEST:
            continue
        zoom = lens[12] / (1 + depth * lens[13])
        x, y = x * zoom, y * zoom
        lean_x, lean_y = _slope(x, lens[14], lens), _slope(y, lens[15], lens)
        xx, xy, yy = lens[17], 0.0, lens[17]
        for axis in _axes(row, lens):
            u, v = zoom * (axis[0] - lean_x * axis[2]), zoom * (axis[1] - lean_y * axis[2])
            xx, xy, yy = xx + u * u, xy + u * v, yy + v * v
        determinant = xx * yy - xy * xy
        inside = abs(x) < lens[14] + 3.33 * np.sqrt(xx) and abs(y) < lens[15] + 3.33 * np.sqrt(yy)
        if not (inside and 0 < determinant < 1e30):
            continue
        rows[count], out = i, screen[count]
        out[X], out[Y], out[ALPHA], out[DEPTH] = x + lens[14], y + lens[15], opacity, depth
        out[XX], out[XY], out[YY] = yy / determinant, -xy / determinant, xx / determinant
        if terms > 1:
            _basis(row, lens, basis)
        for channel in range(3):
            colour = 0.5
            for term in range(terms):
                colour += basis[term] * row[11 + 3 * term + channel]
            out[RED + channel] = max(colour, 0.0)
        count += 1
    return rows[:count], screen[:count]


@lean_kernel
def project_backward(
    table: np.ndarray,
    lens: np.ndarray,
    rows: np.ndarray,
    screen: np.ndarray,
    sums: np.ndarray,
    basis: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Fill the zeroed `gradient` for `table`, from the `sums` of `blend_backward`. Colour does not pull on position."""
    basis[0], terms = DC, (table.shape[1] - 11) // 3
    for n in range(len(rows)):
        row, out, seen, pull = table[rows[n]], gradient[rows[n]], screen[n], sums[n]
        if pull[ALPHA] == 0 and pull[RED] == 0:
            continue
        if terms > 1:
            _basis(row, lens, basis)
        for channel in range(3):
            if seen[RED + channel] > 0:
                for term in range(terms):
                    out[11 + 3 * term + channel] = basis[term] * pull[RED + channel]
        out[10] = pull[ALPHA] * (1 - seen[ALPHA])
        a, b, c = np.float64(seen[XX]), np.float64(seen[XY]), np.float64(seen[YY])
        to_x, to_y = a * pull[X] + b * pull[Y], b * pull[X] + c * pull[Y]
        # Twice the gradient for the covariance on the screen.
        to_xx = a * a * pull[XX] + 2 * a * b * pull[XY] + b * b * pull[YY]
        to_xy = a * b * pull[XX] + (a * c + b * b) * pull[XY] + b * c * pull[YY]
        to_yy = b * b * pull[XX] + 2 * b * c * pull[XY] + c * c * pull[YY]
        x, y, shrink = seen[X] - lens[14], seen[Y] - lens[15], 1 / (1 + seen[DEPTH] * lens[13])
        zoom, lean_x, lean_y = lens[12] * shrink, _slope(x, lens[14], lens), _slope(y, lens[15], lens)
        to_lean_x = to_lean_y = to_size = spin_x = spin_y = spin_z = 0.0
        for k, axis in enumerate(_axes(row, lens)):
            u, v = zoom * (axis[0] - lean_x * axis[2]), zoom * (axis[1] - lean_y * axis[2])
            to_u, to_v = zoom * (to_xx * u + to_xy * v), zoom * (to_xy * u + to_yy * v)
            force = (to_u, to_v, -lean_x * to_u - lean_y * to_v)
            out[3 + k] = _dot(force, axis)
            to_size += out[3 + k]
            to_lean_x, to_lean_y = to_lean_x - to_u * axis[2], to_lean_y - to_v * axis[2]
            spin_x += axis[1] * force[2] - axis[2] * force[1]
            spin_y += axis[2] * force[0] - axis[0] * force[2]
            spin_z += axis[0] * force[1] - axis[1] * force[0]
        to_x += to_lean_x * lens[13] / lens[12] * (abs(x) < 1.3 * lens[14])
        to_y += to_lean_y * lens[13] / lens[12] * (abs(y) < 1.3 * lens[15])
        to_depth = -(to_size + to_x * x + to_y * y) * lens[13] * shrink
        out[0], out[1], out[2] = _turned_back(lens, to_x * zoom, to_y * zoom, to_depth)
        # A torque t turns the quaternion q along t q.
        tx, ty, tz = _turned_back(lens, spin_x, spin_y, spin_z)
        qw, qx, qy, qz = row[6], row[7], row[8], row[9]
        scale = 2 / max(qw * qw + qx * qx + qy * qy + qz * qz, 1e-30)
        out[6], out[7] = -scale * (tx * qx + ty * qy + tz * qz), scale * (tx * qw + ty * qz - tz * qy)
        out[8], out[9] = scale * (ty * qw + tz * qx - tx * qz), scale * (tz * qw + tx * qy - ty * qx)


@helper
def _tiles_between(low: float, high: float, tiles: int) -> tuple[int, int]:
    """The first tile with a pixel's centre between `low` and `high`, and the one past the last."""
    return int(_clipped((low + 0.5) / TILE, 0.0, tiles)), int(_clipped((high - 0.5) / TILE + 1, 0.0, tiles))


@helper
def _outline(seen: np.ndarray) -> tuple[float, float, float, float, float]:
    """The ellipse a x² + 2 b x y + c y² = 1 on which the splat becomes too faint: a, b, c, and its half sides."""
    scale = 0.5 / max(float(np.log(seen[ALPHA] / _FAINTEST)), 1e-9)
    a, b, c = seen[XX] * scale, seen[XY] * scale, seen[YY] * scale
    inverse = 1 / max(a * c - b * b, 1e-30)
    return a, b, c, np.sqrt(c * inverse), np.sqrt(a * inverse)


@kernel
def bin_in_tiles(screen: np.ndarray, order: np.ndarray, across: int, down: int) -> tuple[np.ndarray, np.ndarray]:
    """Tile t is touched by the splats `listed[starts[t] : starts[t + 1]]`, which come as they do in `order`."""
    starts, ends = np.zeros(across * down + 2, np.int64), np.zeros(len(screen) + 1, np.int64)
    touched, done = np.empty(0, np.int32), np.int64(0)
    while done < len(screen):
        full, touched = touched, np.empty(4 * (len(touched) + len(screen)) + across * down, np.int32)
        for entry in range(ends[done]):
            touched[entry] = full[entry]
        done = _list_tiles(screen, done, across, down, touched, ends, starts)
    for tile in range(2, len(starts)):
        starts[tile] += starts[tile - 1]
    listed = np.empty(starts[-1], np.int32)
    for n in order:
        for entry in range(ends[n], ends[n + 1]):
            listed[starts[touched[entry] + 1]] = n
            starts[touched[entry] + 1] += 1
    return starts, listed


@helper
def _list_tiles(
    screen: np.ndarray, first: int, across: int, down: int, touched: np.ndarray, ends: np.ndarray, counts: np.ndarray
) -> int:
    """List the tiles of each splat from `first` on, and give the splat at which `touched` ran out of room."""
    for n in range(first, len(screen)):
        x, y, end = screen[n, X], screen[n, Y], ends[n]
        if end + across * down > len(touched):
            return n
        a, b, c, half_width, half_height = _outline(screen[n])
        top, bottom = _tiles_between(y - half_height, y + half_height, down)
        left, right = _tiles_between(x - half_width, x + half_width, across)
        trim = min(bottom - top, right - left) > 1 and bottom - top + right - left > 4
        for band in range(top, bottom):
            if trim:
                low, high, widest_at = band * TILE + 0.5 - y, band * TILE + TILE - 0.5 - y, -b / c * half_width
                left_y, right_y = _clipped(-widest_at, low, high), _clipped(widest_at, low, high)
                left_x = -b * left_y - np.sqrt(a * max(1 - (left_y / half_height) ** 2, 0.0))
                right_x = -b * right_y + np.sqrt(a * max(1 - (right_y / half_height) ** 2, 0.0))
                left, right = _tiles_between(x + left_x / a, x + right_x / a, across)
            for tile in range(band * across + left, band * across + right):
                touched[end] = tile
                counts[tile + 2] += 1
                end += 1
        ends[n + 1] = end
    return len(screen)


@helper
def _alpha(dx: f32, dy: f32, xx: f32, xy: f32, yy: f32, opacity: f32) -> f32:
    """exp(-s) is a short series in s / 16, squared four times: the library's exp does not vectorise."""
    t = (dx * (xx * dx + xy * dy) + yy * dy * dy) * f32(1 / 32)
    t = t if t < _HALF else _HALF
    e = _ONE - t * (_ONE - t * (_HALF - t * (f32(1 / 6) - t * (f32(1 / 24) - t * f32(1 / 126)))))
    e *= e
    e *= e
    e *= e
    alpha = opacity * e * e
    alpha = alpha if alpha < _MOST_OPAQUE else _MOST_OPAQUE
    return alpha if alpha >= _FAINTEST else _ZERO


@helper
def _start_tile(scratch: np.ndarray, left: int, top: int) -> None:
    for p in range(_AREA):
        scratch[_PX + p], scratch[_PY + p], scratch[_CLEAR + p] = left + (p & 7) + 0.5, top + (p >> 3) + 0.5, 1
        scratch[_R + p] = scratch[_G + p] = scratch[_B + p] = scratch[_SUM + p] = scratch[_FAR + p] = 0


@helper
def _is_covered(scratch: np.ndarray) -> bool:
    clear = _ZERO
    for p in range(_AREA):
        clear += scratch[_CLEAR + p]
    return clear == 0


@lean_kernel
def blend(
    share: int,
    shares: int,
    scratch: np.ndarray,
    screen: np.ndarray,
    starts: np.ndarray,
    listed: np.ndarray,
    planes: np.ndarray,
) -> None:
    """Fill every `shares`-th row of tiles of `planes`, (5, H, W): premultiplied RGB, alpha, and the median depth."""
    across = planes.shape[2] // TILE
    for top in range(share * TILE, planes.shape[1], shares * TILE):
        for column in range(across):
            tile, left = top // TILE * across + column, column * TILE
            _start_tile(scratch, left, top)
            for entry in range(starts[tile], starts[tile + 1]):
                if entry & 15 == 0 and _is_covered(scratch):
                    break
                s = screen[listed[entry]]
                x, y, xx, xy, yy, opacity = s[X], s[Y], s[XX], s[XY] + s[XY], s[YY], s[ALPHA]
                red, green, blue, depth = s[RED], s[GREEN], s[BLUE], s[DEPTH]
                for p in range(_AREA):
                    clear, far = scratch[_CLEAR + p], scratch[_FAR + p]
                    weight = clear * _alpha(scratch[_PX + p] - x, scratch[_PY + p] - y, xx, xy, yy, opacity)
                    going = f32(clear - weight > _SPENT)
                    scratch[_CLEAR + p] = (clear - weight) * going
                    scratch[_FAR + p] = far + (depth - far) * f32(clear > _HALF)
                    weight *= going
                    scratch[_R + p] += weight * red
                    scratch[_G + p] += weight * green
                    scratch[_B + p] += weight * blue
                    scratch[_SUM + p] += weight
            for plane in range(5):
                for line in range(TILE):
                    out = planes[plane, top + line, left:]
                    for p in range(TILE):
                        out[p] = scratch[_R + plane * _AREA + line * TILE + p]


@lean_kernel
def blend_backward(
    share: int,
    shares: int,
    scratch: np.ndarray,
    screen: np.ndarray,
    starts: np.ndarray,
    listed: np.ndarray,
    planes: np.ndarray,
    pulls: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add to `sums[share]`, (N, 9), over each splat's pixels, given the gradient `pulls` (4, H, W) for RGB and alpha.

    ALPHA is the gradient for log opacity, X to YY are its moments about the middle, and RED to BLUE are for colour.
    It runs from front to back, as `blend` does, taking each splat's part off what the finished pixel is worth.
    """
    across = planes.shape[2] // TILE
    for top in range(share * TILE, planes.shape[1], shares * TILE):
        for column in range(across):
            tile, left = top // TILE * across + column, column * TILE
            if starts[tile] == starts[tile + 1]:
                continue
            _start_tile(scratch, left, top)
            for plane in range(4):
                for line in range(TILE):
                    pull, value = pulls[plane, top + line, left:], planes[plane, top + line, left:]
                    for p in range(TILE):
                        scratch[_R + plane * _AREA + line * TILE + p] = pull[p]
                        scratch[_FAR + line * TILE + p] += pull[p] * value[p]
            for entry in range(starts[tile], starts[tile + 1]):
                if entry & 15 == 0 and _is_covered(scratch):
                    break
                s, out = screen[listed[entry]], sums[share, listed[entry]]
                x, y, xx, xy, yy, opacity = s[X], s[Y], s[XX], s[XY] + s[XY], s[YY], s[ALPHA]
                red, green, blue = s[RED], s[GREEN], s[BLUE]
                m = mx = my = mxx = mxy = myy = to_red = to_green = to_blue = _ZERO
                for p in range(_AREA):
                    dx, dy, clear = scratch[_PX + p] - x, scratch[_PY + p] - y, scratch[_CLEAR + p]
                    alpha = _alpha(dx, dy, xx, xy, yy, opacity)
                    weight = clear * alpha
                    going = f32(clear - weight > _SPENT)
                    scratch[_CLEAR + p] = (clear - weight) * going
                    weight *= going
                    r, g, b = scratch[_R + p], scratch[_G + p], scratch[_B + p]
                    worth = weight * (r * red + g * green + b * blue + scratch[_SUM + p])
                    behind = scratch[_FAR + p] - worth
                    scratch[_FAR + p] = behind
                    v = (worth - behind * alpha / (_ONE - alpha)) * going * f32(alpha < _MOST_OPAQUE)
                    m, mx, my = m + v, mx + v * dx, my + v * dy
                    mxx, mxy, myy = mxx + v * dx * dx, mxy + v * dx * dy, myy + v * dy * dy
                    to_red, to_green, to_blue = to_red + weight * r, to_green + weight * g, to_blue + weight * b
                for k, total in enumerate((mx, my, mxx, mxy, myy, m, to_red, to_green, to_blue)):
                    out[k] += total
