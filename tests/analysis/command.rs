//! `analyze` on tables and arrays, and `schedule`, through the binary.

use crate::common::{json, refusal, shared, spikeloop};
use crate::fixtures::fixture;
use crate::live::trained;
use crate::population::Lab;
use rand::RngExt;
use rand::seq::SliceRandom;
use serde_json::Value;
use spikeloop::analysis::{AnalysisSettings, Day, Options, analyze};
use spikeloop::trials::Presentation;
use std::fmt::Write;
use std::fs;
use std::path::Path;
use tempfile::{TempDir, tempdir};

pub fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

pub fn number(result: &Value, path: &str) -> f64 {
    result.pointer(path).and_then(Value::as_f64).unwrap_or_else(|| panic!("{path} is not a number"))
}

fn npy(kind: &str, fortran: bool, shape: &[usize], data: &[u8]) -> Vec<u8> {
    let (order, shape) =
        (if fortran { "True" } else { "False" }, format!("{shape:?}").replace('[', "(").replace(']', ",)"));
    let header = format!("{{'descr': '{kind}', 'fortran_order': {order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

fn save(path: &Path, shape: &[usize], values: impl Iterator<Item = f64>) {
    fs::write(path, npy("<f8", false, shape, &values.flat_map(f64::to_le_bytes).collect::<Vec<_>>()))
        .unwrap();
}

/// A folder with the day's `stimuli.csv` and `counts.csv`.
fn written(day: &Day) -> TempDir {
    let folder = tempdir().unwrap();
    let mut stimuli = "stimulus,x_deg,y_deg,Object,size\n".to_owned();
    for (index, row) in day.stimuli.rows().iter().enumerate() {
        let [x, y] = row.position_deg.unwrap();
        writeln!(
            stimuli,
            "{},{x},{y},{},{}",
            row.name,
            row.columns["object"],
            ["small", "large"][index / 20]
        )
        .unwrap();
    }
    let mut counts = format!("stimulus,condition,onset_sample,x_deg,{}\n", day.channels.join(","));
    for shown in &day.presentations {
        let x = day.stimuli.rows()[day.stimuli.index_of(&shown.stimulus).unwrap()].position_deg.unwrap()[0];
        let cells: Vec<String> = shown.counts.iter().map(u16::to_string).collect();
        writeln!(counts, "{},{},{},{x},{}", shown.stimulus, shown.condition, shown.id, cells.join(","))
            .unwrap();
    }
    fs::write(folder.path().join("stimuli.csv"), stimuli).unwrap();
    fs::write(folder.path().join("counts.csv"), counts).unwrap();
    folder
}

fn adapted() -> Lab {
    let mut lab = trained(1);
    lab.pairs(6, 1.0, -1.0, 0.0);
    lab
}

/// `[repetition, image, site]`
fn dense(day: &Day, condition: &str) -> Vec<f64> {
    let mut shown: Vec<_> = day.presentations.iter().filter(|shown| shown.condition == condition).collect();
    shown.sort_by_key(|shown| (shown.block, day.stimuli.index_of(&shown.stimulus)));
    shown.iter().flat_map(|shown| &shown.counts).map(|&count| f64::from(count)).collect()
}

#[test]
fn a_table_and_arrays_give_the_library_s_results() {
    let day = adapted().day;
    let folder = written(&day);
    let here = folder.path();
    let expected =
        analyze(&AnalysisSettings::default(), std::slice::from_ref(&day), &Options::default()).unwrap();
    let (both, r) = (&expected.shifts["left-right"].x, expected.decoder.accuracy.x.r.unwrap());
    let table =
        json(here, words("analyze counts.csv --stimuli stimuli.csv --decode Object --tolerance size"));
    assert_eq!(
        (number(&table, "/accuracy/x/r"), number(&table, "/shifts/left-right/x/mean")),
        (r, both.mean.unwrap())
    );
    assert_eq!(number(&table, "/shifts/left-right/x/interval/low"), both.interval.unwrap().low);
    assert!(table["warnings"][0].as_str().unwrap().ends_with("not used as sites: x_deg"));
    assert!(
        table["columns"]["object"]["has_signal"] == true
            && number(&table, "/tolerance/size/pairs/small-large/reliability") > 0.3
    );

    let with_an_empty_repetition = dense(&day, "baseline").into_iter().chain([f64::NAN; 40 * 96]);
    save(&here.join("day1_baseline.npy"), &[11, 40, 96], with_an_empty_repetition);
    save(&here.join("a.npy"), &[6, 40, 96], dense(&day, "left").into_iter());
    let right = ndarray::Array3::from_shape_vec((6, 40, 96), dense(&day, "right")).unwrap();
    let by_column: Vec<u8> = right.t().iter().flat_map(|&count| (count as i16).to_be_bytes()).collect();
    fs::write(here.join("right.npy"), npy(">i2", true, &[6, 40, 96], &by_column)).unwrap();
    let arrays = json(here, words("analyze day1_baseline.npy left=a.npy right.npy --stimuli stimuli.csv"));
    assert_eq!(
        (number(&arrays, "/accuracy/x/r"), number(&arrays, "/shifts/left-right/x/mean")),
        (r, both.mean.unwrap())
    );
    assert_eq!(arrays["shifts"]["left-right"]["controlled"], false);

    let line =
        "analyze counts.csv --stimuli stimuli.csv --channels A-000..A-047 --set analysis.method=published";
    let text = String::from_utf8(spikeloop(here, words(line)).output().unwrap().stdout).unwrap();
    assert!(text.starts_with("There is a shift") && text.contains("normalisation pattern"), "{text}");
}

#[test]
fn a_table_sorted_by_image_cannot_show_that_drift_was_controlled() {
    let mut day = adapted().day;
    day.presentations.sort_by_key(|shown| (shown.stimulus.clone(), shown.condition.clone()));
    let folder = written(&day);
    let contrast = || {
        json(folder.path(), words("analyze counts.csv --stimuli stimuli.csv"))["shifts"]["left-right"].clone()
    };
    assert_eq!(contrast()["controlled"], true, "its onsets restore the order");
    let counts = folder.path().join("counts.csv");
    fs::write(&counts, fs::read_to_string(&counts).unwrap().replace("onset_sample", "trial")).unwrap();
    let untimed = contrast();
    assert!(untimed["controlled"] == false && untimed["pairs"] == 6);
}

#[test]
fn signed_responses_are_never_turned_into_shares() {
    let day = trained(2).day;
    let folder = written(&day);
    save(
        &folder.path().join("betas.npy"),
        &[10, 40, 96],
        dense(&day, "baseline").iter().map(|count| count - 5.0),
    );
    let line = "analyze betas.npy --stimuli stimuli.csv";
    let result = json(folder.path(), words(line));
    assert!(result["normalisation"] == "pattern" && result["has_signal"] == true);
    assert!(
        refusal(folder.path(), words(&format!("{line} --set analysis.normalisation=share")))
            .contains("negative")
    );
}

#[test]
fn features_are_decoded_suppressed_and_neuralized() {
    let lab = adapted();
    let folder = written(&lab.day);
    save(&folder.path().join("layer.npy"), &[40, 6, 4, 4], lab.rates.iter().flatten().map(|rate| rate.ln()));
    let line =
        "analyze --features layer.npy --stimuli stimuli.csv --tau-ms left=1994,500 --tau-ms right=1798,500";
    let alone = json(folder.path(), words(line));
    assert!(
        alone["units"] == 96
            && number(&alone, "/accuracy/x/r") > 0.8
            && alone["suppression"][60]["t_ms"] == 3000.0
    );
    assert!(number(&alone, "/suppression/60/shifts/left-right/x/sd") > 0.0);
    let joined = json(folder.path(), words(&format!("{line} counts.csv")));
    assert!(number(&joined, "/network/neuralization/left-right/x/mean") > 0.2);
    assert_eq!(joined["network"]["suppression"], alone["suppression"]);
}

#[test]
fn profiles_are_measured_from_files_and_compared_with_models() {
    let mut lab = trained(3);
    let folder = written(&lab.day);
    let mut profiles = "subject,region,file\n".to_owned();
    for subject in 0..4 {
        for (region, invariance) in [("V1", 0.1), ("V4", 0.6), ("IT", 0.95)] {
            let mut draw =
                |count: usize| (0..count).map(|_| lab.rng.random::<f64>() - 0.5).collect::<Vec<_>>();
            let (objects, noise) = (draw(3 * 8 * 6), draw(4 * 40 * 6));
            let voxels = noise.iter().enumerate().map(|(index, noise)| {
                let (image, voxel) = (index / 6 % 40, index % 6);
                let tuning = |set: usize| objects[(set * 8 + image % 8) * 6 + voxel];
                invariance * tuning(2) + (1.0 - invariance) * tuning(image / 20) + 0.05 * noise
            });
            save(&folder.path().join(format!("{subject}{region}.npy")), &[4, 40, 6], voxels);
            writeln!(profiles, "s{subject},{region},{subject}{region}.npy").unwrap();
        }
    }
    fs::write(folder.path().join("brains.csv"), profiles).unwrap();
    fs::write(folder.path().join("nets.csv"), "model,layer,tolerance\ncnn,1,0.9\ncnn,2,0.5\n").unwrap();
    let line = "analyze --profiles brains.csv --models nets.csv --stimuli stimuli.csv --tolerance size";
    let result = json(folder.path(), words(line));
    assert!(number(&result, "/trend") > 0.7 && number(&result, "/ceiling_lower") > 0.7, "{result}");
    assert!(
        number(&result, "/models/cnn/mean") < -0.7
            && (number(&result, "/models/cnn/profile/1") - 0.7).abs() < 1e-9
    );
}

#[test]
fn bad_input_is_refused_with_its_remedy() {
    let folder = written(&trained(4).day);
    let here = folder.path();
    fs::write(here.join("stranger.csv"), "stimulus,condition,s1\nim99,baseline,3\n").unwrap();
    fs::write(here.join("adapted.csv"), "stimulus,condition,s1\nim1,left,3\n").unwrap();
    fs::write(here.join("clicks.csv"), "observer,stimulus,condition,x_deg,y_deg\n1,im1,left,3,1\n").unwrap();
    fs::write(
        here.join("merged.csv"),
        "observer,stimulus,condition,x_deg,y_deg,s1\n1,im1,left,3,1,1\n1,im2,,3,1,2\n",
    )
    .unwrap();
    save(&here.join("few.npy"), &[39, 2], std::iter::repeat_n(1.0, 78));
    save(&here.join("two.npy"), &[40, 2], std::iter::repeat_n(1.0, 80));
    save(&here.join("three.npy"), &[40, 3], std::iter::repeat_n(1.0, 120));
    save(&here.join("hole.npy"), &[40, 2], (0..80).map(|index| if index == 5 { f64::NAN } else { 1.0 }));
    fs::write(here.join("vast.npy"), npy("<f8", false, &[1 << 40, 1 << 40, 40], &[])).unwrap();
    fs::write(here.join("cut.npy"), npy("<f8", false, &[1000, 40, 1000], &[0; 8])).unwrap();
    for (line, said) in [
        ("absent.csv", "cannot open absent.csv"),
        ("stranger.csv", "`im99` is not in the stimulus table"),
        ("adapted.csv", "no `baseline`"),
        ("clicks.csv", "--reports"),
        ("merged.csv", "line 3: `condition` has no value"),
        ("--reports merged.csv", "line 3: `condition` has no value"),
        ("counts.csv ./counts.csv", "twice"),
        ("counts.csv --over-time", "spike times"),
        ("counts.csv --over-time=0,1e9,1", "windows"),
        ("counts.csv --decode colour", "choose from object, size"),
        ("counts.csv --set trials.window_ms=[0,100]", "already counted"),
        ("counts.csv --set analysis.fold=3", "`folds`"),
        ("few.npy", "holds 39 images"),
        ("two.npy counts.csv", "baseline=two.npy"),
        ("baseline=two.npy left=three.npy", "same sites"),
        ("hole.npy", "image 2, site 1"),
        ("vast.npy", "limit"),
        ("cut.npy", "cut short"),
    ] {
        let message = refusal(here, words(&format!("analyze {line} --stimuli stimuli.csv")));
        assert!(message.contains(said), "{line}: {message}");
    }
    assert!(refusal(here, words("analyze counts.csv")).contains("--stimuli"));
}

#[test]
fn damaged_arrays_never_crash() {
    let mut lab = trained(5);
    let folder = written(&lab.day);
    let whole = npy(
        "<f4",
        false,
        &[2, 40, 2],
        &(0..160).flat_map(|index| ((index % 7) as f32).to_le_bytes()).collect::<Vec<_>>(),
    );
    for round in 0..90 {
        let mut bytes = whole.clone();
        let place = lab.rng.random_range(0..if round % 3 == 0 { bytes.len() } else { 80 });
        match round % 5 {
            0 => bytes.truncate(place),
            1 => bytes[place] = lab.rng.random_range(b'0'..=b'9'),
            _ => bytes[place] = lab.rng.random(),
        }
        fs::write(folder.path().join("a.npy"), bytes).unwrap();
        let output =
            spikeloop(folder.path(), words("analyze a.npy --stimuli stimuli.csv --set analysis.shuffles=1"))
                .output()
                .unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success() || (output.status.code() == Some(1) && said.contains("a.npy")),
            "{said}"
        );
    }
}

#[test]
fn a_schedule_pairs_its_blocks_in_random_order() {
    let folder = tempdir().unwrap();
    let here = folder.path();
    fs::write(here.join("s.csv"), "stimulus,x_deg,y_deg,role\na,0,0,\n=b,1,0,\nc,2,0,\ngrey,,,normalizer\n")
        .unwrap();
    let line = "schedule --stimuli s.csv --baseline-blocks 2 --pairs 100 --out";
    let first = json(here, words(&format!("{line} one.csv")));
    assert!(first["blocks"] == 202 && first["trials"] == 608);
    let text = fs::read_to_string(here.join("one.csv")).unwrap();
    let rows: Vec<Vec<&str>> = text.lines().skip(9).map(|line| line.split(',').collect()).collect();
    for pair in rows.chunks(6) {
        let mut shown: Vec<String> = pair.iter().map(|row| row[3..].join(" ")).collect();
        shown.sort();
        assert_eq!(shown, ["left '=b", "left a", "left c", "right '=b", "right a", "right c"]);
        assert!(pair.chunks(3).all(|block| block.iter().all(|row| row[1..4] == block[0][1..4])));
    }
    assert!((20..=80).contains(&rows.chunks(6).filter(|pair| pair[0][3] == "left").count()));

    json(here, words(&format!("{line} two.csv --seed {}", first["seed"])));
    assert_eq!(fs::read_to_string(here.join("two.csv")).unwrap(), text);
    assert!(refusal(here, words(&format!("{line} one.csv"))).contains("--overwrite"));
    assert!(refusal(here, words(&format!("{line} new.csv --adapters left,left"))).contains("once"));
}

#[test]
#[ignore = "needs ../shared"]
fn real_it_decodes_late_but_not_early() {
    let folder = tempdir().unwrap();
    let conditions = fs::read_to_string(shared("data/it/zd_conditions.csv")).unwrap();
    let rows = conditions.lines().skip(1).map(|line| format!("{line},0\n"));
    fs::write(
        folder.path().join("s.csv"),
        format!("stimulus,object,position,y_deg,x_deg\n{}", String::from_iter(rows)),
    )
    .unwrap();
    let run = |window: &str, seed: u64| {
        let path = shared(&format!("data/it/zd_counts_{window}.npy"));
        let line = format!(
            "analyze --stimuli s.csv --tolerance position --decode object --set analysis.seed={seed}"
        );
        json(folder.path(), [words(&line), vec![path.to_str().unwrap()]].concat())
    };
    for seed in 0..3 {
        let (early, late) = (run("70_170ms", seed), run("100_500ms", seed));
        assert!(early["has_signal"] == false && early["conclusion"].as_str().unwrap().contains("no signal"));
        assert!(late["has_signal"] == true && late["conclusion"].as_str().unwrap().contains("decodable"));
        assert!((number(&late, "/accuracy/y/r") - 0.75).abs() < 0.03 && late["accuracy"]["x"]["r"].is_null());
        // The 0.79 in the data's README is for predictions averaged over the shuffles, not for each.
        let images = late["images"].as_array().unwrap();
        let [truth, decoded] = ["/true_deg/1", "/decoded_deg/1"]
            .map(|path| Vec::from_iter(images.iter().map(|image| number(image, path))));
        assert!((spikeloop::analysis::math::pearson(&truth, &decoded) - 0.79).abs() < 0.03);
        assert_eq!(late["columns"]["object"]["has_signal"], true);
        for (pair, expected) in fixture("zd_expected")["100_500ms"]["tolerance"].as_object().unwrap() {
            assert!(
                (number(&late, &format!("/tolerance/position/pairs/{pair}/corrected"))
                    - number(expected, "/corrected"))
                .abs()
                    < 1e-8
            );
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn human_reports_give_the_reference_s_statistics() {
    let (folder, case) = (written(&trained(0).day), &fixture("statistics")["observers"]);
    let mut table = "observer,stimulus,condition,x_deg,y_deg\n".to_owned();
    for (key, condition) in [("before", "baseline"), ("after", "right")] {
        for (observer, clicks) in case[key].as_array().unwrap().iter().enumerate() {
            for (image, x) in clicks.as_array().unwrap().iter().enumerate() {
                writeln!(table, "{key}{observer},im{image},{condition},{x},0").unwrap();
            }
        }
    }
    fs::write(folder.path().join("clicks.csv"), table).unwrap();
    let result = json(folder.path(), words("analyze --reports clicks.csv --stimuli stimuli.csv"));
    assert_eq!(result["observers"]["right"], 22);
    for (ours, theirs, tolerance) in [
        ("/shifts/right-baseline/x/mean", "/after-before/mean", 1e-8),
        ("/shifts/right-baseline/x/t", "/after-before/t", 1e-8),
        ("/shifts/right-baseline/x/agreement/interval/0", "/r_interval/0", 1e-8),
        ("/reliability/baseline/x", "/reliability_before", 0.01),
    ] {
        assert!((number(&result, ours) - number(&case["expected"], theirs)).abs() < tolerance, "{ours}");
    }
}

#[test]
fn the_order_of_a_table_s_rows_cannot_make_drift_controlled() {
    let mut lab = trained(9);
    lab.blocks(6, "left", 1.0);
    lab.blocks(6, "right", 0.0);
    let folder = written(&lab.day);
    let mut shuffled = lab.day.presentations.clone();
    shuffled.shuffle(&mut lab.rng);
    type Cell = fn(&Presentation) -> String;
    let contrast = |rows: &[Presentation], header: &str, cell: Cell| {
        let mut text = format!("stimulus,condition,{header},{}\n", lab.day.channels.join(","));
        for shown in rows {
            let counts: Vec<String> = shown.counts.iter().map(u16::to_string).collect();
            writeln!(text, "{},{},{},{}", shown.stimulus, shown.condition, cell(shown), counts.join(","))
                .unwrap();
        }
        fs::write(folder.path().join("t.csv"), text).unwrap();
        let found =
            json(folder.path(), words("analyze t.csv --stimuli stimuli.csv --set analysis.shuffles=5"));
        assert_eq!(found["shifts"]["left-right"]["controlled"], false, "{header}");
        found["shifts"]["left-right"].clone()
    };
    let ordered = &lab.day.presentations;
    let expected = contrast(ordered, "trial", |shown| shown.id.to_string());
    let clocks: [(&str, Cell); 3] = [
        ("time_s", |shown| shown.id.to_string()),
        ("recording,onset_sample", |shown| format!("{},{}", shown.id / 100, shown.id % 100)),
        ("block", |shown| shown.block.to_string()),
    ];
    for (header, cell) in clocks {
        assert_eq!(contrast(&shuffled, header, cell), expected, "{header}");
    }
    let named = contrast(&shuffled, "block", |shown| format!("b{}", shown.block));
    assert!(named["label"].as_str().unwrap().contains("not in order of time"));
    // Each direction on a clock, or with block numbers, of its own.
    assert_eq!(contrast(ordered, "time_s", |shown| ((shown.id + 80) % 240).to_string()), expected);
    contrast(ordered, "block", |shown| ((shown.block + 1) % 6).to_string());
}
