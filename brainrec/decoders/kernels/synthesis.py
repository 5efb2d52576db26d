"""The span of a filtered wave from its spectrum, as two small matrix products in float32.

A filtered wave is a sum of sine waves. Its span is cut into segments whose length divides the
padded length. The frequencies then fall into families of aliases, which turn by the same angle from
one segment to the next. The first product sums each family within the middle segment, and the
second sums the families in every segment. Cosines are even and sines odd, so both products give the
times before a centre together with those after it.

An inverse FFT would make the padding too, which is most of the wave.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from brainrec.arrays import Floats, Ints, Singles
from brainrec.compiled import aligned, leaf, load, load_repeated, prefetch, repeated, store
from brainrec.decoders.kernels.distance import column_waves
from brainrec.decoders.kernels.screening import LANES, ROUNDOFF

ROWS = 5  # With 16 lanes, the sums of so many rows of a matrix fit AVX2's registers.
# Rounding grows as the root of the number of terms summed. This factor is measured, not proven: it
# is over twice the most seen, mixing included, on noise, drifts, offsets, tones, steps and spikes.
ROUNDING = 3 * ROUNDOFF
OTHER_TERMS = 7  # The spectrum, the gain, two sines, their weight and the last two sums round too.

Spectra = NDArray[np.complex128]


class Synthesis:
    """Makes the `span` of waves that were `padded` to so many samples.

    `bins` has the position of each (family, alias) in a real FFT, the lowest alias first.
    `rounding` is a limit on the norm of a wave's error, as a share of the padded wave's norm.
    """

    def __init__(self, padded: int, span: slice) -> None:
        kept = span.stop - span.start
        segment = _quickest_segment(padded, kept)
        period = padded // segment
        families = np.arange(period // 2 + 1)[:, None]
        # Signed frequencies in cycles per padded length, as (family, alias).
        cycles = families + period * np.arange(segment)
        cycles[2 * cycles > padded] -= padded
        cycles = np.take_along_axis(cycles, np.abs(cycles).argsort(axis=1), axis=1)
        self.bins, self._cycles = np.abs(cycles), cycles
        self.rounding = ROUNDING * math.sqrt(len(families) + segment + OTHER_TERMS)

        radians = 2 * np.pi * cycles / padded
        centre = span.start + (kept - segment) // 2 + (segment - 1) / 2
        self._phases = np.exp(1j * radians * centre)
        # A family stands for its mirror image at negative frequencies too, unless it is its own.
        self._shares = np.where(2 * families[:, 0] % period, 2, 1) / padded
        self._within = _sines(radians, np.arange((segment - 1) / 2 % 1, segment / 2))
        shifts = segment * np.arange(_segments(kept, segment), dtype=float)
        self._across = _sines(radians[:, 0], shifts)

    def arranged(self, plain: Spectra, tests: int, scale: float) -> tuple[Singles, Singles]:
        """What `fill` takes, and its power as (family, alias, column), from (wave, frequency).

        As in `in_columns`, the prototypes' mean is taken off, and the rest divided by `scale`.
        """
        rows, (families, segment) = column_waves(len(plain), tests), self.bins.shape
        spectra = aligned((len(rows), families, 2, segment, LANES), np.float32)
        power = np.empty((families, segment, rows.size), np.float32)
        layout = rows, self._cycles, self._phases / scale, self._shares
        _arrange(plain, plain[tests:].mean(axis=0), *layout, spectra, power)
        return spectra, power

    def fill(self, spectra: Singles, gains: Singles, depths: Ints, waves: Singles) -> None:
        """Fill the first bands of (tile, band, time, lane), from (band, family, alias) gains.

        Each band sums only as many aliases of a family as `depths` says.
        """
        weights = np.empty(self._within.shape[1:], np.float32)
        sums = aligned((ROWS, 2, 2, len(self.bins), LANES), np.float32)
        _fill(spectra, gains, depths, self._within, self._across, weights, sums, waves)


def _segments(kept: int, segment: int) -> int:
    """How many reach from the middle one, which counts, to the span's end."""
    return 1 + math.ceil((kept - segment) / 2 / segment)


def _quickest_segment(padded: int, kept: int) -> int:
    def multiplications(segment: int) -> int:
        families, offsets = padded // segment // 2 + 1, math.ceil(segment / 2)
        first = math.ceil(offsets / ROWS) * segment
        second = offsets * math.ceil(_segments(kept, segment) / ROWS)
        return families * (first + second)

    return min((size for size in range(1, padded + 1) if padded % size == 0), key=multiplications)


def _sines(radians: Floats, times: Floats) -> Singles:
    """From (..., frequency), the table (group of times, ..., cosine or sine, frequency, time)."""
    groups = np.pad(times, (0, -len(times) % ROWS)).reshape(-1, ROWS)
    angles = (radians[..., None] * group for group in groups)
    return np.array([np.stack([np.cos(own), np.sin(own)], -3, dtype=np.float32) for own in angles])


