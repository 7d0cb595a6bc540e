//! SR Research's `eyelink_core`, loaded at run time. It may not be shipped or linked.
//!
//! `eyelink_open` is not bound, and `open_eyelink_connection` only with the mode that connects to
//! nothing: the other ways skip the busy test, and would take the tracker from its owner.

use super::Field;
use crate::events::{Eye, GazeSample};
use anyhow::{Context, Result, bail};
use std::ffi::{CStr, CString, c_char};
use std::net::Ipv4Addr;
use std::path::Path;

const INSTALLED: &str = if cfg!(windows) {
    "eyelink_core64.dll"
} else if cfg!(target_os = "macos") {
    "/Library/Frameworks/eyelink_core.framework/eyelink_core"
} else {
    "libeyelink_core.so"
};

const START_ONLY: i16 = -1;
const BUSY_TEST: i16 = 1;
const BLOCK_COMMANDS: i16 = 1;
const SAMPLES_AND_EVENTS: u16 = 12;
const LINK_FLAGS_OFFSET: usize = 360;
const HAS_OWNER: u16 = 0x10;
const SAMPLE: i16 = 200;
const DATA_LOST: i16 = 63;

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        struct Functions {
            $($name: unsafe extern "system" fn($($argument),*) $(-> $result)?,)*
        }

        impl Functions {
            fn find(library: &libloading::Library) -> Result<Self> {
                Ok(Self {$(
                    // SAFETY: these are the types that the vendor's headers declare.
                    $name: *unsafe { library.get(stringify!($name)) }
                        .context(concat!("it has no function ", stringify!($name)))?,
                )*})
            }
        }
    };
}

functions! {
    open_eyelink_connection(i16) -> i16;
    close_eyelink_connection();
    set_eyelink_address(*const c_char) -> i16;
    text_to_elinkaddr(*const c_char, *mut u8, i32) -> i16;
    eyelink_open_node(*mut u8, i16) -> i16;
    eyelink_broadcast_open() -> i16;
    eyelink_is_connected() -> i16;
    eyelink_quiet_mode(i16) -> i16;
    eyelink_set_name(*const c_char);
    eyelink_reset_data(i16) -> i16;
    eyelink_data_switch(u16) -> i16;
    eyelink_timed_command(u32, *const c_char) -> i16;
    set_offline_mode();
    start_recording(i16, i16, i16, i16) -> i16;
    stop_recording();
    eyelink_wait_for_block_start(u32, i16, i16) -> i16;
    eyelink_get_next_data(*mut u8) -> i16;
    eyelink_get_float_data(*mut u8) -> i16;
    eyelink_request_time() -> u32;
    eyelink_read_time() -> u32;
    eyelink_data_status() -> *const u8;
}

/// The library writes a union of 268 bytes, whose size has changed between versions.
#[repr(C, align(8))]
struct Buffer([u8; 1024]);

pub enum Data {
    /// `None` if it lacks the field.
    Sample(Option<GazeSample>),
    Lost,
    Other,
}

#[derive(Debug)]
pub struct Busy;

impl std::fmt::Display for Busy {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("another program is using the tracker; set gaze.role = \"listener\"")
    }
}

impl std::error::Error for Busy {}

fn succeeds(what: &str, code: i16) -> Result<()> {
    match code {
        0 => Ok(()),
        -203 => bail!(Busy),
        -201 => bail!("{what} timed out"),
        -202 => bail!("the library and the tracker speak different versions of the link"),
        _ => bail!("{what} failed with the library's code {code}"),
    }
}

/// The started library. It has global state and may not be thread-safe, so it stays on one thread.
pub struct Library {
    call: Functions,
    address: CString,
    recording: bool,
    buffer: Box<Buffer>,
    /// Never unloaded: its receiving thread may outlive the connection.
    _code: std::mem::ManuallyDrop<libloading::Library>,
}

impl Library {
    pub fn start(path: Option<&Path>, address: Ipv4Addr) -> Result<Self> {
        let path = path.unwrap_or(Path::new(INSTALLED));
        let remedy = || {
            format!(
                "cannot use the EyeLink library {}; install SR Research's developer kit, or set \
                 gaze.library to the lab's copy",
                path.display()
            )
        };
        // SAFETY: loading runs the library's initialisers, which the operator chose to trust.
        let code = unsafe { libloading::Library::new(path) }.with_context(remedy)?;
        let call = Functions::find(&code).with_context(remedy)?;
        let address = CString::new(address.to_string())?;
        // SAFETY: the strings end in NUL, and the name is shorter than the 40 bytes allowed.
        unsafe {
            succeeds("setting the tracker's address", (call.set_eyelink_address)(address.as_ptr()))?;
            succeeds("starting the EyeLink library", (call.open_eyelink_connection)(START_ONLY))?;
            (call.eyelink_set_name)(c"spikeloop".as_ptr());
        }
        let buffer = Box::new(Buffer([0; 1024]));
        Ok(Self { call, address, recording: false, buffer, _code: std::mem::ManuallyDrop::new(code) })
    }

    /// Asks the tracker for its time, and with that its state. It needs no connection.
    pub fn ask_state(&mut self) {
        // SAFETY: it takes no arguments, and the library has been started.
        unsafe { (self.call.eyelink_request_time)() };
    }

