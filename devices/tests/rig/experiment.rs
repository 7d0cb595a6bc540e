//! The order of trials, the eye, aborts and settings.

use crate::day::{Day, tiny};
use spikeloop_devices::events::Eye;
use spikeloop_devices::rig::{
    Claim, CueKind, Design, Direction, Fault, Faults, Settings, Simulation, TruePresentation, Truth,
};
use std::collections::{BTreeMap, BTreeSet};

fn block_conditions(truth: &Truth) -> Vec<&str> {
    let blocks: BTreeMap<_, _> =
        truth.presentations.iter().map(|p| (p.block, p.condition.as_str())).collect();
    blocks.into_values().collect()
}

#[test]
fn a_coin_orders_each_pair_of_blocks() {
    let truth = Day::new(&Settings { images: 2, adapter_blocks: 12, ..tiny() }).truth;
    let conditions = block_conditions(&truth);
    assert_eq!(conditions.len(), 2 + 24);
    let orders: BTreeSet<_> = conditions.chunks(2).collect();
    assert_eq!(orders, [&["baseline"; 2][..], &["left", "right"], &["right", "left"]].into());
}

#[test]
fn other_designs_show_one_direction_or_take_turns() {
    let only = Day::new(&Settings { design: Design::Only(Direction::Right), ..tiny() }).truth;
    assert_eq!(block_conditions(&only), ["baseline", "baseline", "right"]);
    let turns = Day::new(&Settings { design: Design::Alternating, baseline_blocks: 0, ..tiny() }).truth;
    assert_eq!(turns.presentations.len(), 24);
    assert!(turns.presentations.windows(2).all(|pair| pair[0].condition != pair[1].condition));
}

#[test]
fn broken_presentations_are_repeated_until_each_block_is_whole() {
    let truth = Day::new(&Settings { break_rate: 0.4, task_aborts: true, normalizers: 3, ..tiny() }).truth;
    assert!(truth.presentations.iter().any(|shown| !shown.fixated));
    for (block, size) in [(1, 15), (2, 15), (3, 12), (4, 12)] {
        let good = truth.presentations.iter().filter(|shown| shown.block == block && shown.fixated);
        assert_eq!(good.map(|shown| &shown.stimulus).collect::<BTreeSet<_>>().len(), size);
    }
}

#[test]
fn the_breaks_on_record_are_those_in_the_gaze() {
    let day = Day::new(&Settings { break_rate: 0.3, adapter_blocks: 3, ..tiny() });
    let (mut seen, mut acquired_s) = (Vec::new(), 0.0);
    for cue in &day.cues {
        match cue.kind {
            CueKind::Acquired(_) => acquired_s = cue.time_s,
            CueKind::TrialEnd(trial) => {
                let mut held =
                    day.gaze.iter().filter(|sample| (acquired_s..cue.time_s).contains(&sample.time_s));
                let out = held
                    .find(|sample| !matches!(sample.eyes[0], Eye::At([x, y]) if x.abs().max(y.abs()) < 2.0));
                seen.extend(out.map(|sample| (trial, sample.time_s, sample.eyes[0] == Eye::Lost)));
            }
            _ => {}
        }
    }
    assert_eq!(seen, Vec::from_iter(day.truth.breaks.iter().map(|b| (b.trial, b.time_s, b.blink))));
    assert!(
        seen.iter().any(|b| b.2) && seen.iter().any(|b| !b.2) && seen.len() < day.truth.trials as usize / 2
    );
}

#[test]
fn an_abort_ends_its_own_trial_and_no_other() {
    let mut images = 0;
    let day = Day::stepped(&tiny(), 32, |simulation, cues| {
        if cues.iter().any(|cue| matches!(cue.kind, CueKind::ImageOn(_))) {
            images += 1;
            if images >= 3 {
                simulation.abort(1);
            }
        }
    });
    assert_eq!(day.truth.aborted_trials, [1]);
    assert_eq!(day.truth.presentations.iter().filter(|shown| shown.trial == 1).count(), 3);
    assert_eq!(day.truth.presentations.len(), 4 * 12 + 1);
}

#[test]
fn the_task_clock_drifts_against_the_samples() {
    let truth = Day::new(&Settings { clock_offset_s: 77.0, clock_drift_ppm: -200.0, ..tiny() }).truth;
    for shown in &truth.presentations {
        let expected_s = 77.0 + shown.pulse_sample.unwrap() as f64 / 1e4 * (1.0 - 200e-6);
        assert!((shown.time_s - expected_s).abs() < 0.0005);
    }
}

#[test]
fn absurd_settings_and_unknown_faults_are_refused() {
    let refusal = |settings| Simulation::new(&settings).err().unwrap().to_string();
    assert!(refusal(Settings { channels: 4097, ..tiny() }).contains("channels must be from 1 to 4096"));
    assert!(refusal(Settings { shift_left_deg: f64::NAN, ..tiny() }).contains("left shift"));
    assert!(Faults::parse(["lost"]).unwrap_err().to_string().contains("lost-pulse"));
    for word in ["lost-pulse=2", "lost-pulse=NaN", "lost-pulse=", "="] {
        assert!(Faults::parse([word]).is_err(), "{word}");
    }
    assert_eq!(Faults::parse(Faults::names()).unwrap(), Faults::all());
}

#[test]
fn an_audit_finds_every_kind_of_false_claim() {
    let faults = Faults::parse(["short-adapter=0.2"]).unwrap();
    let truth = Day::new(&Settings { faults, break_rate: 0.4, ..tiny() }).truth;
    let claim = |index: usize| {
        let shown = &truth.presentations[index];
        Claim {
            stimulus: &shown.stimulus,
            condition: &shown.condition,
            recording: 0,
            onset_sample: shown.onset_sample.unwrap(),
        }
    };
    let all = || 0..truth.presentations.len();
    let good: Vec<_> = all().filter(|&index| truth.presentations[index].is_untouched()).collect();
    let honest = truth.audit(good[1..].iter().map(|&index| claim(index)));
    assert_eq!(
        (honest.wrong.len(), honest.untouched, &honest.untouched_lost[..]),
        (0, good.len(), &good[..1])
    );

    let first = claim(good[0]);
    let false_claims = [
        Claim { stimulus: "other", ..first },
        Claim { condition: "up", ..first },
        Claim { recording: 1, ..first },
        Claim { onset_sample: first.onset_sample + 1, ..first },
        claim(all().find(|&index| truth.presentations[index].spoiled).unwrap()),
        claim(all().find(|&index| !truth.presentations[index].fixated).unwrap()),
        first,
    ];
    assert_eq!(truth.audit([first].into_iter().chain(false_claims)).wrong.len(), false_claims.len());
}

#[test]
fn a_restart_is_a_cause_of_loss_only_where_it_leaves_few_trials() {
    let faults = Faults([(Fault::ClockRestart, 0.15)].into());
    let truth = Day::new(&Settings { faults, adapter_blocks: 3, ..tiny() }).truth;
    let stretches = Vec::from_iter(truth.presentations.chunk_by(|a, b| a.time_s < b.time_s));
    let is_short = |stretch: &[TruePresentation]| stretch[stretch.len() - 1].trial - stretch[0].trial < 5;
    assert!(stretches.iter().any(|it| is_short(it)) && !stretches.iter().all(|it| is_short(it)));
    for stretch in stretches {
        assert!(stretch.iter().all(|shown| shown.is_untouched() != is_short(stretch)), "{stretch:?}");
    }
}
