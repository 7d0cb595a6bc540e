//! What a `.mwk2` file holds.

use super::codec::Codec;
use super::rows::{read_cell, with_file};
use super::wire::{builtin, code, pack};
use crate::events::file_name;
use anyhow::Result;
use rmpv::Value;
use serde::Serialize;
use serde_json::{Value as Json, json};
use std::collections::BTreeMap;
use std::path::Path;

/// Lists show how a file begins; the counts cover all of it.
const MAX_LISTED: usize = 50;
const MAX_LISTED_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Summary {
    pub events: u64,
    pub min_time_us: Option<i64>,
    pub max_time_us: Option<i64>,
    pub codec_size: usize,
    pub codec: BTreeMap<u16, String>,
    pub events_per_code: BTreeMap<u16, u64>,
    pub system_events: Vec<Json>,
    /// Time and value.
    pub state_system_mode: Vec<(i64, Json)>,
    pub stim_display_updates: Vec<Json>,
    pub main_screen_info: Option<Json>,
    pub loaded_experiment_utf8_bytes: Option<usize>,
    pub rows: u64,
    pub unreadable_rows: u64,
    pub rows_by_storage: BTreeMap<&'static str, u64>,
    pub multi_event_rows: Vec<Json>,
    pub page_size: u32,
}

pub fn inspect(path: &Path) -> Result<Summary> {
    with_file(path, |file| {
        let page_size = file.query_row("PRAGMA page_size", [], |row| row.get(0))?;
        let mut summary = Summary { page_size, ..Summary::default() };
        // In this order the codec comes before the variables that it names.
        let mut statement = file.prepare("SELECT code, time, data FROM events ORDER BY code, time")?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            summary.rows += 1;
            match (row.get(0), row.get(1), read_cell(row.get_ref(2)?)) {
                (Ok(code), Ok(time_us), Ok((storage, values))) => {
                    summary.add_row(code, time_us, storage, &values)
                }
                _ => summary.unreadable_rows += 1,
            }
        }
        Ok(summary)
    })
}

impl Summary {
    fn add_row(&mut self, code: u16, time_us: i64, storage: &'static str, values: &[Value]) {
        self.events += values.len() as u64;
        *self.events_per_code.entry(code).or_default() += values.len() as u64;
        *self.rows_by_storage.entry(storage).or_default() += 1;
        self.min_time_us = Some(self.min_time_us.map_or(time_us, |min| min.min(time_us)));
        self.max_time_us = self.max_time_us.max(Some(time_us));
        if values.len() > 1 {
            let shown = || values.iter().take(MAX_LISTED).map(listed).collect::<Json>();
            list(
                &mut self.multi_event_rows,
                || json!({ "code": code, "time_us": time_us, "values": shown() }),
            );
        }
        values.iter().for_each(|value| self.add_event(code, time_us, value));
    }

    fn add_event(&mut self, code: u16, time_us: i64, value: &Value) {
        match (code, self.codec.get(&code).map_or("", String::as_str)) {
            (code::CODEC, _) => {
                self.codec.extend(Codec::read(value).into_iter().flat_map(|codec| codec.names));
                self.codec_size = self.codec.len();
            }
            (code::SYSTEM, _) => list(&mut self.system_events, || {
                let [event_type, payload_type] =
                    ["event_type", "payload_type"].map(|key| value[key].as_i64());
                json!({ "time_us": time_us, "event_type": event_type, "payload_type": payload_type })
            }),
            (_, builtin::MODE) => list(&mut self.state_system_mode, || (time_us, listed(value))),
            (_, builtin::DISPLAY) => list(&mut self.stim_display_updates, || {
                let mut data = listed(value);
                for file in
                    data.as_array_mut().into_iter().flatten().filter_map(|one| one.get_mut("filename"))
                {
                    *file = file.as_str().map(file_name).into();
                }
                json!({ "time_us": time_us, "data": data })
            }),
            (_, builtin::SCREEN) => _ = self.main_screen_info.get_or_insert_with(|| listed(value)),
            (_, builtin::SOURCE) => {
                self.loaded_experiment_utf8_bytes =
                    self.loaded_experiment_utf8_bytes.or(value.as_str().map(str::len));
            }
            _ => {}
        }
    }
}

fn list<T>(items: &mut Vec<T>, item: impl FnOnce() -> T) {
    if items.len() < MAX_LISTED {
        items.push(item());
    }
}

fn listed(value: &Value) -> Json {
    match pack(value).len() {
        bytes if bytes > MAX_LISTED_BYTES => format!("({bytes} bytes)").into(),
        _ => to_json(value),
    }
}

fn to_json(value: &Value) -> Json {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    match value {
        Value::Nil => Json::Null,
        Value::Boolean(flag) => (*flag).into(),
        Value::Integer(integer) => integer.as_i64().into(),
        Value::F32(_) | Value::F64(_) => value.as_f64().into(),
        Value::Array(items) => items.iter().map(to_json).collect(),
        Value::Map(entries) => entries.iter().map(|(key, value)| (text(key), to_json(value))).collect(),
        _ => text(value).into(),
    }
}
