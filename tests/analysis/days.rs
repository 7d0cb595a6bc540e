//! Baselines and directions from other days, and other animals.

use crate::live::{trained, warnings};
use crate::population::{Lab, decoders, follow, reports};
use spikeloop::analysis::{AnalysisSettings, Analyst, Day, Method, Options, analyze};
use spikeloop::stimuli::{Stimuli, Stimulus};
use std::sync::Arc;

fn edit_stimuli(day: &mut Day, edit: impl FnOnce(&mut Vec<Stimulus>)) {
    let mut rows = day.stimuli.rows().to_vec();
    edit(&mut rows);
    day.stimuli = Arc::new(Stimuli::new(rows).unwrap());
}

#[test]
fn the_published_design_of_three_days() {
    let settings = AnalysisSettings::default();
    let mut lab = trained(1);
    let monday = lab.end_day("monday");
    lab.blocks(6, "left", 1.0);
    let tuesday = lab.end_day("tuesday");
    lab.blocks(2, "baseline", 0.0);
    lab.blocks(6, "right", -1.0);
    let findings = follow(&settings, &lab.day, vec![monday.clone(), tuesday.clone()]);
    let [decoder] = decoders(&findings)[..] else { panic!("one decoder, from the start") };
    assert!(decoder.summary.frozen && decoder.summary.trained_on.days == ["monday"]);
    let report = reports(&findings).pop().unwrap();
    assert_eq!(report.shifts.len(), 3);
    assert!(report.shifts.values().all(|shift| shift.across_days && !shift.controlled && shift.pairs == 6));
    assert!(report.shifts["left-right"].x.mean.unwrap() > 0.7);
    assert!(report.drift.as_ref().unwrap().x.mean.unwrap().abs() < 0.3);
    assert!(report.to_string().contains("uncontrolled for drift between days"));
    assert_eq!(warnings(&findings), [""; 0]);

    let offline = analyze(&settings, &[monday, tuesday, lab.day], &Options::default()).unwrap();
    assert_eq!(offline.shifts["left-right"].x.mean, report.shifts["left-right"].x.mean);
    assert_eq!(offline.drift["today"].x.mean, report.drift.as_ref().unwrap().x.mean);
}

#[test]
fn a_day_with_one_direction_does_not_spoil_adjacent_pairs() {
    let mut lab = trained(6);
    lab.blocks(8, "left", 5.0);
    let monday = lab.end_day("monday");
    lab.pairs(5, 0.0, 0.0, 0.0);
    let findings = follow(&Default::default(), &lab.day, vec![monday]);
    let both = &reports(&findings).pop().unwrap().shifts["left-right"];
    assert!(both.controlled && both.pairs == 5 && both.x.mean.unwrap().abs() < 0.3);
}

#[test]
fn channels_match_by_name_and_images_by_identity() {
    let settings = AnalysisSettings::default();
    let mut lab = Lab::new(2, 140, 0, 48, 3.0);
    edit_stimuli(&mut lab.day, |rows| {
        rows.iter_mut().for_each(|row| row.file = Some(format!("{}.png", row.name)))
    });
    lab.blocks(10, "baseline", 0.0);
    let mut monday = lab.end_day("monday");
    lab.shown = (0..40).collect();
    lab.blocks(2, "right", -1.0);
    edit_stimuli(&mut lab.day, |rows| rows.truncate(40));
    monday.excluded = vec![monday.channels[47].clone()];
    let plain = follow(&settings, &lab.day, vec![monday.clone()]);

    monday.excluded.clear();
    monday.channels.pop();
    monday.channels.reverse();
    let renumber = |name: &str| format!("im{}", 139 - name[2..].parse::<usize>().unwrap());
    for presentation in &mut monday.presentations {
        presentation.counts.pop();
        presentation.counts.reverse();
        presentation.stimulus = renumber(&presentation.stimulus);
    }
    edit_stimuli(&mut monday, |rows| rows.iter_mut().for_each(|row| row.name = renumber(&row.name)));
    let rearranged = follow(&settings, &lab.day, vec![monday]);
    assert_eq!(reports(&plain), reports(&rearranged));
    let summary = &decoders(&rearranged)[0].summary;
    assert!(summary.sites[47].excluded && summary.trained_on.images == 140);
    assert_eq!(reports(&plain)[1].shifts["right-baseline"].images, 40);
}

#[test]
fn days_that_do_not_fit_are_refused_with_the_reason() {
    let mut lab = trained(3);
    lab.day.subject = Some("Ada".to_owned());
    let monday = lab.end_day("monday");
    type Spoil = fn(&mut Day);
    let faults: [(Spoil, &str); 6] = [
        (|day| day.subject = Some("Bo".to_owned()), "different neurons"),
        (
            |day| day.channels.iter_mut().for_each(|name| *name = name.replace('A', "B")),
            "share only 0 channel names",
        ),
        (|day| day.presentations.clear(), "no valid presentation"),
        (|day| day.channels[1] = day.channels[0].clone(), "two sites"),
        (|day| edit_stimuli(day, |rows| rows[3].position_deg = Some([9.0, 9.0])), "`im3` is at (9, 9)"),
        (
            |day| {
                edit_stimuli(day, |rows| rows.iter_mut().for_each(|row| row.name.push('b')));
                day.presentations.iter_mut().for_each(|presentation| presentation.stimulus.push('b'));
            },
            "none of the images",
        ),
    ];
    for (spoil, reason) in faults {
        let mut earlier = monday.clone();
        spoil(&mut earlier);
        let error =
            Analyst::new(&Default::default(), lab.day.clone(), vec![earlier]).err().unwrap().to_string();
        assert!(error.contains(reason) && error.contains("monday"), "{error}");
    }
    let corrected = AnalysisSettings { normalizer_correction: true, ..Default::default() };
    assert!(
        Analyst::new(&corrected, lab.day, vec![monday]).err().unwrap().to_string().contains("normalizer")
    );
}

