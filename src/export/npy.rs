//! Structured NumPy arrays, written a row at a time.

use super::folder::Output;
use anyhow::Result;
use npyz::{DType, DTypeError, NpyWriter, TypeWrite, WriteOptions, WriterBuilder};
use std::io::{self, Write};

/// A row's fields, packed little-endian in the order of its `dtype`.
pub struct Row<const BYTES: usize>([u8; BYTES]);

impl<const BYTES: usize> Row<BYTES> {
    pub fn of(fields: &[&[u8]]) -> Self {
        let (mut bytes, mut start) = ([0; BYTES], 0);
        for field in fields {
            bytes[start..start + field.len()].copy_from_slice(field);
            start += field.len();
        }
        Self(bytes)
    }

    /// `dtype` is as NumPy prints it. The length is filled in when the writer is finished.
    pub fn begin<'a, 'b>(
        file: &'a mut Output<'b>,
        dtype: &str,
    ) -> Result<NpyWriter<Self, &'a mut Output<'b>>> {
        Ok(WriteOptions::new().dtype(DType::parse(dtype)?).writer(file).begin_1d()?)
    }
}

pub struct RowWriter<const BYTES: usize>;

impl<const BYTES: usize> npyz::Serialize for Row<BYTES> {
    type TypeWriter = RowWriter<BYTES>;

    fn writer(dtype: &DType) -> Result<Self::TypeWriter, DTypeError> {
        let fits = dtype.num_bytes() == Some(BYTES);
        fits.then_some(RowWriter).ok_or_else(|| DTypeError::custom("the row's size is not the dtype's"))
    }
}

impl<const BYTES: usize> TypeWrite for RowWriter<BYTES> {
    type Value = Row<BYTES>;

    fn write_one<W: Write>(&self, mut writer: W, row: &Row<BYTES>) -> io::Result<()> {
        writer.write_all(&row.0)
    }
}
