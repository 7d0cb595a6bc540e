//! Many seeded sessions with random faults: never a wrong onset, and few good presentations lost.

use crate::session::*;
use std::ops::Range;

/// Tallies of the live stage's first word, its last word, and the final result.
fn sweep(seeds: Range<u64>, adjust: impl Fn(Plan) -> Plan) -> [Tally; 3] {
    let mut totals = [Tally::default(); 3];
    for seed in seeds {
        let session = adjust(Plan::random(seed)).session();
        let log = session.scene.live_with(0.25, f64::INFINITY);
        let tallies = [
            session.tally(log.first_word().into_iter().map(|first| first.1)),
            session.tally(&log.last_word()),
            session.tally(&session.scene.settle().presentations),
        ];
        if tallies.iter().any(|it| it.wrong > 0) {
            println!("{:?}\n   {:?}", session.plan, tallies.map(|t| (t.wrong, t.kept, t.untouched)));
        }
        totals.iter_mut().zip(tallies).for_each(|(total, tally)| total.add(tally));
    }
    println!("{totals:?}");
    totals
}

#[test]
fn irregular_pauses_keep_nearly_everything_and_mislabel_nothing() {
    for tally in sweep(0..1_000, |plan| plan) {
        assert_eq!(tally.wrong, 0);
        assert!(tally.share_kept() >= 0.99, "{tally:?}");
        assert!(tally.twins * 5_000 < tally.kept, "{tally:?}");
    }
}

#[test]
fn pauses_that_are_whole_numbers_of_images_still_lock() {
    for tally in sweep(1_000..1_060, |plan| Plan { pauses: Pauses::OnTheGrid, ..plan }) {
        assert_eq!(tally.wrong, 0);
        assert!(tally.share_kept() >= 0.99, "{tally:?}");
    }
}

#[test]
fn regular_schedules_never_lock_on_a_guess() {
    let regular = |plan: Plan| Plan {
        pauses: if plan.seed.is_multiple_of(3) { Pauses::None } else { Pauses::Fixed },
        trials: plan.trials / (2 + plan.seed as usize % 7),
        ..plan
    };
    for tally in sweep(2_000..2_150, regular) {
        assert_eq!(tally.wrong, 0);
    }
}

#[test]
fn short_sessions_are_right_or_rejected() {
    // In one recording, since one or two events in each of two agree with any pulses at all.
    let short = |plan: Plan| Plan {
        trials: 5 + plan.seed as usize % 12,
        aborted: plan.aborted / 2.0,
        recordings: 1,
        ..plan
    };
    for tally in sweep(13_000..13_500, short) {
        assert_eq!(tally.wrong, 0);
    }
}

#[test]
fn images_are_never_laid_on_the_pulses_of_unannounced_adapters() {
    let secret = |plan| Plan { adapters: Adapters::Secret, images: 1, trials: 40, ..plan };
    for tally in sweep(4_000..4_060, secret) {
        assert_eq!(tally.wrong, 0);
    }
}

#[test]
fn an_announced_restart_costs_nothing() {
    let restart = |plan: Plan| Plan {
        jump: Some(Jump::Announced(-60.0 * (plan.seed % 5) as f64)),
        recordings: 1,
        ..plan
    };
    for tally in sweep(5_000..5_100, restart) {
        assert_eq!(tally.wrong, 0);
        assert!(tally.share_kept() >= 0.99, "{tally:?}");
    }
}

#[test]
fn an_unannounced_jump_is_found_and_what_it_misled_is_withdrawn() {
    const JUMPS_S: [f64; 12] =
        [0.08, -0.11, 0.2, -0.2, 0.4, -1.0, 2.6, -7.0, 31.0, -45.0, 3_600.0, -86_400.0];
    let jump = |plan: Plan| Plan {
        jump: Some(Jump::Unannounced(JUMPS_S[plan.seed as usize % 12])),
        recordings: 1,
        ..plan
    };
    let [_, last_word, settled] = sweep(6_000..6_120, jump);
    for tally in [last_word, settled] {
        assert_eq!(tally.wrong, 0);
        assert!(tally.share_kept() >= 0.93, "{tally:?}");
    }
}
