use crate::{assert_refused, file, mutations};
use spikeloop::stimuli::Stimuli;
use spikeloop::tables::{read_events, read_gaze, read_responses, read_stimuli};
use spikeloop_devices::events::{Eye, GazeSample, StimulusId, TaskEvent, TaskEventKind};

const STIMULI: &str = "stimulus,x_deg,y_deg,object\n7,-1.5,0.25,bear\ncafé,2,1.125,car\n";
const EVENTS: &str = "time_s,stimulus,condition,block,valid\n1.5,7,,1,true\n2.25,café,left,2,false\n";
const GAZE: &str = "time_s,x_deg,y_deg\n1,-0.5,2\n1.125,,\n1.25,3,1.5\n";

fn stimuli(text: impl AsRef<[u8]>) -> anyhow::Result<Stimuli> {
    read_stimuli(file(".csv", text).path())
}

fn events(text: impl AsRef<[u8]>) -> anyhow::Result<Vec<TaskEvent>> {
    read_events(file(".csv", text).path())
}

fn gaze(text: impl AsRef<[u8]>) -> anyhow::Result<Vec<GazeSample>> {
    let mut samples = Vec::new();
    read_gaze(file(".csv", text).path(), |sample| {
        samples.push(sample);
        Ok(())
    })?;
    Ok(samples)
}

