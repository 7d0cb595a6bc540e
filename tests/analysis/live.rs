//! One day, block by block.

use crate::population::{Lab, advice, decoders, follow, reports};
use rand::RngExt;
use rand::seq::SliceRandom;
use spikeloop::analysis::math::{confidence_sequence, mean};
use spikeloop::analysis::{AnalysisSettings, Analyst, Day, Finding, Options, analyze};
use spikeloop::trials::{BlockEnd, Presentation, Rejection, RejectionKind};
use spikeloop_devices::notice::Level;

/// A well-tuned population after ten baseline blocks.
pub fn trained(seed: u64) -> Lab {
    let mut lab = Lab::new(seed, 40, 0, 96, 3.0);
    lab.blocks(10, "baseline", 0.0);
    lab
}

fn run(lab: &Lab) -> Vec<Finding> {
    follow(&AnalysisSettings::default(), &lab.day, Vec::new())
}

pub fn warnings(findings: &[Finding]) -> Vec<&str> {
    let notices = findings
        .iter()
        .filter_map(|found| if let Finding::Notice(notice) = found { Some(notice) } else { None });
    notices.filter(|notice| notice.level == Level::Warning).map(|notice| notice.key.as_str()).collect()
}

fn end(presentation: &Presentation) -> BlockEnd {
    BlockEnd { condition: presentation.condition.clone(), block: presentation.block }
}

#[test]
fn a_planted_shift_comes_back_as_gain_times_shift() {
    let mut lab = trained(1);
    lab.raggedness = 0.2;
    lab.pairs(15, 1.0, -1.0, 0.0);
    let findings = run(&lab);
    let frozen: Vec<bool> = decoders(&findings).iter().map(|decoder| decoder.summary.frozen).collect();
    assert_eq!(
        frozen,
        [[false; 9].as_slice(), &[true]].concat(),
        "a refit after blocks 2 to 10, then frozen"
    );
    let reports = reports(&findings);
    assert_eq!(reports.len(), 30);
    assert_eq!(reports[0].shifts.len(), 1);
    let last = reports[29];
    let (both, gain) = (&last.shifts["left-right"], last.gain.x.unwrap());
    assert!((both.x.mean.unwrap() / (2.0 * gain) - 1.0).abs() < 0.3, "{last}");
    assert!(both.controlled && both.pairs == 15 && both.x.interval.unwrap().low > 0.0, "{last}");
    assert!(
        last.shifts["right-baseline"].x.mean.unwrap() < -0.3
            && last.shifts["left-baseline"].x.mean.unwrap() > 0.3
    );
    assert!(
        last.shifts["left-baseline"].label.starts_with("uncontrolled")
            && !last.shifts["left-baseline"].controlled
    );
    assert!(
        last.conclusion.starts_with("There is a shift") && last.conclusion.contains("aftereffect predicts")
    );
    assert_eq!((last.images.len(), last.images[0].decoded_deg.len()), (40, 3));
    assert_eq!(warnings(&findings), [""; 0]);

    let text = serde_json::to_string(&findings).unwrap();
    assert_eq!(serde_json::from_str::<Vec<Finding>>(&text).unwrap(), findings);
}

#[test]
fn live_equals_offline_and_equals_the_decoded_presentations() {
    let mut lab = trained(2);
    lab.pairs(6, 0.5, -0.5, 0.0);
    let findings = run(&lab);
    let (report, decoder) = (*reports(&findings).last().unwrap(), *decoders(&findings).last().unwrap());
    let offline = analyze(&AnalysisSettings::default(), &[lab.day.clone()], &Options::default()).unwrap();
    assert_eq!(offline.decoder.accuracy, report.accuracy);
    for (name, contrast) in &report.shifts {
        let other = &offline.shifts[name];
        assert_eq!((contrast.x.mean, contrast.y.interval), (other.x.mean, other.y.interval));
    }
    let signed =
        |p: &Presentation| decoder.decode(p).unwrap()[0] * if p.condition == "left" { 2.0 } else { -2.0 };
    let pairs: Vec<f64> = lab.day.presentations[400..]
        .chunks(80)
        .map(|pair| mean(&pair.iter().map(signed).collect::<Vec<_>>()))
        .collect();
    let (centre, half) = confidence_sequence(&pairs)[5];
    let interval = report.shifts["left-right"].x.interval.unwrap();
    assert!((interval.mean - centre).abs() < 1e-9 && (interval.half_width() - half).abs() < 1e-9);
}

#[test]
fn findings_do_not_depend_on_when_presentations_arrive() {
    let mut lab = trained(3);
    lab.pairs(3, 0.5, -0.5, 0.0);
    let mut all_at_once = lab.day.clone();
    all_at_once.presentations.shuffle(&mut lab.rng);
    let mut analyst = Analyst::new(&AnalysisSettings::default(), all_at_once, Vec::new()).unwrap();
    let findings: Vec<_> =
        lab.day.presentations.chunks(40).flat_map(|block| analyst.block_ended(&end(&block[0]))).collect();
    assert!(findings == run(&lab));
}