@leaf
def _arrange(
    plain: Spectra,
    mean: Spectra,
    rows: Ints,
    cycles: Ints,
    phases: Spectra,
    shares: Floats,
    spectra: Singles,
    power: Singles,
) -> None:
    """Fill (tile, family, real or imaginary, alias, lane), with time 0 at the middle's centre."""
    tiles, families, _, segment, _ = spectra.shape
    for tile in range(tiles):
        for family in range(families):
            for alias in range(segment):
                at, sign = abs(cycles[family, alias]), np.sign(cycles[family, alias])
                phase, share = phases[family, alias], shares[family]
                for lane in range(LANES):
                    value = plain[np.uint64(rows[tile, lane]), at] - mean[at]
                    value = phase * complex(value.real, sign * value.imag)
                    spectra[tile, family, 0, alias, lane] = share * value.real
                    spectra[tile, family, 1, alias, lane] = share * value.imag
                    squared = value.real**2 + value.imag**2
                    power[family, alias, tile * LANES + lane] = share * squared


@leaf
def _fill(
    spectra: Singles,
    gains: Singles,
    depths: Ints,
    within: Singles,
    across: Singles,
    weights: Singles,
    sums: Singles,
    waves: Singles,
) -> None:
    """An offset is a distance from a segment's centre. They are done `ROWS` at a time."""
    tiles, _, _, segment, _ = spectra.shape
    for band, depth in enumerate(depths):
        for group in range(len(within)):
            _weigh(within[group], gains[band], depth, weights)
            for tile in range(tiles):
                _sum_aliases(weights, spectra[tile], depth, sums)
                for offset in range(group * ROWS, min((group + 1) * ROWS, (segment + 1) // 2)):
                    _sum_families(across, sums[offset % ROWS], offset, segment, waves[tile, band])


@leaf
def _weigh(sines: Singles, gains: Singles, depth: int, weights: Singles) -> None:
    for family in range(len(gains)):
        for alias in range(depth):
            gain = gains[family, alias]
            for odd in range(2):
                for row in range(ROWS):
                    weights[family, odd, alias, row] = gain * sines[family, odd, alias, row]


@leaf
def _sum_aliases(weights: Singles, spectra: Singles, depth: int, sums: Singles) -> None:
    """Fill (offset, cosine or sine, real or imaginary, family, lane)."""
    for family in range(len(spectra)):
        for odd in range(2):
            for part in range(2):
                rows = product(weights[family, odd], spectra[family, part], depth)
                for row in range(ROWS):
                    store(sums[row, odd, part], family * LANES, rows[row])


@leaf
def _sum_families(across: Singles, sums: Singles, offset: int, segment: int, wave: Singles) -> None:
    """Fill the times at this offset after and before the centre of every segment."""
    families, middle = sums.shape[2], (len(wave) - segment) // 2
    after, before = middle + segment // 2 + offset, middle + (segment - 1) // 2 - offset
    for group in range(len(across)):
        for k in range(ROWS):  # Scattered stores would otherwise wait for memory.
            shift = (group * ROWS + k) * segment
            for time in (after + shift, after - shift, before + shift, before - shift):
                prefetch(wave, time * LANES)
        # The four terms of Re((x + iy) exp(i (shift + offset))), named for shift, then offset.
        cos_cos = product(across[group, 0], sums[0, 0], families)
        cos_sin = product(across[group, 0], sums[1, 1], families)
        sin_cos = product(across[group, 1], sums[0, 1], families)
        sin_sin = product(across[group, 1], sums[1, 0], families)
        for k in range(ROWS):
            shift = (group * ROWS + k) * segment
            _store_pair(wave, after, shift, cos_cos[k] - cos_sin[k], sin_cos[k] + sin_sin[k])
            _store_pair(wave, before, shift, cos_cos[k] + cos_sin[k], sin_cos[k] - sin_sin[k])


@leaf
def _store_pair(wave: Singles, time: int, shift: int, even: Any, odd: Any) -> None:
    if 0 <= time + shift < len(wave):
        store(wave, (time + shift) * LANES, even - odd)
    if 0 <= time - shift < len(wave):
        store(wave, (time - shift) * LANES, even + odd)


@leaf
def product(matrix: Singles, vectors: Singles, terms: int) -> Any:
    """`ROWS` weighted sums of the first `terms` of (term, lane), by a (term, row) matrix."""
    a = b = c = d = e = repeated(np.float32(0))
    for term in range(terms):
        values, at = load(vectors, term * LANES), term * ROWS
        a = a + values * load_repeated(matrix, at)
        b = b + values * load_repeated(matrix, at + 1)
        c = c + values * load_repeated(matrix, at + 2)
        d = d + values * load_repeated(matrix, at + 3)
        e = e + values * load_repeated(matrix, at + 4)
    return a, b, c, d, e
