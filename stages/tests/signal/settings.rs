//! What is refused, and what is only noted.

use crate::support::{RATE, Recording, info, play, variants};
use spikeloop_devices::amplifier::RecordingInfo;
use spikeloop_stages::signal::{DetectorSettings, Extractor, OnsetSettings, Span, Wiring, zero_phase};

fn make(detector: &str, onsets: &str, wiring: Wiring, info: &RecordingInfo) -> anyhow::Result<Extractor> {
    Extractor::new(&toml::from_str(detector)?, &toml::from_str::<OnsetSettings>(onsets)?, wiring, info)
}

fn assert_refused(result: anyhow::Result<Extractor>, words: &str) {
    let message = result.err().unwrap_or_else(|| panic!("accepted: {words}")).to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn absurd_settings_are_refused_by_name() {
    for line in [
        "band_hz = [6000, 300]",
        "band_hz = [0, 6000]",
        "band_hz = [300, nan]",
        "look_ahead_ms = 1e9",
        "look_ahead_ms = 5\ncausal = true",
        "notch_hz = 55",
        "multiplier = -3",
        "multiplier = nan",
        "dead_time_ms = -1",
        "fixed_thresholds_uv = [40]",
        "fixed_thresholds_uv = [-40, -50]",
        "treshold = 3",
    ] {
        assert_refused(make(line, "", Wiring::default(), &info(4, RATE)), line.split(' ').next().unwrap());
    }
    for settings in variants() {
        assert_eq!(
            toml::from_str::<DetectorSettings>(&toml::to_string(&settings).unwrap()).unwrap(),
            settings
        );
    }
}

#[test]
fn a_recording_that_does_not_fit_is_refused() {
    let plain = |info: &RecordingInfo| make("", "", Wiring::default(), info);
    assert_refused(plain(&info(4, 8000.0)), "day.rhd: the sample rate is 8000 Hz");
    assert_refused(plain(&info(4, f64::NAN)), "sample rate");
    assert_refused(plain(&info(0, RATE)), "0 amplifier channels");
    assert_refused(plain(&info(4097, RATE)), "4097 amplifier channels");
    let info = info(4, RATE);
    assert_refused(make("", "photodiode = 'ANALOG-IN-7'", Wiring::default(), &info), "ANALOG-IN-7 is not in");
    let eye_inputs = Some(["ANALOG-IN-2", "ANALOG-IN-8"].map(String::from));
    assert_refused(make("", "", Wiring { groups: Vec::new(), eye_inputs }, &info), "ANALOG-IN-8 is not in");
    for (groups, words) in [(vec![vec![0, 4]], "channel 4"), (vec![vec![0, 1], vec![1]], "A-001")] {
        assert_refused(make("", "", Wiring { groups, eye_inputs: None }, &info), words);
    }
}

#[test]
fn a_capped_band_and_a_missing_sync_line_are_notices() {
    assert_eq!(make("", "", Wiring::default(), &info(4, RATE)).unwrap().notices(), []);
    let recording = Recording::synthetic(4, 10_000.0, 1.0);
    let mut extractor =
        make("", "digital_line = 'DIGITAL-IN-09'", Wiring::default(), &recording.info).unwrap();
    let notices = extractor.notices();
    assert!(
        notices[0].message.contains("4500 Hz") && notices[1].message.contains("DIGITAL-IN-01, DIGITAL-IN-02")
    );
    let found = play(&mut extractor, &recording.chunks(60));
    assert!(found.pulses.is_empty() && !found.spikes.is_empty());
}

#[test]
fn the_shortest_recordings_work_at_the_limits_of_the_settings() {
    let extremes =
        ["band_hz = [50, 75]", "band_hz = [3000, 50000]", "look_ahead_ms = 1", "look_ahead_ms = 100"];
    for settings in variants().into_iter().chain(extremes.map(|line| toml::from_str(line).unwrap())) {
        for rate_hz in [10_000.0, 30_000.0] {
            let recording = Recording::synthetic(3, rate_hz, 0.03);
            for frames in [0, 1, 2, 12, 13, 116, 127, 128, 129, 256] {
                let mut extractor = recording.extractor(&settings);
                assert_eq!(
                    play(&mut extractor, &[recording.part(0..frames)]).span,
                    Span { start: 0, end: frames as i64 }
                );
                assert!(extractor.thresholds().microvolts.iter().all(|uv| uv.is_finite() && *uv < 0.0));
                assert_eq!(zero_phase(&settings, rate_hz, &recording.channel(0)[..frames]).len(), frames);
            }
        }
    }
}
