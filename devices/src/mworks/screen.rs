//! What a `#stimDisplayUpdate` says is on the screen.

use super::settings::MworksSettings;
use super::wire::number;
use crate::events::{StimulusId, file_name};
use anyhow::{Context, Result, ensure};
use rmpv::Value;

const MAX_STIMULI: usize = 10_000;
const MAX_IMAGES: usize = 256;
const MAX_NAME_CHARS: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Screen {
    pub images: Vec<StimulusId>,
    pub motion: Option<Motion>,
    pub fixation_deg: Option<[f64; 2]>,
}

/// A stimulus that moves, and so may adapt.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Motion {
    /// Its condition, or else a description of it.
    pub condition: Result<String, String>,
    pub is_playing: bool,
}

/// Whether a variable of unknown name is `#stimDisplayUpdate`.
pub(super) fn has_display_shape(data: &Value) -> bool {
    let is_drawn =
        |stimulus: &Value| stimulus["action"].as_str() == Some("draw") && stimulus["type"].is_str();
    data.as_array().is_some_and(|stimuli| stimuli.iter().any(is_drawn) && stimuli.iter().all(Value::is_map))
}

impl Screen {
    /// `None` if the update is only a count of stimuli and the screen before it is unknown.
    pub fn read(data: &Value, before: Option<&Self>, settings: &MworksSettings) -> Result<Option<Self>> {
        if data.is_i64() {
            // A frame redrawn because something moved.
            let mut screen = before.cloned();
            screen
                .iter_mut()
                .flat_map(|screen| &mut screen.motion)
                .for_each(|motion| motion.is_playing = true);
            return Ok(screen);
        }
        let mut screen = Self::default();
        screen.add_all(data, settings)?;
        Ok(Some(screen))
    }

    fn add_all(&mut self, list: &Value, settings: &MworksSettings) -> Result<()> {
        let stimuli = list.as_array().context("a display update is not a list")?;
        ensure!(stimuli.len() <= MAX_STIMULI, "a display update has over {MAX_STIMULI} stimuli");
        stimuli.iter().try_for_each(|stimulus| self.add(stimulus, settings))
    }

    fn add(&mut self, stimulus: &Value, settings: &MworksSettings) -> Result<()> {
        let text = |key: &str| stimulus[key].as_str().filter(|text| !text.is_empty());
        let value = |key: &str| number(&stimulus[key]);
        let file = text("filename").or(text("directory_path")).map(file_name);
        let mut names = [file, text("name"), text("stimulus_group")].into_iter().flatten();
        let is_invisible = ["alpha_multiplier", "size_x", "size_y"].iter().any(|key| value(key) == Some(0.0));
        if is_invisible || names.clone().any(|name| settings.ignore.iter().any(|other| other == name)) {
            return Ok(());
        }
        let is_playing = value("start_time").is_none_or(|start| start >= 0.0);
        match text("type").unwrap_or_default() {
            "image" => {
                ensure!(self.images.len() < MAX_IMAGES, "a display update has over {MAX_IMAGES} images");
                let sha1 = text("file_hash").map(shortened);
                self.images.push(StimulusId { sha1, file: file.map(shortened), name: None });
            }
            "point" | "circular_fixation_point" => {
                let centre = [("center_x", "pos_x"), ("center_y", "pos_y")]
                    .map(|(window, place)| value(window).or(value(place)).unwrap_or(0.0));
                ensure!(centre.iter().all(|part| part.is_finite()), "a fixation point is not anywhere");
                // A photodiode patch is sometimes drawn as a second point, in a corner.
                if self.fixation_deg.is_none_or(|[x, y]| centre[0].hypot(centre[1]) < x.hypot(y)) {
                    self.fixation_deg = Some(centre);
                }
            }
            "drifting_grating" => {
                let speed = value("speed").unwrap_or(1.0);
                let reversal = if speed < 0.0 { 180.0 } else { 0.0 };
                let turn = value("rotation").unwrap_or(0.0) + reversal;
                let direction = (value("direction").unwrap_or(f64::NAN) + turn).rem_euclid(360.0);
                let condition = settings.condition_of_direction(direction).cloned();
                let condition = condition.ok_or_else(|| format!("a grating drifting at {direction:.0}°"));
                self.add_motion(Motion { condition, is_playing: is_playing && speed != 0.0 });
            }
            _ if stimulus["children"].is_array() => self.add_all(&stimulus["children"], settings)?,
            kind if MOVIES.contains(&kind) || value("start_time").is_some() => {
                let condition = names.clone().find_map(|name| settings.adapter_movies.get(name).cloned());
                let condition =
                    condition.ok_or_else(|| format!("{kind:.40} {:.200}", names.next().unwrap_or("")));
                self.add_motion(Motion { condition, is_playing });
            }
            _ => {}
        }
        Ok(())
    }

    fn add_motion(&mut self, mut motion: Motion) {
        if self.motion.as_ref().is_some_and(|other| other.condition != motion.condition) {
            motion.condition = Err("several moving stimuli at once".to_owned());
        }
        self.motion = Some(motion);
    }
}

const MOVIES: [&str; 4] = ["video", "frame_list", "movie", "image_directory_movie"];

/// A variable's value as a name: 7.0 is "7".
pub(super) fn name_of(value: &Value) -> Option<String> {
    value.as_str().map(shortened).or_else(|| number(value).map(|number| number.to_string()))
}

fn shortened(text: &str) -> String {
    text.chars().take(MAX_NAME_CHARS).collect()
}
