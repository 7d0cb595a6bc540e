use spikeloop::fixation::{self, Break, FixationSettings, GazeSettings, GazeSink, RecordedGaze};
use spikeloop::gaze_file::{GazeFile, Spool};
use spikeloop_devices::events::{Announcement, Eye, GazeSample, TaskEvent, TaskEventKind};

pub const GRID: [[f64; 2]; 9] = [
    [0.0, 0.0],
    [8.0, 0.0],
    [0.0, 8.0],
    [-8.0, -8.0],
    [8.0, 8.0],
    [-8.0, 0.0],
    [0.0, -8.0],
    [8.0, -8.0],
    [-8.0, 8.0],
];

pub fn event(time_s: f64, kind: TaskEventKind) -> TaskEvent {
    TaskEvent { time_s, kind }
}

pub fn start(time_s: f64, trial: i64, acquired: bool) -> [TaskEvent; 2] {
    [TaskEventKind::TrialStart { trial }, TaskEventKind::Arm { trial, centre_deg: [0.0; 2], acquired }]
        .map(|kind| event(time_s, kind))
}

pub fn end(time_s: f64, trial: i64) -> TaskEvent {
    event(time_s, TaskEventKind::TrialEnd { trial })
}

pub fn image(time_s: f64) -> TaskEvent {
    event(time_s, TaskEventKind::Presentation(Announcement::default()))
}

pub fn target(time_s: f64, position_deg: Option<[f64; 2]>) -> TaskEvent {
    event(time_s, TaskEventKind::Target { position_deg })
}

pub fn at(x: f64, y: f64) -> Eye {
    Eye::At([x as f32, y as f32])
}

pub fn sample(time_s: f64, eye: Eye) -> GazeSample {
    GazeSample { time_s, eyes: [eye, Eye::Untracked] }
}

/// One sample a millisecond, but none where `eye` gives `None`.
pub fn trace(ms: std::ops::Range<i64>, eye: impl Fn(i64) -> Option<Eye>) -> Vec<GazeSample> {
    ms.filter_map(|ms| Some(sample(ms as f64 / 1e3, eye(ms)?))).collect()
}

/// The [`GRID`], a target a second from time 0, each shown for 800 ms.
pub fn grid_events() -> Vec<TaskEvent> {
    let shown = |(index, &position)| [target(index as f64, Some(position)), target(index as f64 + 0.8, None)];
    GRID.iter().enumerate().flat_map(shown).collect()
}

/// An eye that gets to each target of [`grid_events`] after 180 ms, and to the centre afterwards.
pub fn grid_gaze(ms: i64) -> [f64; 2] {
    GRID.get(((ms - 180).max(0) / 1000) as usize).copied().unwrap_or_default()
}

/// A camera that is mirrored, turned and a little curved.
pub fn camera([x, y]: [f64; 2]) -> [f64; 2] {
    [-4000.0 - 210.0 * x + 25.0 * y + 0.9 * x * x, 1500.0 + 18.0 * x + 160.0 * y + 0.7 * x * y]
}

pub fn assert_near(eye: Eye, [x, y]: [f64; 2], tolerance: f64) {
    let Eye::At([seen_x, seen_y]) = eye else { panic!("{eye:?}") };
    assert!((f64::from(seen_x) - x).hypot(f64::from(seen_y) - y) < tolerance, "{eye:?} is not ({x}, {y})");
}

pub fn assert_refused<T>(outcome: anyhow::Result<T>, words: &str) {
    let message = format!("{:#}", outcome.err().expect(words));
    assert!(message.contains(words), "{message}");
}

/// Gaze that is handed over this many samples at a time.
pub struct InPieces<'a>(pub &'a [GazeSample], pub usize);

impl RecordedGaze for InPieces<'_> {
    fn for_each(&self, sink: &mut GazeSink) -> anyhow::Result<()> {
        self.0.chunks(self.1).try_for_each(sink)
    }
}

pub fn judge(settings: &FixationSettings, events: &[TaskEvent], gaze: &[GazeSample]) -> Vec<Break> {
    let placed = fixation::judge(settings, events, &InPieces(gaze, 37)).unwrap();
    placed.into_iter().map(|placed| placed.broken).collect()
}

pub fn read_gaze(
    path: &std::path::Path,
    settings: &GazeSettings,
    events: &[TaskEvent],
) -> anyhow::Result<Vec<GazeSample>> {
    let mut gaze = Vec::new();
    GazeFile::read(path, settings, events, Spool::near(None))?.for_each(events, &mut |samples| {
        gaze.extend_from_slice(samples);
        Ok(())
    })?;
    Ok(gaze)
}
