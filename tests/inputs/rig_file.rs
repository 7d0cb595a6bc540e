use crate::{assert_refused, file, mutations};
use spikeloop::config::{Config, Override};

const TEMPLATES: [&str; 2] =
    [include_str!("../../config/mworks.toml"), include_str!("../../config/zmq.toml")];

fn load(text: impl AsRef<[u8]>, overrides: &[&str]) -> anyhow::Result<Config> {
    let overrides: Vec<Override> = overrides.iter().map(|text| text.parse()).collect::<Result<_, _>>()?;
    Config::load(Some(file(".toml", text).path()), &overrides)
}

#[test]
fn the_templates_load_with_or_without_their_commented_settings() {
    for template in TEMPLATES {
        let config = load(template, &[]).unwrap();
        config.validate_live().unwrap();
        assert!(!config.abort.is_configured(), "by default it only listens");
        assert_eq!(load(format!("\u{feff}{}", template.replace('\n', "\r\n")), &[]).unwrap(), config);

        let is_setting = |line: &&str| line.starts_with('[') || line.split(' ').nth(1) == Some("=");
        let lines = template.lines().map(|line| line.strip_prefix("# ").filter(is_setting).unwrap_or(line));
        let all = load(lines.collect::<Vec<_>>().join("\n"), &[]).unwrap();
        assert!(all.abort.is_configured());
        assert_eq!(
            (all.trials, all.fixation),
            (config.trials, config.fixation),
            "the values shown are the defaults"
        );
    }
}

#[test]
fn paths_are_relative_to_the_file() {
    let rig = file(".toml", "stimuli = 'sets/a.csv'");
    let config = Config::load(Some(rig.path()), &[]).unwrap();
    assert_eq!(config.stimuli.unwrap(), rig.path().with_file_name("sets").join("a.csv"));
}

#[test]
fn mistakes_get_their_place_and_a_remedy() {
    assert_refused(
        load("[detector]\n\nmultipler = 3", &[]),
        &["données", "line 3", "Did you mean `multiplier`"],
    );
    assert_refused(load("[Amplifer]", &[]), &["Did you mean `amplifier`"]);
    assert_refused(load("[task]\nsource = 'MWorks'", &[]), &["Did you mean `mworks`"]);
    assert_refused(load("[amplifier]\nfolder = \"D:\\data\"", &[]), &["line 2", "single quotes"]);
    assert_refused(load("[amplifier]\nfolder = \"D:\\recordings\"", &[]), &["single quotes"]);
    assert_refused(load("[detector]\nmultiplier = nan", &[]), &["données", "multiplier"]);
    assert_refused(load(format!("a = {}", "[".repeat(100_000)), &[]), &["données"]);
    assert!(format!("{:#}", load(format!("a = {}", "{a=".repeat(100_000)), &[]).unwrap_err()).len() < 5_000);
    assert_refused(load(" ".repeat(2 << 20), &[]), &["limit"]);
    assert_refused(load("", &["trials.windw_ms=[1,2]"]), &["--set", "Did you mean `window_ms`"]);
    assert_refused(load("", &["onsets.fotodiode="]), &["Did you mean `photodiode`"]);
    let analog = "[amplifier]\nfolder='.'\n[task]\nsource='zmq'\n[gaze]\nsource='analog'\nanalog_inputs=['a','b']\n\
                  [abort.serial]\nport='COM3'";
    assert_refused(load(analog, &[]).unwrap().validate_live(), &["too late"]);
}

#[test]
fn overrides_take_numbers_lists_and_bare_text() {
    let overrides = [
        "detector.multiplier=4",
        "trials.window_ms=[100, 500]",
        "subject=7",
        "onsets.photodiode=",
        "task.address=tcp://127.0.0.1:1",
    ];
    let config = load("[onsets]\nphotodiode = 'ANALOG-IN-1'", &overrides).unwrap();
    assert_eq!((config.detector.multiplier, config.trials.window_ms), (4.0, [100.0, 500.0]));
    assert_eq!((config.subject.as_deref(), config.onsets.photodiode), (Some("7"), None));
    assert_eq!(config.task.address.as_deref(), Some("tcp://127.0.0.1:1"));
}

#[test]
fn a_damaged_rig_file_is_read_or_refused_by_name() {
    for error in mutations(TEMPLATES[0], 500).filter_map(|damaged| load(damaged, &[]).err()) {
        assert!(format!("{error:#}").contains("données du jour"), "{error:#}");
    }
}
