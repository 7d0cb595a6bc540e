//! The fields of a line, which runs of spaces and tabs separate.

use anyhow::{Result, anyhow};

/// What is left of a line.
#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Iterator for Fields<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let start = self.0.iter().position(|&byte| byte > b' ')?;
        let rest = &self.0[start..];
        let (field, rest) = rest.split_at(rest.iter().position(|&byte| byte <= b' ').unwrap_or(rest.len()));
        self.0 = rest;
        Some(field)
    }
}

impl Fields<'_> {
    #[inline]
    pub fn number(&mut self, what: &str) -> Result<f64> {
        let field = self.next();
        field.and_then(number).ok_or_else(|| unexpected(what, field))
    }

    /// `None` for the mark of a missing value.
    #[inline]
    pub fn optional_number(&mut self, what: &str) -> Result<Option<f64>> {
        let field = self.next();
        match field.and_then(number) {
            None if !matches!(field, Some(b"." | b"NaN" | b"nan" | b"NA")) => Err(unexpected(what, field)),
            value => Ok(value),
        }
    }
}

#[cold]
fn unexpected(what: &str, field: Option<&[u8]>) -> anyhow::Error {
    let found = field.map_or("the end of the line".into(), |field| {
        format!("{:?}", String::from_utf8_lossy(&field[..field.len().min(40)]))
    });
    anyhow!("expected {what} but found {found}; convert the .edf again")
}

/// A finite number. Short decimals, which are nearly all, are an exact integer over an exact power
/// of ten, and one division rounds that correctly.
#[inline]
pub fn number(field: &[u8]) -> Option<f64> {
    const POWERS: [f64; 15] =
        [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
    let (sign, digits) = field.strip_prefix(b"-").map_or((1.0, field), |digits| (-1.0, digits));
    if digits.len() > POWERS.len() || !digits.first()?.is_ascii_digit() {
        return any_number(field);
    }
    let (mut integer, mut decimals) = (0_i64, None);
    for (index, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => integer = integer * 10 + i64::from(byte - b'0'),
            b'.' if decimals.is_none() => decimals = Some(digits.len() - 1 - index),
            _ => return any_number(field),
        }
    }
    Some(sign * integer as f64 / POWERS[decimals.unwrap_or(0)])
}

fn any_number(field: &[u8]) -> Option<f64> {
    str::from_utf8(field).ok()?.parse().ok().filter(|value: &f64| value.is_finite())
}
