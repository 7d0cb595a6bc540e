//! Turning rows of one channel into rows of one frame, and back.

use fearless_simd::{Level, dispatch, prelude::*, u16x8};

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
    if shape.rows >= TILE && shape.columns >= TILE {
        return dispatch!(Level::new(), simd => by_tiles(simd, from, shape, to, flip));
    }
    for row in 0..shape.rows {
        for column in 0..shape.columns {
            to[column * shape.rows + row] = from[row * shape.stride + column] ^ flip;
        }
    }
}

#[inline(always)]
fn by_tiles<S: Simd>(simd: S, from: &[u16], shape: Matrix, to: &mut [u16], flip: u16) {
    let Matrix { rows, columns, stride } = shape;
    assert!(from.len() >= (rows - 1) * stride + columns && to.len() >= rows * columns);
    let flip = u16x8::splat(simd, flip);
    // The last tile in each direction overlaps its neighbour, so no edge needs scalar code.
    for row in (0..rows).step_by(TILE) {
        let row = row.min(rows - TILE);
        for column in (0..columns).step_by(TILE) {
            let column = column.min(columns - TILE);
            let mut tile = [flip; TILE];
            for (k, vector) in tile.iter_mut().enumerate() {
                let at = (row + k) * stride + column;
                // SAFETY: the tile lies inside the matrix, which the assertion shows to fit `from`.
                *vector ^= u16x8::from_slice(simd, unsafe { from.get_unchecked(at..at + TILE) });
            }
            for (k, vector) in shuffle(simd, shuffle(simd, shuffle(simd, tile))).iter().enumerate() {
                let at = (column + k) * rows + row;
                // SAFETY: as above, for the transposed matrix and `to`.
                vector.store_slice(unsafe { to.get_unchecked_mut(at..at + TILE) });
            }
        }
    }
}

/// A perfect shuffle of a tile's words. Three of them transpose it.
#[inline(always)]
fn shuffle<S: Simd>(simd: S, tile: [u16x8<S>; TILE]) -> [u16x8<S>; TILE] {
    let mut out = tile;
    for k in 0..TILE / 2 {
        (out[2 * k], out[2 * k + 1]) = simd.interleave_u16x8(tile[k], tile[k + TILE / 2]);
    }
    out
}
