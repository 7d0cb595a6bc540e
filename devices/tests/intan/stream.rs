//! The bytes that RHX sent, through the decoder and the command client.

use crate::allocations::allocations_in;
use crate::support::*;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use spikeloop_devices::amplifier::Block;
use spikeloop_devices::intan::tcp::{Column, CommandPort, LayoutLost, StreamDecoder};
use spikeloop_devices::intan::{Recording, controller_info, rhx};
use std::io::{Read, Write};
use std::net::TcpListener;

fn decode(mut bytes: &[u8], columns: &[Column], seed: u64) -> (Vec<Block>, Result<(), LayoutLost>) {
    let (mut decoder, mut random) = (StreamDecoder::new(columns), Pcg64::seed_from_u64(seed));
    let (mut runs, mut block) = (Vec::new(), Block::default());
    loop {
        let mut decoded = Ok(false);
        let allocations = allocations_in(|| decoded = decoder.decode(&mut block));
        assert!(allocations == 0 || runs.is_empty(), "only the first block may allocate");
        match decoded {
            Ok(true) => append(&mut runs, &block),
            Ok(false) if !bytes.is_empty() => {
                let longest = 1 << random.random_range(0..18);
                let count = random.random_range(1..=longest).min(bytes.len()).min(decoder.space().len());
                decoder.space()[..count].copy_from_slice(bytes.split_off(..count).unwrap());
                decoder.received(count);
            }
            end => return (runs, end.map(drop)),
        }
    }
}

/// A block whose frames have `words(frame)` words, all of which spell the magic number.
fn block_bytes(first: u32, words: impl Fn(u32) -> usize) -> Vec<u8> {
    let magic = [0x08, 0x7A, 0xF0, 0x2E];
    let frame =
        |k: u32| (first + k).to_le_bytes().into_iter().chain(magic.into_iter().cycle().take(2 * words(k)));
    magic.into_iter().chain((0..128).flat_map(frame)).collect()
}

#[test]
fn a_block_is_delivered_with_its_last_byte() {
    let bytes = block_bytes(32560, |_| 2);
    assert!(decode(&bytes[..bytes.len() - 1], &[Column::Amplifier; 2], 0).0.is_empty());
    assert_eq!(decode(&bytes, &[Column::Amplifier; 2], 0).0[0].end(), 32688);
}

