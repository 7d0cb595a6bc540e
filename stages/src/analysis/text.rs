//! Numbers as reports print them.

pub(super) fn number(value: Option<f64>) -> String {
    value.map_or("n/a".to_owned(), |value| format!("{value:.2}"))
}

pub(super) fn degrees(value: Option<f64>) -> String {
    value.map_or("n/a".to_owned(), |value| format!("{value:+.2}°"))
}

pub(super) fn probability(value: Option<f64>) -> String {
    match value {
        Some(p) if p < 0.001 => format!("{p:.1e}"),
        Some(p) => format!("{p:.3}"),
        None => "n/a".to_owned(),
    }
}
