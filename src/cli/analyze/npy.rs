//! NumPy arrays of any plain number type.

use anyhow::{Context, Result, bail, ensure};
use ndarray::{ArrayD, IxDyn, ShapeBuilder};
use npyz::{DType, NpyFile, Order, TypeChar};
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

const MAX_VALUES: f64 = 5e8;
const MAX_HEADER_BYTES: usize = 1024;

pub fn is_npy(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"))
}

/// The shape, none of whose sides is zero, and the values in row-major order.
pub fn read(path: &Path) -> Result<(Vec<usize>, Vec<f64>)> {
    parse(path).with_context(|| format!("cannot read {} as a NumPy array of numbers", path.display()))
}

fn parse(path: &Path) -> Result<(Vec<usize>, Vec<f64>)> {
    let mut file = File::open(path)?;
    let bytes = file.metadata()?.len();
    let mut start = Vec::new();
    file.by_ref().take(MAX_HEADER_BYTES as u64).read_to_end(&mut start)?;
    check_header(&start)?;
    let array = NpyFile::new(BufReader::new(start.as_slice().chain(file)))?;
    let DType::Plain(kind) = array.dtype() else { bail!("it has named fields; save a plain array") };
    let shape: Vec<usize> = array.shape().iter().map(|&side| side as usize).collect();
    let (count, order) = (array.len(), array.order());
    ensure!(count > 0, "it is empty");
    ensure!(count as f64 <= MAX_VALUES, "its shape {shape:?} is over the limit of {MAX_VALUES} values");
    ensure!(count.saturating_mul(kind.size_field()) < bytes, "it is cut short; copy it again");
    macro_rules! widen {
        ($number:ty) => {{
            let mut values = Vec::with_capacity(count as usize);
            for value in array.data::<$number>()? {
                values.push(value? as f64);
            }
            values
        }};
    }
    let values = match (kind.type_char(), kind.size_field()) {
        (TypeChar::Float, 8) => array.into_vec::<f64>()?,
        (TypeChar::Float, 4) => widen!(f32),
        (TypeChar::Int, 8) => widen!(i64),
        (TypeChar::Int, 4) => widen!(i32),
        (TypeChar::Int, 2) => widen!(i16),
        (TypeChar::Int, 1) => widen!(i8),
        (TypeChar::Uint, 8) => widen!(u64),
        (TypeChar::Uint, 4) => widen!(u32),
        (TypeChar::Uint, 2) => widen!(u16),
        (TypeChar::Uint, 1) => widen!(u8),
        _ => bail!("its type is `{kind}`; convert it with .astype(\"float32\")"),
    };
    if order == Order::C {
        return Ok((shape, values));
    }
    let reordered = ArrayD::from_shape_vec(IxDyn(&shape).f(), values)?.iter().copied().collect();
    Ok((shape, reordered))
}

/// The library trusts the header's length, its nesting and the product of its sizes.
fn check_header(start: &[u8]) -> Result<()> {
    let (offset, length) = match start.strip_prefix(b"\x93NUMPY") {
        Some(&[1, _, a, b, ..]) => (10, u32::from_le_bytes([a, b, 0, 0])),
        Some(&[2 | 3, _, a, b, c, d, ..]) => (12, u32::from_le_bytes([a, b, c, d])),
        _ => bail!("it does not begin like one; write it with numpy.save"),
    };
    let header =
        start[offset..].get(..length as usize).context("its header is damaged, or it has named fields")?;
    let brackets = header.iter().filter(|byte| b"([{".contains(byte)).count();
    ensure!(brackets <= 2, "it has named fields, or its header is damaged; save a plain array");
    let sizes =
        header.rsplit(|&byte| byte == b'(').next().and_then(|rest| rest.split(|&byte| byte == b')').next());
    let plain = |sizes: &[u8]| {
        let digits = sizes.iter().filter(|byte| byte.is_ascii_digit()).count();
        digits <= 18 && sizes.iter().all(|byte| byte.is_ascii_digit() || b", ".contains(byte))
    };
    ensure!(sizes.is_some_and(plain), "its shape is damaged, or over the limit of {MAX_VALUES} values");
    Ok(())
}
