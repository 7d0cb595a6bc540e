//! When the animal had to fixate, for a task that does not say.

use super::Rules;
use crate::trials::settings::{Context, TrialSettings};
use spikeloop_devices::events::{TaskEvent, TaskEventKind};

/// Events without any `Arm` are taken to require fixation in each trial, from its adapter or first
/// image to the end of its last counting window.
pub fn arm_where_missing(
    events: Vec<TaskEvent>,
    settings: &TrialSettings,
    context: Context,
) -> Vec<TaskEvent> {
    use TaskEventKind::{Adapter, Arm, Disarm, Presentation, TrialStart};
    if events.iter().any(|event| matches!(event.kind, Arm { .. })) {
        return events;
    }
    let rules = Rules::new(settings, context);
    let numbered = events.iter().any(|event| matches!(event.kind, TrialStart { .. }));
    let mut armed = Vec::with_capacity(events.len());
    let (mut trial, mut is_armed) = (0, false);
    let mut last_image: Option<(f64, String)> = None;
    for event in events {
        let time_s = event.time_s;
        let goes_on = |(last_s, condition): &(f64, String)| match &event.kind {
            Presentation(shown) => {
                numbered || rules.are_one_trial((*last_s, condition), (time_s, &shown.condition))
            }
            _ => false,
        };
        if let Some((last_s, _)) = last_image.take_if(|last| !goes_on(last)) {
            armed.push(TaskEvent { time_s: time_s.clamp(last_s, last_s + rules.reach_s), kind: Disarm });
            is_armed = false;
        }
        if let TrialStart { trial: number } = event.kind {
            (trial, is_armed) = (number, false);
        }
        if matches!(event.kind, Adapter { .. }) || matches!(event.kind, Presentation(_)) && !is_armed {
            trial += i64::from(!numbered);
            is_armed = true;
            armed.push(TaskEvent { time_s, kind: Arm { trial, centre_deg: [0.0; 2], acquired: true } });
        }
        if let Presentation(shown) = &event.kind {
            last_image = Some((time_s, shown.condition.clone()));
        }
        armed.push(event);
    }
    armed.extend(last_image.map(|(last_s, _)| TaskEvent { time_s: last_s + rules.reach_s, kind: Disarm }));
    armed
}