fn as_people_save_it(clean: &str) -> Vec<Vec<u8>> {
    let (header, rows) = clean.split_once('\n').unwrap();
    let texts = [
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace(',', ";").replace('.', ","),
        format!("sep=;\n{}", clean.replace(',', ";")),
        clean.replace(',', "\t"),
        clean.replace(',', " , "),
        format!("{}\n{rows}", header.to_uppercase().replace('_', " ")),
        format!("Monkey A, day 2\n\n{clean}"),
        format!("Stimulus\n{clean}"),
        clean.replace('\n', "\n\n,,,\n"),
        clean.replace('\n', ",,\n"),
        clean.replace('-', "\u{2212}"),
        format!("{clean}{header}\n"),
        clean.trim_end().to_owned(),
    ];
    let utf16 =
        format!("\u{feff}{}", clean.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    texts.into_iter().map(String::into_bytes).chain([utf16]).collect()
}

#[test]
fn saved_forms_read_as_the_clean_one() {
    let clean = stimuli(STIMULI).unwrap();
    assert_eq!(clean.rows()[0].position_deg, Some([-1.5, 0.25]));
    assert_eq!(clean.rows()[1].columns["object"], "car");
    for saved in as_people_save_it(STIMULI) {
        assert_eq!(stimuli(&saved).unwrap(), clean, "{}", String::from_utf8_lossy(&saved));
    }
    for saved in as_people_save_it(EVENTS) {
        assert_eq!(events(&saved).unwrap(), events(EVENTS).unwrap(), "{}", String::from_utf8_lossy(&saved));
    }
}

#[test]
fn gaze_is_read_a_row_at_a_time_by_the_same_rules() {
    let clean = [(1.0, Eye::At([-0.5, 2.0])), (1.125, Eye::Lost), (1.25, Eye::At([3.0, 1.5]))]
        .map(|(time_s, eye)| GazeSample { time_s, eyes: [eye, Eye::Untracked] });
    for saved in as_people_save_it(GAZE) {
        assert_eq!(gaze(&saved).unwrap(), clean, "{}", String::from_utf8_lossy(&saved));
    }
    let tabbed = |rows: &str| gaze(format!("time_s\tx_deg\ty_deg\n{rows}"));
    assert_eq!(tabbed("1,125\t0\t0\n1,25\t0\t0\n").unwrap()[0].time_s, 1.125);
    assert_refused(tabbed("1,125\t0\t0\n1,250\t0\t0\n"), &["line 2", "thousands"]);
    assert_refused(tabbed("1\t0,5\t0\n2\t0.5\t0\n"), &["line 2", "x_deg", "decimal mark"]);
    assert_refused(tabbed("1\t0\t0\n\t0\t0\n"), &["line 3", "`time_s` has no value"]);
    assert_refused(tabbed(""), &["no rows"]);
    for error in mutations(GAZE, 500).filter_map(|damaged| gaze(damaged).err()) {
        assert!(format!("{error:#}").contains("données du jour"), "{error:#}");
    }
}

#[test]
fn what_is_ambiguous_or_wrong_is_named() {
    let refused = |rows: &str, words| assert_refused(stimuli(format!("stimulus,x_deg,y_deg\n{rows}")), words);
    refused("a,1,2\nb,\"1,234\",2\n", &["line 3", "thousands"]);
    refused("a,1.5,2\nb,\"2,5\",2\n", &["line 3", "decimal mark"]);
    refused("a,1,5,2,5\n", &["line 2", "more cells"]);
    refused("a,1°,2\n", &["line 2", "x_deg", "not a number"]);
    refused("a,inf,2\n", &["not a number"]);
    refused("a,,2\n", &["line 2", "normalizer"]);
    refused("7,1,2\n7.0,3,4\n", &["twice"]);
    refused("", &["no rows"]);
    assert_refused(stimuli("image,x_deg,y_deg\na,1,2\n"), &["`stimulus`", "`image`"]);
    assert_refused(stimuli("stimulus,x_deg,X deg,y_deg\na,1,2,3\n"), &["two columns"]);
    assert_refused(stimuli(b"stimulus,x_deg,y_deg\ncaf\xe9,1,2\n"), &["UTF-8"]);
    assert_refused(events("time_s,stimulus,conditon\n1,a,left\n"), &["conditon", "`condition`"]);
    assert_refused(events("time_s,stimulus,valid\n1,a,maybe\n"), &["line 2", "true or false"]);
    assert_refused(events("time_s,stimulus\n1,a\n2,b\n1,a\n"), &["line 2", "line 4", "clock_restart"]);
}

#[test]
fn pixels_become_degrees_and_normalizers_have_no_position() {
    let table =
        stimuli("stimulus,x_px,y_px,size_px,span_deg,role\na,192,64,256,8,\ngrey,,,,,Normalizer\n").unwrap();
    assert_eq!(table.rows()[0].position_deg, Some([2.0, -2.0]));
    assert!(table.rows()[1].normalizer && table.rows()[1].position_deg.is_none());
    assert_refused(stimuli("stimulus,x_px,y_px\na,1,2\n"), &["span_deg"]);
}

#[test]
fn an_image_is_known_by_hash_then_file_then_name() {
    let table =
        stimuli("stimulus,x_deg,y_deg,file,sha1\n7,0,0,set/A.png,AB\n8,0,0,b.png,cd\nim9,0,0,,\n").unwrap();
    let identify = |sha1: Option<&str>, file: Option<&str>, name: Option<&str>| {
        let [sha1, file, name] = [sha1, file, name].map(|text| text.map(str::to_owned));
        table.identify(&StimulusId { sha1, file, name })
    };
    assert_eq!(identify(Some("ab"), Some("b.png"), Some("8")), Some(0));
    assert_eq!(identify(None, Some("C:\\cache\\a.PNG"), Some("8")), Some(0));
    assert_eq!(identify(None, None, Some("007.0")), Some(0));
    assert_eq!(identify(Some("ee"), Some("/tmp/im9.png"), None), Some(2));
    assert_eq!(identify(Some("ee"), Some("a.png"), Some("7")), None, "another image under a known name");
    assert_eq!(identify(None, Some("other.png"), Some("7")), None, "number 7 of another set");
}

#[test]
fn a_file_and_a_number_that_name_different_rows_identify_neither() {
    let table = stimuli("stimulus,x_deg,y_deg\n1,0,0\n2,1,0\n").unwrap();
    let id = |file: &str, name: Option<&str>| StimulusId {
        sha1: None,
        file: Some(file.into()),
        name: name.map(Into::into),
    };
    assert_eq!(table.identify(&id("2.png", Some("2"))), Some(1));
    assert_eq!(table.identify(&id("0.png", Some("1"))), Some(0));
    for unknown in [id("1.png", Some("2")), id("cat.png", None)] {
        assert_eq!(table.identify(&unknown), None);
        assert!(table.why_unknown(&unknown).contains("`file` column"));
    }
}

#[test]
fn events_come_in_time_order_within_each_run_of_the_clock() {
    let read = events("time_s,stimulus,event,trial\n9,b,,2\n8,a,,1\n9.5,,clock_restart,\n1,c,,3\n").unwrap();
    let shown = read.iter().filter_map(|event| match &event.kind {
        TaskEventKind::Presentation(announced) => announced.stimulus.name.clone(),
        TaskEventKind::TrialStart { trial } => Some(trial.to_string()),
        _ => Some("|".into()),
    });
    assert_eq!(shown.collect::<String>(), "1a2b|3c");
}

#[test]
fn only_sites_are_sites() {
    let text = ",stimulus,condition,trial,onset_sample,valid,note,A-000,A-001\n\
                0,'=a,Left,1,100,true,sleepy,3,4\n1,b,left,2,,false,,,\n2,b,baseline,3,300,true,,5,0\n";
    let responses = read_responses(file(".csv", text).path()).unwrap();
    assert_eq!(responses.sites, ["A-000", "A-001"]);
    assert_eq!(responses.values, ndarray::array![[3.0, 4.0], [5.0, 0.0]]);
    assert_eq!((&*responses.rows[0].stimulus, &*responses.rows[0].condition), ("=a", "left"));
    let hole = "stimulus,condition,A-000\na,left,1\nb,left,\n";
    assert_refused(read_responses(file(".csv", hole).path()), &["line 3", "A-000"]);
}

#[test]
fn damaged_tables_are_read_or_refused_by_name() {
    for (stimulus_table, event_table) in mutations(STIMULI, 500).zip(mutations(EVENTS, 500)) {
        let responses = read_responses(file(".csv", &event_table).path());
        for error in [stimuli(&stimulus_table).err(), events(&event_table).err(), responses.err()]
            .into_iter()
            .flatten()
        {
            assert!(format!("{error:#}").contains("données du jour"), "{error:#}");
        }
    }
}

#[test]
fn a_message_gives_the_line_as_an_editor_counts_it() {
    let text = "title\nstimulus,x_deg,y_deg\na,1,2\nb,one,2\nc,1,2\n";
    for line_end in ["\n", "\r\n", "\r"] {
        assert_refused(stimuli(text.replace('\n', line_end)), &["line 4,"]);
    }
    for gap in ["\n\n", "\r\n\r\n"] {
        assert_refused(stimuli(text.replace('\n', gap)), &["line 7,"]);
    }
    assert_refused(stimuli("stimulus,x_deg,y_deg\nb,one,2"), &["line 2,"]);
}

#[test]
fn slips_that_would_lose_or_mislabel_rows_are_refused() {
    assert_refused(events("time_s,stimulus\n1,a\n2,\"b\n3,c\n4,d\n"), &["line 3", "never closed"]);
    assert_refused(events("time_s,stimulus,trial\n1,a,1.1\n2,b,1.2\n"), &["line 2", "whole number"]);
    let misspelt = file(".csv", "stimulus,condition,vaild,A-000\na,left,0,3\n");
    assert_refused(read_responses(misspelt.path()), &["vaild", "`valid`"]);
}

#[test]
fn a_site_is_kept_whatever_its_minus_sign() {
    let table = file(".csv", "stimulus,condition,A-000,A-001\na,left,\u{2212}1.5,3\n");
    assert_eq!(read_responses(table.path()).unwrap().values, ndarray::array![[-1.5, 3.0]]);
}

#[test]
fn tables_past_the_limits_are_refused() {
    assert_refused(stimuli(format!("{STIMULI}{}", ",".repeat(9 << 20))), &["line 4", "8 MB"]);
    assert_refused(stimuli(",".repeat(300_000)), &["250000 columns"]);
    let huge = file(".csv", STIMULI);
    huge.as_file().set_len(513 << 20).unwrap();
    assert_refused(read_stimuli(huge.path()), &["512 MB"]);
    assert_refused(read_stimuli(&std::env::temp_dir()), &["folder"]);
    #[cfg(unix)]
    assert_refused(read_stimuli("/dev/zero".as_ref()), &["/dev/zero", "8 MB"]);
}

#[test]
fn a_short_last_recording_stays_last() {
    let onsets = (0..1000).map(|row| 100 * row).chain((0..40).map(|row| 100 * row + 50));
    let rows: String =
        (0..).zip(onsets).map(|(row, onset)| format!("im{},left,{onset},{row}\n", row % 40)).collect();
    let table = file(".csv", format!("stimulus,condition,onset_sample,A-000\n{rows}"));
    let values = read_responses(table.path()).unwrap().values;
    assert!(values.iter().is_sorted() && values.len() == 1040);
}

#[test]
fn rows_that_were_moved_to_the_end_go_back_to_their_time() {
    let one_early_row: fn(&i32) -> bool = |&row| row == 7;
    for is_moved in [one_early_row, |&row| row >= 960 && row % 2 == 1] {
        let (moved, rest): (Vec<i32>, Vec<i32>) = (0..1040).partition(is_moved);
        let rows: String =
            rest.iter().chain(&moved).map(|row| format!("im{},left,{row},{row}\n", row % 40)).collect();
        let table = file(".csv", format!("stimulus,condition,time_s,A-000\n{rows}"));
        assert!(read_responses(table.path()).unwrap().values.iter().is_sorted());
    }
}
