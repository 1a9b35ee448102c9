"""CIELAB for sRGB values in 0..1. Its powers are minimax polynomials, each good to a tenth of a level."""

from collections.abc import Callable, Sequence
from functools import reduce

from ...steps import Math, Value, clip
from .spaces import dot

# Between linear sRGB and CIE XYZ, each as a share of white's.
_TO_XYZ = (0.433953, 0.376219, 0.189828), (0.212671, 0.715160, 0.072169), (0.017758, 0.109477, 0.872765)
_FROM_XYZ = (3.079935, -1.537152, -0.542783), (-0.921234, 1.875990, 0.045244), (0.052890, -0.204041, 1.151151)


def _polynomial(x: Value, *coefficients: float) -> Value:
    """Evaluate the polynomial with these coefficients, lowest power first."""
    return reduce(lambda total, coefficient: total * x + coefficient, reversed(coefficients))


def _to_linear(xp: Math, c: Value) -> Value:
    """Decode sRGB to linear light: `((c + 0.055) / 1.055) ** 2.4`, with a straight part near black."""
    curve = _polynomial(c, 0.000873512, 0.03445548, 0.4983648, 0.7717415, -0.5423144, 0.3255731, -0.08872947)
    return xp.where(c > 0.04045, curve, c * (1 / 12.92))


def _from_linear(xp: Math, c: Value) -> Value:
    curve = _polynomial(xp.sqrt(c), -0.04010527, 1.517845, -1.402072, 2.029974, -1.622038, 0.5167227)
    return xp.where(c > 0.0031308, curve, c * 12.92)


def _to_root(xp: Math, t: Value) -> Value:
    """Apply CIELAB's function f, which is the cube root with a straight part near black."""
    curve = _polynomial(xp.sqrt(xp.sqrt(t)), -0.01905147, 0.5471996, 0.7046364, -0.3092627, 0.07649939)
    return xp.where(t > 0.008856, curve, t * 7.787 + 16 / 116)


def _from_root(xp: Math, f: Value) -> Value:
    return xp.where(f > 0.206893, f * f * f, (f - 16 / 116) * (1 / 7.787))


def _lightness(root: Value) -> Value:
    """Return L* over 100, from the root of Y. Like OpenCV, this uses 296 / 255 for the factor 1.16."""
    return root * (296 / 255) - 0.16


def opencv_lightness(xp: Math, rgb: Sequence[Value]) -> Value:
    """Return L* over 100, with the 11-bit roundings of OpenCV's 8-bit conversion.

    The histogram of a small tile is sensitive to those.
    """
    linear = [xp.floor(_to_linear(xp, c) * 2040.0 + 0.5) for c in rgb]
    return _lightness(_to_root(xp, xp.floor(dot(linear, _TO_XYZ[1]) + 0.5) * (1 / 2040)))


def relit(xp: Math, rgb: Sequence[Value], change: Callable[[Value], Value]) -> list[Value]:
    """Return the colour that has the same a* and b*, and the lightness `change(lightness)`, in 0..1."""
    linear = [_to_linear(xp, c) for c in rgb]
    roots = [_to_root(xp, dot(linear, row)) for row in _TO_XYZ]
    # a* and b* are differences of the roots, so all three move together.
    shift = (change(_lightness(roots[1])) + 0.16) * (1 / 1.16) - roots[1]
    xyz = [_from_root(xp, root + shift) for root in roots]
    return [_from_linear(xp, clip(xp, dot(xyz, row))) for row in _FROM_XYZ]
