//! The image set.

use super::random::Stream;
use super::settings::Settings;
use rand::RngExt;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

const OBJECTS: [&str; 8] = ["bear", "elephant", "face", "apple", "car", "dog", "chair", "plane"];
const HALF_RANGE_DEG: [f64; 2] = [2.5, 3.0];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub name: String,
    pub file: String,
    pub sha1: String,
    /// An index that images of one object share.
    pub object: usize,
    /// Normalizers have none.
    pub position_deg: Option<[f64; 2]>,
}

/// The images with a position, then the normalizers, then one that the stimulus table leaves out.
pub fn draw_images(settings: &Settings) -> Vec<Image> {
    let mut random = Stream::Images.of_animal(settings.animal);
    // One image in each stripe of either axis, so that a small set covers the range too.
    let [xs, ys] = HALF_RANGE_DEG.map(|half| {
        let stripe = |index| half * ((2 * index + 1) as f64 / settings.images as f64 - 1.0);
        let mut places: Vec<f64> = (0..settings.images).map(|i| (stripe(i) * 1e3).round() / 1e3).collect();
        places.shuffle(&mut random);
        places
    });
    let placed = (0..settings.images).map(|i| (format!("im{i:02}"), Some([xs[i], ys[i]])));
    let normalizers = (0..settings.normalizers).map(|i| (format!("norm{i:02}"), None));
    placed
        .chain(normalizers)
        .chain([("stranger".to_owned(), None)])
        .enumerate()
        .map(|(index, (name, position_deg))| Image {
            file: format!("{name}.png"),
            sha1: format!("{:032x}{:08x}", random.random::<u128>(), random.random::<u32>()),
            object: index % settings.objects,
            name,
            position_deg,
        })
        .collect()
}

/// The stimulus table of the images in use.
pub fn stimulus_table(settings: &Settings) -> String {
    let mut table = String::from("stimulus,x_deg,y_deg,object,file,sha1,role\n");
    for image in &draw_images(settings)[..settings.images + settings.normalizers] {
        let Image { name, file, sha1, object, position_deg } = image;
        let object = OBJECTS.get(*object).map_or_else(|| format!("object{object}"), |&name| name.to_owned());
        table += &match position_deg {
            Some([x, y]) => format!("{name},{x},{y},{object},{file},{sha1},\n"),
            None => format!("{name},,,,{file},{sha1},normalizer\n"),
        };
    }
    table
}