#[test]
fn revisions_and_exclusions_reach_a_frozen_decoder() {
    let mut lab = trained(4);
    lab.pairs(2, 0.5, -0.5, 0.0);
    let settings = AnalysisSettings::default();
    let mut analyst = Analyst::new(&settings, lab.day.clone(), Vec::new()).unwrap();
    let ends: Vec<BlockEnd> = lab.day.presentations.chunks(40).map(|block| end(&block[0])).collect();
    let before: Vec<Finding> = ends[..13].iter().flat_map(|end| analyst.block_ended(end)).collect();
    let best = decoders(&before).last().unwrap().summary.sites.iter().position(|site| site.kept).unwrap();

    for id in [7, 410] {
        lab.day.presentations[id].rejection =
            Some(Rejection { kind: RejectionKind::Fixation, detail: String::new() });
        analyst.observe(&lab.day.presentations[id]);
    }
    lab.day.excluded.push(lab.day.channels[best].clone());
    analyst.exclude(&lab.day.channels[best], true);
    let after = analyst.block_ended(&ends[13]);
    let decoder = decoders(&after)[0];
    assert!(
        decoder.summary.frozen && decoder.summary.sites[best].excluded && !decoder.summary.sites[best].kept
    );
    assert_eq!(decoder.summary.trained_on.presentations, 399);
    assert_eq!(decoder.decode(&lab.day.presentations[7]), None);
    assert_eq!(reports(&after)[0], *reports(&run(&lab)).last().unwrap());
}

#[test]
fn one_direction_of_any_name_gets_a_shift_after_every_block() {
    let mut lab = trained(5);
    lab.blocks(7, "expanding", -1.0);
    let findings = run(&lab);
    let shifts: Vec<_> =
        reports(&findings).iter().map(|report| &report.shifts["expanding-baseline"].x).collect();
    assert!(shifts.len() == 7 && shifts.iter().all(|shift| shift.mean.unwrap() < -0.2));
    assert!(shifts[3].interval.is_none() && shifts[4].interval.is_some());
    assert!(reports(&findings)[6].conclusion.contains("drift could have caused it"));
}

#[test]
fn directions_that_alternate_by_trial_are_paired_by_image() {
    for one_block in [false, true] {
        let mut lab = trained(6);
        for _ in 0..8 {
            let block = lab.next_block();
            let mut trials: Vec<(usize, bool)> = (0..80).map(|trial| (trial / 2, trial % 2 == 0)).collect();
            trials.shuffle(&mut lab.rng);
            for (image, left) in trials {
                let (condition, shift) = if left { ("left", 1.0) } else { ("right", -1.0) };
                lab.present(image, condition, shift, block + u32::from(left && !one_block));
            }
        }
        let findings = run(&lab);
        let both = &reports(&findings).last().unwrap().shifts["left-right"];
        assert!(both.controlled && both.pairs == 8);
        assert!((both.x.interval.unwrap().mean - both.x.mean.unwrap()).abs() < 1e-9);
        assert_eq!(warnings(&findings), [""; 0]);
    }
}

#[test]
fn a_block_cut_by_a_pause_or_run_twice_leaves_pairs_adjacent() {
    let mut lab = trained(7);
    lab.blocks(1, "left", 0.0);
    lab.pairs(6, 0.0, 0.0, 0.0);
    let whole = run(&lab);
    lab.day.presentations[500..].iter_mut().for_each(|presentation| presentation.block += 1);
    let cut = run(&lab);
    let [whole, cut] = [&whole, &cut].map(|findings| &reports(findings).pop().unwrap().shifts["left-right"]);
    assert!(whole.controlled && whole.pairs == 6);
    assert_eq!(whole, cut);
}

#[test]
fn an_order_that_confounds_direction_with_time_is_named() {
    let mut blocked = trained(8);
    blocked.blocks(6, "left", 0.0);
    blocked.blocks(6, "right", 0.0);
    let findings = run(&blocked);
    let mut contrasts = reports(&findings).into_iter().filter_map(|report| report.shifts.get("left-right"));
    assert!(contrasts.all(|contrast| !contrast.controlled && contrast.label.starts_with("uncontrolled")));
    assert_eq!(warnings(&findings), ["analysis.order"]);

    let mut fixed = trained(8);
    for _ in 0..8 {
        fixed.blocks(1, "left", 0.0);
        fixed.blocks(1, "right", 0.0);
    }
    assert!(advice(&run(&fixed)).pop().unwrap().warnings[0].contains("`left` comes first in every pair"));
}