    /// `None` until the tracker has answered [`ask_state`](Self::ask_state).
    pub fn has_owner(&mut self) -> Option<bool> {
        // SAFETY: the status is null or points to the library's own struct, which holds the flags.
        unsafe {
            if (self.call.eyelink_read_time)() == 0 {
                return None;
            }
            let status = (self.call.eyelink_data_status)();
            (!status.is_null())
                .then(|| status.add(LINK_FLAGS_OFFSET).cast::<u16>().read_unaligned() & HAS_OWNER != 0)
        }
    }

    pub fn listen(&mut self) -> Result<()> {
        // SAFETY: these take only numbers, and the library has been started.
        unsafe {
            succeeds("listening to the tracker", (self.call.eyelink_broadcast_open)())?;
            (self.call.eyelink_quiet_mode)(BLOCK_COMMANDS);
            (self.call.eyelink_reset_data)(1);
            (self.call.eyelink_data_switch)(SAMPLES_AND_EVENTS);
        }
        Ok(())
    }

    /// Connects, unless the tracker is in use, and has it send samples. It writes no file.
    pub fn own(&mut self) -> Result<()> {
        const FIELDS: &CStr = c"link_sample_data = LEFT,RIGHT,GAZE,HREF,PUPIL,AREA,STATUS";
        let mut node = [0; 16];
        let call = &self.call;
        // SAFETY: the strings end in NUL, and a node is 16 bytes.
        unsafe {
            if (call.eyelink_is_connected)() != 1 {
                let code = (call.text_to_elinkaddr)(self.address.as_ptr(), node.as_mut_ptr(), 0);
                succeeds("reading the tracker's address", code)?;
                succeeds(
                    "connecting to the tracker",
                    (call.eyelink_open_node)(node.as_mut_ptr(), BUSY_TEST),
                )?;
            }
            succeeds("choosing the sample fields", (call.eyelink_timed_command)(500, FIELDS.as_ptr()))?;
            (call.set_offline_mode)();
            (call.eyelink_reset_data)(1);
            succeeds("starting to record", (call.start_recording)(0, 0, 1, 1))?;
            self.recording = true;
            (call.eyelink_wait_for_block_start)(100, 1, 0);
        }
        Ok(())
    }

    pub fn is_connected(&mut self) -> bool {
        // SAFETY: it takes no arguments, and the library has been started.
        unsafe { (self.call.eyelink_is_connected)() > 0 }
    }

    /// The oldest item in the library's queue.
    pub fn next(&mut self, field: Field) -> Option<Data> {
        // SAFETY: null asks for no copy, and the buffer is larger than anything written to it.
        unsafe {
            Some(match (self.call.eyelink_get_next_data)(std::ptr::null_mut()) {
                0 => return None,
                SAMPLE if (self.call.eyelink_get_float_data)(self.buffer.0.as_mut_ptr()) == SAMPLE => {
                    Data::Sample(decode(&self.buffer.0, field))
                }
                DATA_LOST => Data::Lost,
                _ => Data::Other,
            })
        }
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        // SAFETY: these take no arguments, and the library has been started.
        unsafe {
            if self.recording && (self.call.eyelink_is_connected)() == 1 {
                (self.call.stop_recording)();
            }
            (self.call.close_eyelink_connection)();
        }
    }
}

/// Reads an `FSAMPLE`, in which each value is a pair: left eye, right eye.
fn decode(bytes: &[u8], field: Field) -> Option<GazeSample> {
    const EYE_FLAGS: [u16; 2] = [0x8000, 0x4000];
    const HAS_PUPIL_SIZE: u16 = 0x0100;
    const ADD_HALF_MS: u16 = 0x0002;
    const PUPIL_SIZE: usize = 40;
    const MISSING: f32 = -32768.0;
    const MISSING_HREF: f32 = -7936.0;

    let time_ms: u32 = bytemuck::pod_read_unaligned(&bytes[..4]);
    let flags: u16 = bytemuck::pod_read_unaligned(&bytes[6..8]);
    let (present, offset) = match field {
        Field::Pupil => (0x1000, 8),
        Field::Href => (0x0800, 24),
        Field::Gaze | Field::GazeDegrees => (0x0400, 48),
    };
    let eyes = [0, 1].map(|eye| {
        let value = |offset: usize| bytemuck::pod_read_unaligned::<f32>(&bytes[offset + 4 * eye..][..4]);
        let position = [value(offset), value(offset + 8)];
        let no_pupil = flags & HAS_PUPIL_SIZE != 0 && value(PUPIL_SIZE) <= 0.0;
        if flags & EYE_FLAGS[eye] == 0 {
            Eye::Untracked
        } else if no_pupil
            || position.contains(&MISSING)
            || (field == Field::Href && position.contains(&MISSING_HREF))
        {
            Eye::Lost
        } else {
            Eye::At(position)
        }
    });
    let time_ms = f64::from(time_ms) + if flags & ADD_HALF_MS == 0 { 0.0 } else { 0.5 };
    (flags & present != 0).then_some(GazeSample { time_s: time_ms / 1e3, eyes })
}
