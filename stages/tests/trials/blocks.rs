//! Blocks from ragged passes, names, pauses and the operator.

use crate::scene::*;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use spikeloop_devices::events::UNKNOWN;
use spikeloop_devices::events::{Announcement, TaskEventKind};
use spikeloop_stages::trials::Input;

/// Shows images one to a trial, and notes the block that each should fall in.
struct Task {
    scene: Scene,
    rng: Pcg64,
    time_s: f64,
    expected: Vec<u32>,
    name: Option<String>,
}

impl Task {
    /// With `listed` images in the table.
    fn new(listed: usize, seed: u64) -> Self {
        let names = (0..listed).map(|n| n.to_string()).chain((listed > 0).then(|| "normalizer".to_owned()));
        let scene = Scene { stimuli: table(names), ..Scene::lasting(0.0) };
        Self { scene, rng: Pcg64::seed_from_u64(seed), time_s: 0.0, expected: Vec::new(), name: None }
    }

    fn order(&mut self, images: usize) -> Vec<usize> {
        let mut order: Vec<_> = (0..images).collect();
        order.shuffle(&mut self.rng);
        order
    }

    fn show(&mut self, image: impl ToString, condition: &str, block: u32) {
        self.time_s += self.rng.random_range(0.7..2.0);
        let announcement =
            Announcement { block: self.name.clone(), ..announcement(&image.to_string(), condition) };
        self.scene.show_as(self.time_s, announcement);
        self.scene.signal().span = span(0.0, self.time_s + 1.0);
        self.expected.push(block);
    }

    fn pass(&mut self, images: usize, condition: &str, block: u32) {
        self.order(images).into_iter().for_each(|image| self.show(image, condition, block));
    }

    fn judge(&mut self, fixated: bool) {
        self.scene.say(
            self.time_s + 0.3,
            TaskEventKind::Verdict { presentation_s: self.time_s + AHEAD_S, fixated },
        );
    }

    /// Checks the blocks, and returns how long after its last image each was reported as ended.
    fn delays_s(&self) -> Vec<f64> {
        let presentations = self.scene.both();
        assert_eq!(presentations.iter().map(|it| it.block).collect::<Vec<_>>(), self.expected);
        let log = self.scene.live();
        let mut ends = log.block_ends();
        ends.sort_by_key(|end| end.1);
        assert!(ends.iter().map(|end| end.1).eq(1..=*self.expected.iter().max().unwrap()));
        assert_eq!(self.scene.settle().block_ends.len(), ends.len());
        let firsts = log.first_word();
        let delay = |&(at_s, block): &(f64, u32)| {
            let members = || firsts.iter().filter(move |first| first.1.block == block);
            assert!(members().all(|member| member.0 <= at_s), "block {block} ended before it was decided");
            at_s - (members().next_back().unwrap().1.time_s - AHEAD_S)
        };
        ends.iter().map(delay).collect()
    }
}

fn are_prompt(delays_s: &[f64]) -> bool {
    delays_s.iter().all(|&delay_s| delay_s < 0.4)
}

#[test]
fn a_complete_pass_ends_at_once_even_through_part_of_the_table() {
    for (listed, first_prompt) in [(40, 0), (640, 1), (0, 1)] {
        let mut task = Task::new(listed, 1);
        for (block, condition) in (1..).zip(["baseline", "baseline", "left", "right", "right", "left"]) {
            task.pass(40, condition, block);
        }
        assert!(are_prompt(&task.delays_s()[first_prompt..]));
    }
}

#[test]
fn the_images_in_use_may_change_with_the_condition() {
    let mut task = Task::new(100, 2);
    task.pass(100, "baseline", 1);
    (2..=4).for_each(|block| task.pass(20, "left", block));
    task.pass(100, "baseline", 5);
    assert!(are_prompt(&task.delays_s()[2..]));
}

#[test]
fn aborted_images_that_are_shown_again_stay_in_their_pass() {
    for seed in 0..10 {
        let mut task = Task::new(20, seed);
        for block in 1..=4 {
            let mut due = task.order(20);
            while let Some(image) = due.pop() {
                task.show(image, "left", block);
                let fixated = task.rng.random_bool(0.7);
                task.judge(fixated);
                if !fixated {
                    due.insert(task.rng.random_range(0..=due.len()), image);
                }
            }
        }
        assert!(are_prompt(&task.delays_s()));
    }
}

#[test]
fn missing_repeated_and_normalizer_images_do_not_break_passes() {
    let mut task = Task::new(40, 3);
    (0..5).for_each(|_| task.show("normalizer", "baseline", 1));
    task.pass(40, "baseline", 1);
    (0..37).for_each(|image| task.show(image, "baseline", 2));
    (0..20).chain([3, 19]).chain(20..40).for_each(|image| task.show(image, "baseline", 3));
    (0..38).for_each(|image| task.show(image, "left", 4));
    task.pass(40, "right", 5);
    let delays_s = task.delays_s();
    assert!(delays_s[1] < 2.1 && delays_s[3] < 25.0, "{delays_s:?}");
}

