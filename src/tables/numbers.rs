//! Numbers with a decimal point or a decimal comma.

pub fn is_missing(cell: &str) -> bool {
    ["", "na", "n/a", "#n/a", "nan", "null"].iter().any(|word| cell.eq_ignore_ascii_case(word))
}

pub fn parse(cell: &str) -> Option<f64> {
    let number = cell.parse().or_else(|_| cell.replace(',', ".").replace('\u{2212}', "-").parse());
    number.ok().filter(|number: &f64| number.is_finite())
}

/// On failure, the row and what is wrong with its cell. `comma_locale` says that the file's
/// delimiter already points to decimal commas.
pub fn parse_column<'a>(
    cells: impl Iterator<Item = &'a str> + Clone,
    comma_locale: bool,
) -> Result<Vec<Option<f64>>, (usize, &'static str)> {
    let with = |mark: char| cells.clone().enumerate().filter(move |(_, cell)| cell.contains(mark));
    if let Some((row, _)) = with(',').next() {
        if with('.').next().is_some() {
            return Err((
                row,
                "has a comma, in a column that also has points; use one decimal mark and no thousands separator",
            ));
        }
        if !comma_locale && with(',').all(|(_, cell)| could_be_thousands(cell)) {
            return Err((
                row,
                "could have a decimal comma or a thousands separator; write it with a decimal point or neither",
            ));
        }
    }
    cells
        .enumerate()
        .map(|(row, cell)| match parse(cell) {
            Some(number) => Ok(Some(number)),
            _ if is_missing(cell) => Ok(None),
            _ => Err((row, "is not a number; write digits only, without a unit")),
        })
        .collect()
}

fn could_be_thousands(cell: &str) -> bool {
    let digits = cell.trim_start_matches(['-', '+', '\u{2212}']);
    digits.split_once(',').is_some_and(|(whole, rest)| {
        (1..=3).contains(&whole.len()) && !whole.starts_with('0') && rest.len() == 3
    })
}
