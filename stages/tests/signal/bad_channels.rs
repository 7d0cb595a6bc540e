//! Flat, saturated and roaring channels leave the others alone.

use crate::support::{RATE, Recording, gaussian, random, share_found, spikes_of, variants};
use spikeloop_stages::signal::{DetectorSettings, Extractor, OnsetSettings, Span, Wiring};

/// Channels 0 to 5: flat, railed high, railed low from time to time, roaring, roaring into the
/// rails, and flat after a while.
fn spoil(recording: &mut Recording) {
    let mut random = random(5);
    recording.rewrite(0, |_, _| 0.0);
    recording.rewrite(1, |_, _| 32_767.0);
    recording.rewrite(2, |frame, word| if frame % 3000 < 1000 { -32_768.0 } else { word });
    recording.rewrite(3, |_, _| 3000.0 * gaussian(&mut random));
    recording.rewrite(4, |_, _| 20_000.0 * gaussian(&mut random));
    recording.rewrite(5, |frame, word| if frame > 5000 { 0.0 } else { word });
}

#[test]
fn the_others_keep_exactly_their_spikes() {
    let mut recording = Recording::synthetic(24, RATE, 2.0);
    let clean: Vec<_> = variants()[..3].iter().map(|settings| recording.detect(settings)).collect();
    spoil(&mut recording);
    for (settings, clean) in variants().iter().zip(clean) {
        let found = recording.detect(settings);
        assert!(spikes_of(&found, |channel| channel > 5) == spikes_of(&clean, |channel| channel > 5));
        assert!(spikes_of(&found, |channel| channel < 2).len() <= usize::from(settings.causal));
        assert_eq!(found.clipped, []);
        assert!(recording.thresholds(settings).iter().all(|uv| uv.is_finite() && *uv < 0.0));
    }
}

#[test]
fn the_common_reference_leaves_them_out() {
    let mut recording = Recording::synthetic(48, RATE, 2.0);
    let sound = recording.whole.amplifier.chunks(48).flat_map(|frame| &frame[6..]).copied().collect();
    let settings = DetectorSettings { common_reference: true, ..DetectorSettings::default() };
    let mut expected = Recording::from_words(42, RATE, sound).detect(&settings).spikes;
    expected.iter_mut().for_each(|spike| spike.channel += 6);
    spoil(&mut recording);
    let found = recording.detect(&settings);
    let others = spikes_of(&found, |channel| channel > 5);
    // Channels 2 and 5 rightly join the mean while they work, which moves the marginal crossings.
    assert!(share_found(&expected, &others) > 0.93 && share_found(&others, &expected) > 0.93);
    assert_eq!(spikes_of(&found, |channel| channel < 2), []);
}

#[test]
fn the_common_reference_removes_what_one_array_shares_and_spares_the_other() {
    let mut recording = Recording::synthetic(32, RATE, 1.0);
    let detect = |recording: &Recording| {
        let settings = DetectorSettings { common_reference: true, ..DetectorSettings::default() };
        let groups = vec![(0..32).step_by(2).collect(), (1..32).step_by(2).collect()];
        let wiring = Wiring { groups, eye_inputs: None };
        let mut extractor =
            Extractor::new(&settings, &OnsetSettings::default(), wiring, &recording.info).unwrap();
        crate::support::play(&mut extractor, std::slice::from_ref(&recording.whole))
    };
    let clean = detect(&recording);
    for channel in (0..32).step_by(2) {
        let mut random = random(6);
        recording.rewrite(channel, |_, word| word + (500.0 * gaussian(&mut random)).round());
    }
    let found = detect(&recording);
    assert!(spikes_of(&found, |channel| channel % 2 == 1) == spikes_of(&clean, |channel| channel % 2 == 1));
    assert!(share_found(&clean.spikes, &found.spikes) > 0.995);
}

#[test]
fn a_channel_that_was_flat_for_long_returns_with_its_threshold() {
    let mut recording = Recording::synthetic(1, RATE, 15.0);
    let settings = DetectorSettings::default();
    let count = |recording: &Recording| {
        recording.detect(&settings).spikes.iter().filter(|spike| spike.sample > 270_000).count()
    };
    let usual = count(&recording);
    recording.rewrite(0, |frame, word| if (20_000..269_000).contains(&frame) { 0.0 } else { word });
    assert!(count(&recording).abs_diff(usual) < usual / 4);
}

#[test]
fn an_artefact_in_every_trial_is_reported_to_the_sample_beside_a_railed_channel() {
    let mut recording = Recording::synthetic(4, RATE, 20.0);
    recording.rewrite(0, |_, _| -32_768.0);
    recording
        .rewrite(1, |frame, word| if (10_000..10_400).contains(&(frame % 30_000)) { 32_767.0 } else { word });
    let mut found = recording.detect(&DetectorSettings::default()).clipped;
    found.dedup_by(|next, span| (next.start == span.end).then(|| span.end = next.end).is_some());
    let expected = (10_000..400_000).step_by(30_000).map(|start| Span { start, end: start + 400 });
    assert_eq!(found, expected.collect::<Vec<_>>());
}

#[test]
fn a_channel_that_breaks_is_given_up_but_a_whole_amplifier_is_not() {
    let mut recording = Recording::synthetic(4, RATE, 8.0);
    let last_clipped =
        |recording: &Recording| recording.detect(&DetectorSettings::default()).clipped.last().unwrap().end;
    recording.rewrite(0, |frame, word| if frame >= 20_000 && frame % 2000 < 5 { 32_767.0 } else { word });
    assert!((50_000..62_000).contains(&last_clipped(&recording)));
    for channel in 0..3 {
        recording.rewrite(channel, |frame, word| if frame >= 20_000 { 32_767.0 } else { word });
    }
    assert_eq!(last_clipped(&recording), 160_000);
}
