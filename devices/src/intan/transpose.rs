//! Turning rows of one channel into rows of one frame, and back.

use fearless_simd::{Level, dispatch, prelude::*, u16x8};

/// Columns in a tile, and rows in the portable one.
const TILE: usize = 8;

/// The shape of a matrix of words inside a slice.
#[derive(Clone, Copy)]
pub(super) struct Matrix {
    pub rows: usize,
    pub columns: usize,
    /// Words from the start of one row to the start of the next.
    pub stride: usize,
}

/// Writes `from[row][column] ^ flip` to `to[column][row]`; the rows of `to` are not padded.
pub(super) fn transpose(from: &[u16], shape: Matrix, to: &mut [u16], flip: u16) {
    let Matrix { rows, columns, stride } = shape;
    #[cfg(target_arch = "x86_64")]
    if rows >= 2 * TILE && columns >= TILE && is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        return unsafe { by_double_tiles(from, shape, to, flip) };
    }
    if rows >= TILE && columns >= TILE {
        return dispatch!(Level::new(), simd => by_tiles(simd, from, shape, to, flip));
    }
    for row in 0..rows {
        for column in 0..columns {
            to[column * rows + row] = from[row * stride + column] ^ flip;
        }
    }
}

/// Calls `tile` with the source and destination of each tile, having checked that all lie in the slices.
/// The last tile in each direction overlaps its neighbour, so no edge needs scalar code.
#[inline(always)]
fn each_tile(
    from: &[u16],
    shape: Matrix,
    to: &mut [u16],
    height: usize,
    tile: impl Fn(*const u16, *mut u16),
) {
    let Matrix { rows, columns, stride } = shape;
    assert!(rows >= height && columns >= TILE);
    assert!(from.len() >= (rows - 1) * stride + columns && to.len() >= rows * columns);
    for row in (0..rows).step_by(height).map(|row| row.min(rows - height)) {
        for column in (0..columns).step_by(TILE).map(|column| column.min(columns - TILE)) {
            tile(
                from.as_ptr().wrapping_add(row * stride + column),
                to.as_mut_ptr().wrapping_add(column * rows + row),
            );
        }
    }
}

/// Three perfect shuffles transpose eight vectors of eight words.
#[inline(always)]
fn shuffle_thrice<V: Copy>(mut tile: [V; TILE], interleave: impl Fn(V, V) -> (V, V)) -> [V; TILE] {
    for _ in 0..3 {
        let before = tile;
        for k in 0..TILE / 2 {
            (tile[2 * k], tile[2 * k + 1]) = interleave(before[k], before[k + TILE / 2]);
        }
    }
    tile
}

#[inline(always)]
fn by_tiles<S: Simd>(simd: S, from: &[u16], shape: Matrix, to: &mut [u16], flip: u16) {
    each_tile(
        from,
        shape,
        to,
        TILE,
        #[inline(always)]
        |from, to| {
            let mut tile = [u16x8::splat(simd, flip); TILE];
            for (k, vector) in tile.iter_mut().enumerate() {
                // SAFETY: this is a row of the tile, which `each_tile` has checked.
                *vector ^= u16x8::load_array(simd, unsafe {
                    from.add(k * shape.stride).cast::<[u16; TILE]>().read()
                });
            }
            for (k, vector) in shuffle_thrice(tile, |a, b| simd.interleave_u16x8(a, b)).iter().enumerate() {
                // SAFETY: this is a row of the transposed tile, which `each_tile` has checked.
                unsafe { to.add(k * shape.rows).cast::<[u16; TILE]>().write(vector.to_array()) };
            }
        },
    );
}

/// One tile in each half of a vector, since AVX2 interleaves within halves.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn by_double_tiles(from: &[u16], shape: Matrix, to: &mut [u16], flip: u16) {
    use std::arch::x86_64::*;
    // Short rows that lie far apart defeat the processor's own prefetching.
    let scattered = shape.stride > 2 * shape.columns;
    each_tile(from, shape, to, 2 * TILE, |from, to| {
        if scattered {
            // Four tiles share a cache line, so each asks for a quarter of the rows that come next.
            let quarter = from.addr() / size_of::<[u16; TILE]>() % 4;
            for row in (0..4).map(|k| 2 * TILE + 4 * quarter + k) {
                _mm_prefetch::<_MM_HINT_T1>(from.wrapping_add(row * shape.stride).cast());
            }
        }
        let mut tile = [_mm256_set1_epi16(flip as i16); TILE];
        for (k, vector) in tile.iter_mut().enumerate() {
            let row = |k| from.wrapping_add(k * shape.stride).cast();
            // SAFETY: these are rows of the tile, which `each_tile` has checked.
            *vector = _mm256_xor_si256(*vector, unsafe { _mm256_loadu2_m128i(row(k + TILE), row(k)) });
        }
        let interleave = |a, b| (_mm256_unpacklo_epi16(a, b), _mm256_unpackhi_epi16(a, b));
        for (k, &vector) in shuffle_thrice(tile, interleave).iter().enumerate() {
            // SAFETY: this is a row of the transposed tile, which `each_tile` has checked.
            unsafe { _mm256_storeu_si256(to.add(k * shape.rows).cast(), vector) };
        }
    });
}
