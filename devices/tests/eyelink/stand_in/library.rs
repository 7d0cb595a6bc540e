//! A shared library with the interface of SR Research's `eyelink_core`, and no network.
//!
//! The files of the folder `FOLDER` are its tracker: `state` is `off`, `idle` or `owned` (by
//! another program), and `queue` has one item a line. It writes the calls that it gets to `calls`.

use std::ffi::{CStr, c_char};
use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicI16, AtomicU16, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};

const FOLDER: &str = env!("FOLDER");

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Fsample {
    time: u32,
    kind: i16,
    flags: u16,
    px: [f32; 2],
    py: [f32; 2],
    hx: [f32; 2],
    hy: [f32; 2],
    pa: [f32; 2],
    gx: [f32; 2],
    gy: [f32; 2],
    resolution: [f32; 2],
    status_input_buttons_head: [u16; 12],
}

const _: () = assert!(size_of::<Fsample>() == 96);

static CONNECTION: AtomicI16 = AtomicI16::new(0);
static ACCEPTS_SAMPLES: AtomicBool = AtomicBool::new(false);
static TAKEN: AtomicUsize = AtomicUsize::new(0);
static CURRENT: Mutex<Option<Fsample>> = Mutex::new(None);
static STATUS: [AtomicU16; 200] = [const { AtomicU16::new(0) }; 200];
static THREAD: OnceLock<std::thread::ThreadId> = OnceLock::new();

fn file(name: &str) -> String {
    std::fs::read_to_string(format!("{FOLDER}/{name}")).unwrap_or_default()
}

fn record(call: &str) {
    let thread = std::thread::current().id();
    let warning = if *THREAD.get_or_init(|| thread) == thread { "" } else { "SECOND THREAD " };
    let calls = std::fs::OpenOptions::new().create(true).append(true).open(format!("{FOLDER}/calls"));
    calls.and_then(|mut calls| calls.write_all(format!("{warning}{call}\n").as_bytes())).ok();
}

fn text(pointer: *const c_char) -> String {
    // SAFETY: the interface takes strings that end in NUL.
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned()
}

macro_rules! recorded {
    ($($name:ident($($argument:ident: $kind:ty => $shown:expr),*) -> $result:ty $body:block)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "system" fn $name($($argument: $kind),*) -> $result {
            let arguments: &[String] = &[$($shown.to_string()),*];
            record(&format!("{}({})", stringify!($name), arguments.join(", ")));
            $body
        }
    )*};
}

recorded! {
    open_eyelink_connection(mode: i16 => mode) -> i16 { 0 }
    close_eyelink_connection() -> () { CONNECTION.store(0, SeqCst) }
    set_eyelink_address(address: *const c_char => text(address)) -> i16 { 0 }
    text_to_elinkaddr(address: *const c_char => text(address), _node: *mut u8 => "node", remote: i32 => remote) -> i16 { 0 }
    eyelink_open() -> i16 { 0 }
    eyelink_close(message: i16 => message) -> i16 { 0 }
    eyelink_open_node(_node: *mut u8 => "node", busy_test: i16 => busy_test) -> i16 {
        match file("state").as_str() {
            "owned" if busy_test == 1 => return -203,
            "owned" | "idle" => CONNECTION.store(1, SeqCst),
            _ => return -201,
        }
        0
    }
    eyelink_broadcast_open() -> i16 { CONNECTION.store(2, SeqCst); 0 }
    eyelink_quiet_mode(mode: i16 => mode) -> i16 { 0 }
    eyelink_set_name(name: *const c_char => text(name)) -> () {}
    eyelink_reset_data(clear: i16 => clear) -> i16 { 0 }
    eyelink_data_switch(flags: u16 => flags) -> i16 { ACCEPTS_SAMPLES.store(flags & 4 != 0, SeqCst); 0 }
    eyelink_send_command(command: *const c_char => text(command)) -> i16 { 0 }
    eyelink_send_message(message: *const c_char => text(message)) -> i16 { 0 }
    eyelink_timed_command(ms: u32 => ms, command: *const c_char => text(command)) -> i16 { 0 }
    set_offline_mode() -> () {}
    start_recording(a: i16 => a, b: i16 => b, samples: i16 => samples, d: i16 => d) -> i16 {
        ACCEPTS_SAMPLES.store(samples != 0, SeqCst);
        0
    }
    stop_recording() -> () {}
    eyelink_wait_for_block_start(ms: u32 => ms, samples: i16 => samples, events: i16 => events) -> i16 { 1 }
    eyelink_request_time() -> u32 { 0 }
}

#[unsafe(no_mangle)]
pub extern "system" fn eyelink_read_time() -> u32 {
    let state = file("state");
    STATUS[180].store(if state == "owned" { 0x10 } else { 0 }, SeqCst);
    u32::from(state == "owned" || state == "idle")
}

#[unsafe(no_mangle)]
pub extern "system" fn eyelink_data_status() -> *const AtomicU16 {
    STATUS.as_ptr()
}

/// Listeners are closed along with the owner.
#[unsafe(no_mangle)]
pub extern "system" fn eyelink_is_connected() -> i16 {
    if matches!((CONNECTION.load(SeqCst), file("state").as_str()), (2, "idle") | (_, "off")) {
        CONNECTION.store(0, SeqCst);
        ACCEPTS_SAMPLES.store(false, SeqCst);
    }
    CONNECTION.load(SeqCst)
}

/// A line is the item's type and, for a sample, its time, its flags, and x, y and pupil size of
/// each eye. The head-referenced position is twice the pupil's, and gaze three times.
#[unsafe(no_mangle)]
pub extern "system" fn eyelink_get_next_data(_copy: *mut u8) -> i16 {
    let queue = file("queue");
    let line = queue[TAKEN.load(SeqCst).min(queue.len())..].split_once('\n');
    let Some((line, _)) = line.filter(|_| ACCEPTS_SAMPLES.load(SeqCst)) else {
        record("idle");
        return 0;
    };
    TAKEN.fetch_add(line.len() + 1, SeqCst);
    let mut numbers: Vec<f64> = line.split(' ').map(|number| number.parse().unwrap()).collect();
    numbers.resize(9, 0.0);
    let pair = |index: usize, factor: f64| {
        [numbers[index], numbers[index + 3]].map(|value| if value == -32768.0 { value } else { value * factor } as f32)
    };
    let sample = Fsample {
        kind: numbers[0] as i16,
        time: numbers[1] as u32,
        flags: numbers[2] as u16,
        px: pair(3, 1.0),
        py: pair(4, 1.0),
        hx: pair(3, 2.0),
        hy: pair(4, 2.0),
        gx: pair(3, 3.0),
        gy: pair(4, 3.0),
        pa: pair(5, 1.0),
        ..Fsample::default()
    };
    CURRENT.lock().unwrap().insert(sample).kind
}

/// Like the real one, it fills the whole union and not only the sample.
#[unsafe(no_mangle)]
pub extern "system" fn eyelink_get_float_data(buffer: *mut Fsample) -> i16 {
    let Some(sample) = *CURRENT.lock().unwrap() else { return 0 };
    // SAFETY: the interface takes an aligned buffer of 268 bytes or more.
    unsafe {
        buffer.cast::<u8>().write_bytes(0xAA, 268);
        buffer.write(sample);
    }
    sample.kind
}