#[test]
fn a_short_baseline_goes_on_training_and_a_late_one_checks_drift() {
    let mut lab = Lab::new(9, 40, 0, 96, 3.0);
    lab.blocks(1, "left", 0.0);
    lab.blocks(4, "baseline", 0.0);
    lab.blocks(1, "left", 0.0);
    lab.blocks(6, "baseline", 0.0);
    lab.gains = lab.slopes.iter().map(|slope| (2.0 * slope).exp()).collect();
    lab.blocks(8, "baseline", 0.0);
    lab.blocks(1, "left", 0.0);
    let findings = run(&lab);
    let reports = reports(&findings);
    assert!(reports[0].shifts.is_empty() && reports[0].conclusion.contains("no decoder yet"));
    assert!(!reports[1].frozen && reports[2].frozen);
    assert_eq!(decoders(&findings).pop().unwrap().summary.trained_on.repetitions, 10);
    assert!(reports[2].drift.as_ref().unwrap().x.interval.unwrap().low > 0.0);
    assert_eq!(warnings(&findings), ["analysis.gains", "analysis.drift"]);
}

#[test]
fn gain_drift_is_measured() {
    let mut lab = trained(10);
    lab.blocks(5, "left", 0.0);
    lab.drift(0.15);
    lab.blocks(5, "left", 0.0);
    let drift = advice(&run(&lab)).pop().unwrap().gain_drift.unwrap();
    assert!((0.11..0.19).contains(&drift), "{drift}");
}

#[test]
fn untuned_and_silent_arrays_say_that_they_have_no_signal() {
    let mut lab = Lab::new(11, 40, 0, 64, 0.0);
    lab.blocks(10, "baseline", 0.0);
    lab.pairs(1, 0.0, 0.0, 0.0);
    let mut silent = lab.day.clone();
    silent.presentations.iter_mut().for_each(|presentation| presentation.counts.fill(0));
    for day in [lab.day, silent] {
        let findings = follow(&AnalysisSettings::default(), &day, Vec::new());
        let report = reports(&findings).pop().unwrap();
        assert!(!report.has_signal && !report.frozen && report.conclusion.contains("no signal"));
        assert_eq!(warnings(&findings), ["analysis.signal"]);
        let text = serde_json::to_string(&findings).unwrap();
        assert_eq!(serde_json::from_str::<Vec<Finding>>(&text).unwrap(), findings);
        let offline = analyze(&AnalysisSettings::default(), &[day], &Options::default()).unwrap();
        assert!(offline.to_string().contains("no signal"));
    }
}

#[test]
fn a_long_baseline_is_refitted_less_often_but_frozen_whole() {
    let mut lab = Lab::new(12, 40, 0, 16, 4.0);
    lab.blocks(100, "baseline", 0.0);
    lab.blocks(1, "left", 0.0);
    let findings =
        follow(&AnalysisSettings { shuffles: Some(2), ..Default::default() }, &lab.day, Vec::new());
    assert!((50..60).contains(&decoders(&findings).len()));
    assert_eq!(decoders(&findings).pop().unwrap().summary.trained_on.presentations, 4000);
}

#[test]
fn absurd_or_conflicting_settings_are_refused() {
    let today = Day { presentations: Vec::new(), ..trained(0).day };
    for (table, named) in [
        ("folds = 1", "analysis.folds"),
        ("min_reliability = nan", "analysis.min_reliability"),
        ("shuffles = 1000000", "analysis.shuffles"),
        ("method = 'published'\nnormalisation = 'share'", "departs"),
        ("normalisation = 'site_own'", "erases"),
        ("blank_stimulus = 'grey'", "`grey`"),
    ] {
        let error = Analyst::new(&toml::from_str(table).unwrap(), today.clone(), Vec::new()).err().unwrap();
        assert!(error.to_string().contains(named), "{error}");
    }
}

#[test]
fn any_sequence_of_calls_gives_findings_that_survive_json() {
    for seed in 0..60 {
        let mut lab = Lab::new(seed, 6 + seed as usize % 5, 2, 1 + seed as usize % 7, 4.0);
        lab.blocks(seed as usize % 13, "baseline", 0.0);
        let earlier = Vec::from_iter(Some(lab.end_day("monday")).filter(|day| !day.presentations.is_empty()));
        let normalizer_correction = seed % 13 >= 10;
        let settings = AnalysisSettings { shuffles: Some(2), normalizer_correction, ..Default::default() };
        let mut analyst = Analyst::new(&settings, lab.day.clone(), earlier).unwrap();
        let mut findings = Vec::new();
        for step in 0..300 {
            let mut draw = |below: usize| lab.rng.random_range(0..below);
            let condition = ["baseline", "baseline", "left", "right", "up"][draw(5)];
            let (image, block, id, action) =
                (draw(8), step / 25 + draw(2) as u32, draw(250) as u32, draw(30));
            lab.present(image, condition, 0.0, block);
            let mut shown = Presentation { id, ..lab.day.presentations.pop().unwrap() };
            match action {
                0..3 => findings.extend(analyst.block_ended(&end(&shown))),
                3 => analyst.exclude(&format!("A-00{image}"), step % 3 == 0),
                4 => shown.counts.clear(),
                5 => shown.stimulus.push('?'),
                6 => shown.counts.fill(u16::MAX),
                _ => {}
            }
            analyst.observe(&shown);
        }
        let text = serde_json::to_string(&findings).unwrap();
        assert!(serde_json::from_str::<Vec<Finding>>(&text).unwrap() == findings, "seed {seed}");
        assert!(!reports(&findings).is_empty());
    }
}
