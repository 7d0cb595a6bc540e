use rand::{RngExt, SeedableRng};
use spikeloop::record::{Record, RecordingStart};
use spikeloop::signal::{Signal, Span, Spike};
use spikeloop::store::{
    BackgroundStore, Batch, Session, Setup, Stretch, Writer, common_channels, gaze_codec, keep_channels,
    spike_codec,
};
use spikeloop::trials::{Presentation, SpikeSource};
use spikeloop_devices::events::{Eye, GazeSample};
use spikeloop_devices::intan::controller_info;
use spikeloop_devices::notice::Notice;

fn start(recording: u16, channels: usize) -> RecordingStart {
    RecordingStart { recording, info: controller_info(20_000.0, channels, 96), electrodes: Vec::new() }
}

#[test]
fn spikes_survive_encoding_and_damage_is_never_a_channel_that_does_not_exist() {
    let mut rng = rand_pcg::Pcg64::seed_from_u64(1);
    let (mut encoded, mut decoded) = (Vec::new(), Vec::new());
    for _ in 0..300 {
        let (channels, first) = (rng.random_range(1..=4096), rng.random_range(-1 << 33..1 << 33));
        let reach = 1 << rng.random_range(1..30);
        let mut spikes: Vec<Spike> = (0..rng.random_range(0..200))
            .map(|_| Spike {
                sample: first + rng.random_range(0..reach),
                channel: rng.random_range(0..channels),
            })
            .collect();
        spikes.sort();
        spike_codec::encode(&spikes, first, channels.into(), &mut encoded);
        decoded.clear();
        spike_codec::decode(&encoded, first, channels.into(), &mut decoded).unwrap();
        assert_eq!(decoded, spikes);

        let at = rng.random_range(0..encoded.len());
        encoded[at] = rng.random();
        encoded.truncate(rng.random_range(at..=encoded.len()));
        if spike_codec::decode(&encoded, first, channels.into(), &mut decoded).is_ok() {
            assert!(decoded.iter().all(|spike| spike.channel < channels));
        }
    }
}

#[test]
fn gaze_survives_encoding_to_the_bit_and_a_steady_clock_takes_little_room() {
    let mut rng = rand_pcg::Pcg64::seed_from_u64(1);
    let sample = |time_s| GazeSample { time_s, eyes: [Eye::At([0.1, -0.3]), Eye::Lost] };
    let steady = Vec::from_iter((0..1000).map(|ms| sample(4321.0 + f64::from(ms) / 1e3)));
    assert!(gaze_codec::encode(&steady).unwrap().len() < 12 * steady.len());
    for _ in 0..300 {
        let wild = [0.0, -0.0, f64::MAX, f64::MIN, rng.random_range(-1e11..1e11)];
        let mut samples = steady[..rng.random_range(0..20)].to_vec();
        samples.extend((0..10).map(|_| sample(wild[rng.random_range(0..wild.len())])));
        let mut encoded = gaze_codec::encode(&samples).unwrap();
        assert_eq!(format!("{:?}", gaze_codec::decode(&encoded).unwrap()), format!("{samples:?}"));

        let at = rng.random_range(0..encoded.len());
        assert!(gaze_codec::decode(&encoded[..at]).is_err());
        encoded[at] = rng.random();
        assert!(gaze_codec::decode(&encoded).unwrap_or_default().len() <= encoded.len());
    }
}

#[test]
fn what_a_stalled_disk_could_not_take_is_stored_as_a_gap() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("s.spikeloop");
    let writer = Writer::draft(&path, false, &Setup::default()).unwrap().publish().unwrap();
    let (background, store) = BackgroundStore::new(writer, 250 * size_of::<Spike>());
    let put = |index: i64| {
        let span = Span { start: 100 * index, end: 100 * (index + 1) };
        let spikes = (span.start..span.end).map(|sample| Spike { sample, channel: 1 }).collect();
        let signal = Signal { span, spikes, pulses: vec![span.start], ..Signal::default() };
        store.put(Batch {
            stretches: vec![Stretch { recording: 0, channels: 2, signal, tail: false }],
            ..Batch::default()
        });
    };
    store.put(Batch::of([Record::opened(), Record::RecordingStarted(start(0, 2))]));
    (0..4).for_each(put);
    assert_eq!(store.trouble(), Some(("the disk cannot keep up".to_owned(), 1.0)));
    let storing = std::thread::spawn(|| background.run());
    crate::common::wait_until("the disk has caught up", || {
        store.flush();
        crate::day::stored_end(&path) == 400
    });
    store.flush();
    assert_eq!(store.trouble(), None);
    put(4);
    store.close();
    storing.join().unwrap().close().unwrap();

    let session = Session::open(&path).unwrap();
    let signal = session.recording_evidence().unwrap().remove(0).signal;
    assert_eq!(signal.gaps, [Span { start: 200, end: 300 }, Span { start: 300, end: 400 }]);
    assert_eq!(signal.pulses, [0, 100, 200, 300, 400]);
    let mut spikes = Vec::new();
    session.spikes().unwrap().spikes(0, Span { start: 150, end: 450 }, &mut spikes).unwrap();
    assert!(spikes.iter().map(|spike| spike.sample).eq((150..200).chain(400..450)));
    assert!(session.bodies::<Notice>("notice").unwrap()[0].message.contains("not stored"));
}

#[test]
fn recordings_with_other_channels_share_those_that_all_have() {
    let mut second = start(1, 4);
    second.info.channels.remove(1);
    let recordings = [start(0, 3), second, start(2, 1)];
    let shown = |recording, counts: &[u16]| Presentation {
        recording: Some(recording),
        counts: counts.into(),
        ..Default::default()
    };
    let mut presentations = [shown(0, &[10, 11, 12]), shown(1, &[20, 22, 23])];
    let channels = common_channels(&recordings, &presentations, None);
    assert_eq!(channels, ["A-000", "A-002"], "a recording without presentations takes none away");
    keep_channels(&recordings, &channels, &mut presentations);
    assert_eq!(presentations.map(|shown| shown.counts), [[10, 12], [20, 22]]);
}