#[test]
fn a_layout_change_in_any_frame_is_caught() {
    for words in [2, 3, 5] {
        for at in 0..128 {
            let changed = block_bytes(128, |frame| if frame < at { 4 } else { words });
            let bytes = [block_bytes(0, |_| 4), changed, block_bytes(256, |_| words)].concat();
            let mut decoder = StreamDecoder::new(&[Column::Amplifier; 4]);
            decoder.space()[..bytes.len()].copy_from_slice(&bytes);
            decoder.received(bytes.len());
            let results = [(); 2].map(|()| decoder.decode(&mut Block::default()));
            assert_eq!(results, [Ok(true), Err(LayoutLost)], "{words} words from frame {at}");
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn every_capture_decodes_to_its_recording_however_it_is_cut() {
    let mut checked = 0;
    for set in sample_data().read_dir().unwrap().map(|item| item.unwrap().path()) {
        let (Ok(bytes), Ok(mut recording)) = (std::fs::read(set.join("waveform.bin")), Recording::open(&set))
        else {
            continue;
        };
        let (expected, info) = (&json(set.join("expected.json"))["waveform"], recording.info().clone());
        let names: Vec<_> =
            expected["columns"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect();
        let channel = |name: &&str| info.channels.iter().position(|channel| channel.name == *name);
        let column = |name: &&str| match *name {
            _ if channel(name).is_some() => Column::Amplifier,
            _ if info.analog_inputs.iter().any(|input| input == name) => Column::Analog,
            "DIGITAL-IN-WORD" => Column::Digital,
            _ => Column::Other,
        };
        let columns: Vec<_> = names.iter().map(column).collect();
        let streamed: Vec<_> = names.iter().filter_map(channel).collect();
        let first_sample = expected["first8_timestamps"][0].as_i64().unwrap();
        let frames = expected["sample_count"].as_u64().unwrap() as usize;
        recording.seek(first_sample - expected["stream_minus_file_timestamp"].as_i64().unwrap()).unwrap();
        let saved = read_rest(&mut recording).remove(0);
        let voltage = saved.amplifier.chunks(info.channels.len()).take(frames);
        let saved = [Block {
            first_sample,
            amplifier: voltage.flat_map(|frame| streamed.iter().map(|&channel| frame[channel])).collect(),
            analog: saved.analog[..frames * info.analog_inputs.len()].to_vec(),
            digital: saved.digital[..frames].to_vec(),
        }];
        for seed in 0..8 {
            let (runs, end) = decode(&bytes, &columns, seed);
            assert_eq!(end, Ok(()), "{}", set.display());
            assert_same(&runs, &saved);
        }
        checked += 1;
    }
    assert_eq!(checked, 10);
}

#[test]
#[ignore = "needs ../shared"]
fn the_captured_layout_change_is_caught_at_its_block() {
    let bytes = std::fs::read(sample_data().join("tcp_layout_change/waveform.bin")).unwrap();
    for seed in 0..20 {
        let (runs, end) = decode(&bytes, &[Column::Amplifier], seed);
        assert_eq!((runs.len(), runs[0].end(), end), (1, 5504, Err(LayoutLost)));
    }
}

fn transcript() -> Vec<(String, String)> {
    let file = json(sample_data().join("command_transcript.json"));
    let steps =
        file.as_array().or_else(|| file.as_object()?.values().find_map(|value| value.as_array())).unwrap();
    let text = |step: &serde_json::Value, key: &str| step[key].as_str().unwrap().to_owned();
    steps.iter().map(|step| (text(step, "send"), text(step, "reply"))).collect()
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn the_client_frames_every_reply_of_the_transcript() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let steps = transcript();
    let (version, replies) = (steps[0].1.clone(), steps.clone());
    let rhx = std::thread::spawn(move || {
        let (mut socket, mut random) = (listener.accept().unwrap().0, Pcg64::seed_from_u64(1));
        socket.set_nodelay(true).unwrap();
        for (send, reply) in replies.iter().chain(&replies[1..12]) {
            let expected = format!("{send};get version;");
            let mut read = vec![0; expected.len()];
            socket.read_exact(&mut read).unwrap();
            assert_eq!(String::from_utf8(read).unwrap(), expected);
            for piece in format!("{reply}{version}").as_bytes().chunks(random.random_range(1..30)) {
                socket.write_all(piece).unwrap();
                std::thread::sleep(std::time::Duration::from_micros(100));
            }
        }
    });
    let mut port = CommandPort::connect(&address).await.unwrap();
    assert_eq!(port.version(), "3.4.0");
    for (send, reply) in &steps[1..] {
        assert_eq!(&port.exchange(&[send]).await.unwrap()[0], reply);
    }
    let values =
        ["ControllerRecordUSB3", "20000", "Stop", "True", "False", "True", "True", "False", "10", "-1", "-1"];
    for ((send, _), value) in steps[1..].iter().zip(values) {
        assert_eq!(port.get(&[&send[4..]]).await.unwrap(), [Some(value.to_owned())]);
    }
    rhx.join().unwrap();
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn the_stand_in_answers_as_rhx_did() {
    let server = rhx::Server::start(&controller_info(20_000.0, 64, 32), Default::default()).unwrap();
    let mut port = CommandPort::connect(&server.address().to_string()).await.unwrap();
    let steps = transcript();
    // Discovery, grammar, and the settings of the stream.
    for step in [1..6, 9..11, 12..16, 17..18, 23..35, 36..44, 47..50].into_iter().flatten() {
        let (send, reply) = &steps[step];
        assert_eq!(&port.exchange(&[send]).await.unwrap()[0], reply, "{step}: {send}");
    }
}