#[test]
fn an_insufficient_earlier_baseline_is_topped_up() {
    let mut lab = Lab::new(4, 40, 0, 64, 3.0);
    lab.blocks(6, "baseline", 0.0);
    let monday = lab.end_day("monday");
    lab.blocks(4, "baseline", 0.0);
    lab.blocks(1, "left", 0.0);
    let findings = follow(&Default::default(), &lab.day, vec![monday]);
    let summary = &decoders(&findings).pop().unwrap().summary;
    assert!(
        summary.frozen
            && summary.trained_on.days == ["monday", "today"]
            && summary.trained_on.repetitions == 10
    );
}

#[test]
fn pooled_animals_equal_one_animal_with_all_their_sites() {
    let mut lab = trained(5);
    lab.pairs(3, 1.0, -1.0, 0.0);
    let part = |subject: &str, sites: std::ops::Range<usize>| {
        let mut day = Day { subject: Some(subject.to_owned()), ..lab.day.clone() };
        day.channels.truncate(sites.len());
        day.presentations.iter_mut().for_each(|shown| shown.counts = shown.counts[sites.clone()].to_vec());
        day
    };
    let (settings, animals) = (AnalysisSettings::default(), [part("Ada", 0..40), part("Bo", 40..96)]);
    assert!(analyze(&settings, &animals, &Options::default()).unwrap_err().to_string().contains("--pool"));
    let pooled = analyze(&settings, &animals, &Options { pool: true, ..Options::default() }).unwrap();
    let whole = analyze(&settings, &[lab.day], &Options::default()).unwrap();
    assert_eq!(pooled.decoder.sites[40].name, "Bo/A-000");
    assert_eq!(pooled.decoder.accuracy, whole.decoder.accuracy);
    assert_eq!(pooled.shifts["left-right"].x.mean, whole.shifts["left-right"].x.mean);
    assert!(!pooled.shifts["left-right"].controlled);
}

#[test]
fn a_day_after_one_with_adapters_keeps_its_drift_check_and_the_days_are_named() {
    let settings = AnalysisSettings::default();
    let mut lab = trained(7);
    lab.pairs(8, 1.0, -1.0, 0.0);
    let monday = lab.end_day("monday");
    lab.blocks(3, "baseline", 0.0);
    let unadapted = analyze(&settings, &[monday.clone(), lab.day.clone()], &Options::default()).unwrap();
    assert!(unadapted.drift["today"].across_days);
    lab.blocks(6, "left", 0.0);
    let findings = follow(&settings, &lab.day, vec![monday.clone()]);
    let live = reports(&findings).pop().unwrap();
    let offline = analyze(&settings, &[monday, lab.day], &Options::default()).unwrap();
    assert_eq!(offline.drift["today"].x.mean.unwrap(), live.drift.as_ref().unwrap().x.mean.unwrap());
    let (left, both) = (&offline.shifts["left-baseline"], &offline.shifts["left-right"]);
    assert!(left.across_days && left.days == [vec!["monday", "today"], vec!["monday"]]);
    assert!(!both.across_days && both.days == [["monday"], ["monday"]]);
    for conclusion in [&offline.conclusion, &live.conclusion] {
        assert!(
            conclusion.contains(" in monday,") && conclusion.contains("No block of today"),
            "{conclusion}"
        );
    }
}

#[test]
fn blocks_without_a_partner_are_not_in_a_controlled_mean() {
    let mut lab = trained(8);
    lab.blocks(5, "left", 6.0);
    lab.blocks(1, "left", 0.0);
    lab.blocks(1, "right", 0.0);
    lab.pairs(8, 0.0, 0.0, 0.0);
    let shift = |method| {
        let settings = AnalysisSettings { method, ..Default::default() };
        analyze(&settings, std::slice::from_ref(&lab.day), &Options::default()).unwrap().shifts["left-right"]
            .clone()
    };
    let both = shift(Method::Recommended);
    assert!(both.controlled && (both.x.mean.unwrap() - both.x.interval.unwrap().mean).abs() < 1e-9);
    assert!(both.x.mean.unwrap().abs() < 0.3 && shift(Method::Published).x.mean.unwrap() > 0.6);
}

#[test]
fn an_empty_session_says_that_nothing_was_recorded() {
    let error = analyze(&Default::default(), &[Day::default()], &Options::default()).unwrap_err();
    assert!(error.to_string().contains("nothing was recorded"));
}