#[test]
fn directions_that_alternate_keep_one_block_open_each() {
    let mut task = Task::new(30, 4);
    for pair in 0..3 {
        for (left, right) in task.order(30).into_iter().zip(task.order(30)) {
            task.show(left, "left", 2 * pair + 1);
            task.show(right, "right", 2 * pair + 2);
        }
    }
    assert!(are_prompt(&task.delays_s()));
}

#[test]
fn the_tasks_own_names_come_first() {
    let mut task = Task::new(20, 5);
    for (block, (name, condition)) in
        (1..).zip([("A", "baseline"), ("B", "baseline"), ("L", "left"), ("R", "right"), ("L", "left")])
    {
        task.name = Some(name.to_owned());
        (0..2).for_each(|_| task.pass(20, condition, block));
    }
    for (pair, name) in [(3, "mixed"), (4, "mixed again")] {
        task.name = Some(name.to_owned());
        for image in 0..20 {
            task.show(image, "up", 2 * pair);
            task.show(image, "down", 2 * pair + 1);
        }
    }
    assert!(task.delays_s()[..7].iter().all(|&delay_s| delay_s < 4.1));
    assert_eq!(task.scene.settle().presentations[0].block_name.as_deref(), Some("A"));
}

#[test]
fn a_long_pause_or_the_operator_closes_a_block() {
    let mut task = Task::new(40, 6);
    (0..20).for_each(|image| task.show(image, "left", 1));
    task.time_s += 200.0;
    (20..30).for_each(|image| task.show(image, "left", 2));
    task.scene.inputs.push((task.time_s + 0.01, Input::CloseBlock));
    (30..40).for_each(|image| task.show(image, "left", 3));
    let delays_s = task.delays_s();
    assert!((120.0..125.0).contains(&delays_s[0]) && delays_s[1] < 0.4, "{delays_s:?}");
}

#[test]
fn a_presentation_of_unknown_condition_opens_and_closes_no_block() {
    for name in [None, Some("L")] {
        let mut task = Task::new(20, 7);
        let unknown = |task: &mut Task, block| {
            task.time_s += 1.3;
            let rejected = Some("its adapter was not seen".to_owned());
            task.scene.show_as(task.time_s, Announcement { rejected, ..announcement("3", UNKNOWN) });
            task.expected.push(block);
        };
        unknown(&mut task, 0);
        task.name = name.map(str::to_owned);
        (0..18).for_each(|image| task.show(image, "left", 1));
        (0..15).for_each(|_| unknown(&mut task, 1));
        (18..20).for_each(|image| task.show(image, "left", 1));
        task.name = name.map(|_| "R".to_owned());
        task.pass(20, "right", 2);
        assert_eq!(task.delays_s().len(), 2);
    }
}

#[test]
fn a_later_trial_at_an_earlier_time_is_a_restart_of_the_clock() {
    let mut scene = Scene::lasting(40.0);
    for trial in 1..=12 {
        let wall_s = 2.0 * trial as f64;
        let time_s = if trial <= 8 { wall_s } else { wall_s - 8.3 };
        scene.say_at(wall_s, time_s, TaskEventKind::TrialStart { trial });
        let shown = TaskEventKind::Presentation(announcement(&trial.to_string(), "left"));
        scene.say_at(wall_s + 1.0, time_s + 1.0, shown);
        scene.pulse(wall_s + 1.0);
    }
    let places =
        scene.settle().presentations.into_iter().map(|it| (it.trial, it.position_in_trial, it.block));
    let expected = (1..=12).map(|trial| (Some(trial), 1, if trial <= 8 { 1 } else { 2 }));
    assert_eq!(places.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
}

#[test]
fn announcements_held_after_a_restart_raise_no_alarm_of_a_silent_task() {
    let mut scene = Scene::lasting(60.0);
    for image in 0..40 {
        let wall_s = 1.0 + 1.3 * f64::from(image) + 0.3 * f64::from(image * image).sin();
        let shown = TaskEventKind::Presentation(announcement(&image.to_string(), "left"));
        scene.say_at(wall_s, if image < 20 { wall_s } else { wall_s - 500.0 }, shown);
        scene.pulse(wall_s);
    }
    assert_eq!(scene.live().levels("trials.events"), []);
}

#[test]
fn case_and_spaces_make_no_new_condition() {
    let mut task = Task::new(4, 8);
    for (image, condition) in ["Baseline", " ", "baseline ", "BASELINE"].into_iter().enumerate() {
        task.show(image, condition, 1);
    }
    task.scene.say(task.time_s + 0.3, TaskEventKind::Adapter { condition: "LEFT".into() });
    task.show(0, " Left", 2);
    let presentations = task.scene.settle().presentations;
    let conditions: Vec<_> = presentations.iter().map(|it| it.condition.as_str()).collect();
    assert_eq!(conditions, ["baseline", "baseline", "baseline", "baseline", "left"]);
    assert!(presentations[4].rejection.as_ref().is_none_or(|it| !it.detail.contains("adapter")));
}
