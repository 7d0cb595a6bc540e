//! Stimuli as `#stimDisplayUpdate` describes them. Positions and sizes are in degrees, y up.

use crate::mworks::wire::map;
use rmpv::Value;

fn stimulus(kind: &str, name: &str, keys: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
    map([("name", name.into()), ("action", "draw".into()), ("type", kind.into())].into_iter().chain(keys))
}

fn placed([x, y]: [f64; 2], size: f64) -> impl Iterator<Item = (&'static str, Value)> {
    [
        ("pos_x", x),
        ("pos_y", y),
        ("size_x", size),
        ("size_y", size),
        ("rotation", 0.0),
        ("alpha_multiplier", 1.0),
    ]
    .map(|(key, value)| (key, value.into()))
    .into_iter()
}

fn grey(level: f64) -> [(&'static str, Value); 3] {
    ["color_r", "color_g", "color_b"].map(|key| (key, level.into()))
}

fn cached(file: &str) -> (&'static str, Value) {
    ("filename", format!("/var/folders/T/MWorks/Experiment Cache/tmp/{file}").into())
}

fn started(start_s: f64) -> (&'static str, Value) {
    ("start_time", super::microseconds(start_s).into())
}

pub fn background() -> Value {
    stimulus("blankscreen", "background", grey(0.5))
}

pub fn image(file: &str, sha1: &str) -> Value {
    stimulus("image", file, placed([0.0; 2], 8.0).chain([cached(file), ("file_hash", sha1.into())]))
}

/// A grating that has drifted since `start_s`: 0° is rightward and 180° leftward.
pub fn grating(direction_deg: f64, start_s: f64) -> Value {
    let motion = [
        started(start_s),
        ("direction", direction_deg.into()),
        ("spatial_frequency", 0.5.into()),
        ("speed", 8.0.into()),
        ("grating_type", "sinusoid".into()),
    ];
    stimulus("drifting_grating", "adapter", placed([0.0; 2], 8.0).chain(grey(1.0)).chain(motion))
}

pub fn video(file: &str, start_s: f64) -> Value {
    stimulus("video", "movie", placed([0.0; 2], 8.0).chain([cached(file), started(start_s)]))
}

/// A square fixation point, whose window reaches 2° to each side.
pub fn fixation_point(centre_deg: [f64; 2]) -> Value {
    let window =
        [("center_x", centre_deg[0].into()), ("center_y", centre_deg[1].into()), ("width", 4.0.into())];
    stimulus("point", "fixation_point", placed(centre_deg, 0.2).chain(grey(1.0)).chain(window))
}

pub fn photodiode_patch() -> Value {
    stimulus("rectangle", "photodiode_patch", placed([20.0, -12.0], 2.0).chain(grey(1.0)))
}

/// The same stimulus with one key set to another value.
pub fn with(mut stimulus: Value, key: &str, value: impl Into<Value>) -> Value {
    if let Value::Map(entries) = &mut stimulus {
        entries.retain(|(other, _)| other.as_str() != Some(key));
        entries.push((key.into(), value.into()));
    }
    stimulus
}
