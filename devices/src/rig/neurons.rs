//! One Poisson source per electrode, with log-linear tuning to position and a decaying response to
//! the adapter.

use super::images::Image;
use super::random::{Random, Stream, normal};
use super::settings::{Direction, Settings};
use rand::RngExt;
use rand_distr::Exp1;

/// When the response to an image begins, peaks, begins to fall and ends, in ms after the light.
const RESPONSE_MS: [f64; 4] = [60.0, 85.0, 150.0, 190.0];
const TYPICAL_RESPONSE_HZ: f64 = 90.0;
const TYPICAL_REST_HZ: f64 = 6.0;
const TUNED_SHARE: f64 = 0.8;
/// The SD over sites of the change in log rate per degree.
const SLOPE_SD: f64 = 0.2;
const OBJECT_SD: f64 = 0.12;
const IMAGE_SD: f64 = 0.06;

struct Site {
    rest_hz: f64,
    response_hz: f64,
    /// Zero for a site that responds to all images alike.
    depth: f64,
    slope: [f64; 2],
    by_object: Vec<f64>,
    /// To a leftward and to a rightward adapter, as it comes on.
    adapter_hz: [f64; 2],
    decay_ms: f64,
}

struct Response {
    light_ms: f64,
    rates_hz: Vec<f32>,
}

struct Adapter {
    on_ms: f64,
    off_ms: f64,
    rates_hz: Vec<f32>,
}

pub struct Neurons {
    settings: Settings,
    sites: Vec<Site>,
    responses: Vec<Response>,
    adapters: Vec<Adapter>,
    step_ms: f64,
    rest_hz: Vec<f32>,
    decay_per_step: Vec<f32>,
    rates_hz: Vec<f32>,
    /// The expected number of spikes that must pass until each site's next one.
    waits: Vec<f32>,
    random: Random,
}

impl Neurons {
    /// Rates are constant within each step of `step_ms`.
    pub fn new(settings: &Settings, step_ms: f64) -> Self {
        let mut tuning = Stream::Tuning.of_animal(settings.animal);
        let mut gains = Stream::SiteGains.of_day(settings.animal, settings.day);
        let sites: Vec<Site> = (0..settings.channels)
            .map(|_| {
                let gain = (settings.gain_drift * normal(&mut gains)).exp();
                let depth = if tuning.random_bool(TUNED_SHARE) { 1.0 } else { 0.0 };
                let mut draw = || normal(&mut tuning);
                let level = gain * (0.3 * draw()).exp();
                Site {
                    rest_hz: level * TYPICAL_REST_HZ,
                    response_hz: level * TYPICAL_RESPONSE_HZ,
                    depth,
                    slope: [SLOPE_SD * draw(), SLOPE_SD * draw()],
                    by_object: (0..settings.objects).map(|_| OBJECT_SD * draw()).collect(),
                    adapter_hz: [(); 2].map(|()| level * 45.0 * (0.3 * draw()).exp()),
                    decay_ms: 1900.0 * (0.25 * draw()).exp(),
                }
            })
            .collect();
        let mut random = Stream::Spikes.of_day(settings.animal, settings.day);
        Self {
            settings: settings.clone(),
            responses: Vec::new(),
            adapters: Vec::new(),
            step_ms,
            rest_hz: sites.iter().map(|site| site.rest_hz as f32).collect(),
            decay_per_step: sites.iter().map(|site| (-step_ms / site.decay_ms).exp() as f32).collect(),
            rates_hz: vec![0.0; sites.len()],
            waits: sites.iter().map(|_| random.sample(Exp1)).collect(),
            sites,
            random,
        }
    }

    /// The animal sees image number `index`, having adapted to `adapted`.
    pub fn show(&mut self, light_ms: f64, index: usize, image: &Image, adapted: Option<Direction>) {
        let (shift, gain) = match adapted {
            None => (0.0, 1.0),
            Some(Direction::Left) => (self.settings.shift_left_deg, 1.0 - self.settings.suppression),
            Some(Direction::Right) => (self.settings.shift_right_deg, 1.0 - self.settings.suppression),
        };
        let [x, y] = image.position_deg.unwrap_or_default();
        // Drawing the image's own pattern afresh from its own seed spares a table of images × sites.
        let mut pattern = Stream::Tuning.of_day(self.settings.animal, index as u64);
        let rate = |site: &Site| {
            let place = site.slope[0] * (x + shift) + site.slope[1] * y;
            let tuning = place + site.by_object[image.object] + IMAGE_SD * normal(&mut pattern);
            (gain * site.response_hz * (site.depth * tuning).exp()) as f32
        };
        self.responses.push(Response { light_ms, rates_hz: self.sites.iter().map(rate).collect() });
    }

    pub fn start_adapter(&mut self, light_ms: f64, direction: Direction) {
        let rates_hz = self.sites.iter().map(|site| site.adapter_hz[direction as usize] as f32).collect();
        self.adapters.push(Adapter { on_ms: light_ms + RESPONSE_MS[0], off_ms: f64::INFINITY, rates_hz });
    }

    pub fn stop_adapter(&mut self, dark_ms: f64) {
        if let Some(adapter) = self.adapters.last_mut() {
            adapter.off_ms = dark_ms + RESPONSE_MS[0];
        }
    }

    /// Reports the spikes of the step that begins at `start_ms`: the site, and how far into the step.
    pub fn fire(&mut self, start_ms: f64, mut spike: impl FnMut(usize, f32)) {
        let now_ms = start_ms + self.step_ms / 2.0;
        let [begin, peak, fall, end] = RESPONSE_MS;
        self.responses.retain(|response| now_ms < response.light_ms + end);
        self.adapters.retain(|adapter| now_ms < adapter.off_ms);
        self.rates_hz.copy_from_slice(&self.rest_hz);
        for response in self.responses.iter().filter(|response| now_ms > response.light_ms + begin) {
            let age = now_ms - response.light_ms;
            let strength = ((age - begin) / (peak - begin)).min((end - age) / (end - fall)).min(1.0) as f32;
            for (rate, evoked) in self.rates_hz.iter_mut().zip(&response.rates_hz) {
                *rate += strength * evoked;
            }
        }
        for adapter in self.adapters.iter_mut().filter(|adapter| now_ms >= adapter.on_ms) {
            let driven = adapter.rates_hz.iter_mut().zip(&self.decay_per_step);
            for (rate, (driven, decay)) in self.rates_hz.iter_mut().zip(driven) {
                *rate += *driven;
                *driven *= decay;
            }
        }
        let step_s = (self.step_ms / 1000.0) as f32;
        for (site, (wait, rate)) in self.waits.iter_mut().zip(&self.rates_hz).enumerate() {
            let expected = rate * step_s;
            while *wait < expected {
                spike(site, *wait / expected);
                *wait += self.random.sample::<f32, _>(Exp1);
            }
            *wait -= expected;
        }
    }
}
