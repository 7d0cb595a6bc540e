//! Which array each channel belongs to, and where its electrode sits.

use crate::tables::{Table, read_text};
use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use spikeloop_devices::amplifier::{MAX_CHANNELS, RecordingInfo};
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

const SIDE: u16 = 10;
const UTAH_ELECTRODES: usize = 96;
const MAX_CMP_BYTES: u64 = 1 << 20;
const MAX_POSITION: f64 = 255.0;

/// One `[[arrays]]` table of the rig file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ArraySettings {
    pub name: String,
    /// Ports (`A`), channels (`A-003`) and ranges (`A-000..A-095`), in the connector's order.
    pub channels: Vec<String>,
    /// A Blackrock `.cmp` file, or a table with `channel`, `row` and `column`.
    pub map: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Electrode {
    pub array: String,
    /// From the top, from 0.
    pub row: u16,
    pub column: u16,
}

/// The rig's arrays with their maps read, so that a bad map stops the start and not the recording.
#[derive(Clone, Debug, Default)]
pub struct Arrays(Vec<Array>);

#[derive(Clone, Debug)]
struct Array {
    name: String,
    /// Each channel with its row and column.
    sites: Vec<(String, (u16, u16))>,
}

impl Arrays {
    pub fn load(settings: &[ArraySettings]) -> Result<Self> {
        let mut taken = HashSet::new();
        let arrays = settings.iter().map(|array| {
            ensure!(!array.name.is_empty(), "every [[arrays]] table needs a `name`");
            let sites = sites(array).with_context(|| format!("array `{}`", array.name))?;
            check_count(taken.len() + sites.len())?;
            let mut places = HashSet::new();
            for (channel, place) in &sites {
                ensure!(taken.insert(channel.clone()), "channel {channel} is in the arrays twice");
                ensure!(
                    places.insert(place),
                    "array `{}` has two electrodes in the place of {channel}",
                    array.name
                );
            }
            Ok(Array { name: array.name.clone(), sites })
        });
        Ok(Self(arrays.collect::<Result<_>>()?))
    }

    /// One electrode per channel. Channels that no array names form one array per port.
    pub fn electrodes(&self, info: &RecordingInfo) -> Vec<Electrode> {
        let sites = self.0.iter().flat_map(|array| array.sites.iter().map(move |site| (array, site)));
        let named: HashMap<_, _> =
            sites.map(|(array, (name, place))| (name, (&array.name, *place))).collect();
        let mut port_sizes = HashMap::new();
        for (port, number) in info.channels.iter().filter_map(|channel| parse_channel(&channel.name)) {
            let size = port_sizes.entry(port).or_insert(0);
            *size = (number + 1).max(*size);
        }
        let electrodes = info.channels.iter().enumerate().map(|(index, channel)| {
            let named = named.get(&channel.name).map(|&(array, place)| (array.clone(), place));
            let (array, (row, column)) = named.unwrap_or_else(|| {
                let (port, number) = parse_channel(&channel.name).unwrap_or((String::new(), index));
                let count = port_sizes.get(&port).copied().unwrap_or(info.channels.len());
                (format!("Port {port}"), plain_place(number, count))
            });
            Electrode { array, row, column }
        });
        electrodes.collect()
    }

    /// The arrays none of whose channels is in the recording.
    pub fn absent<'a>(&'a self, electrodes: &'a [Electrode]) -> impl Iterator<Item = &'a str> {
        let names = self.0.iter().map(|array| array.name.as_str());
        names.filter(|name| electrodes.iter().all(|electrode| electrode.array != *name))
    }
}

/// The channel indices of each array, in order of first appearance.
pub fn groups(electrodes: &[Electrode]) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for (channel, electrode) in electrodes.iter().enumerate() {
        match groups.iter_mut().find(|group| electrodes[group[0]].array == electrode.array) {
            Some(group) => group.push(channel),
            None => groups.push(vec![channel]),
        }
    }
    groups
}

fn sites(array: &ArraySettings) -> Result<Vec<(String, (u16, u16))>> {
    let mut channels = Vec::new();
    for entry in &array.channels {
        channels.extend(expand(entry)?);
        check_count(channels.len())?;
    }
    let is_cmp =
        |path: &Path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cmp"));
    match &array.map {
        Some(path) if !is_cmp(path) => read_table(path, &channels),
        _ if channels.is_empty() => {
            bail!("`channels` is empty; give a port such as \"A\" or a range such as \"A-000..A-095\"")
        }
        Some(path) => read_cmp(path, &channels),
        None => Ok(channels
            .iter()
            .enumerate()
            .map(|(i, name)| (name.clone(), plain_place(i, channels.len())))
            .collect()),
    }
}

fn check_count(channels: usize) -> Result<()> {
    ensure!(channels <= MAX_CHANNELS, "the arrays are over the limit of {MAX_CHANNELS} channels");
    Ok(())
}

fn parse_channel(name: &str) -> Option<(String, usize)> {
    let (port, number) = name.trim().split_once('-')?;
    Some((port.to_uppercase(), number.parse().ok().filter(|&number| number < 10_000)?))
}

fn channel_name(port: &str, number: usize) -> String {
    format!("{port}-{number:03}")
}

fn expand(entry: &str) -> Result<Vec<String>> {
    let entry = entry.trim();
    let (first, last) = entry.split_once("..").unwrap_or((entry, entry));
    let (port, numbers) = match (parse_channel(first), parse_channel(last)) {
        (Some((port, first)), Some((other, last))) if port == other && first <= last => {
            (port, first..last + 1)
        }
        _ if entry.len() == 1 && entry.chars().all(|c| c.is_ascii_alphabetic()) => {
            (entry.to_uppercase(), 0..UTAH_ELECTRODES)
        }
        _ => bail!(
            "`{entry}` is not a port (\"A\"), a channel (\"A-003\") or a range on one port (\"A-000..A-095\")"
        ),
    };
    Ok(numbers.map(|number| channel_name(&port, number)).collect())
}

/// Row by row on a grid ten wide. A Utah array's 96 electrodes leave the corners empty.
fn plain_place(index: usize, count: usize) -> (u16, u16) {
    let corners_passed = match index {
        _ if count != UTAH_ELECTRODES => 0,
        0..8 => 1,
        8..88 => 2,
        _ => 3,
    };
    let cell = (index + corners_passed) as u16;
    (cell / SIDE, cell % SIDE)
}

/// Lines of column, row (from the bottom), bank and pin. Banks of 32 pins follow one another
/// through `channels`.
fn read_cmp(path: &Path, channels: &[String]) -> Result<Vec<(String, (u16, u16))>> {
    let mut sites = Vec::new();
    let mut described = false;
    for (index, line) in read_text(path, MAX_CMP_BYTES)?.replace("\r\n", "\n").split(['\r', '\n']).enumerate()
    {
        let fields: Vec<&str> = line.split("//").next().unwrap_or("").split_whitespace().collect();
        let parsed = match fields[..] {
            [] => continue,
            [column, row, bank, pin, ..] => {
                (column.parse::<u8>().ok(), row.parse::<u8>().ok(), bank, pin.parse::<usize>().ok())
            }
            _ => (None, None, "", None),
        };
        let place = || format!("{}, line {}", path.display(), index + 1);
        match (parsed, parsed.2.to_ascii_uppercase().as_bytes()) {
            ((Some(column), Some(row), _, Some(pin @ 1..=32)), &[bank @ b'A'..=b'Z']) => {
                let channel = channels.get(usize::from(bank - b'A') * 32 + pin - 1).with_context(|| {
                    format!("{}: this electrode lies beyond the array's {} channels", place(), channels.len())
                })?;
                sites.push((channel.clone(), (u16::from(row), u16::from(column))));
            }
            // One line of description may come first, but a faulty electrode is not one.
            ((None, ..) | (_, None, ..), _) if sites.is_empty() && !described => described = true,
            _ => bail!("{}: expected column, row, bank letter and pin (1 to 32)", place()),
        }
    }
    let top = sites
        .iter()
        .map(|(_, (row, _))| *row)
        .max()
        .with_context(|| format!("{} lists no electrode", path.display()))?;
    Ok(sites.into_iter().map(|(channel, (row, column))| (channel, (top - row, column))).collect())
}

/// `channel` is a native name, or a position from 0 in the array's `channels`.
fn read_table(path: &Path, channels: &[String]) -> Result<Vec<(String, (u16, u16))>> {
    let table = Table::read(path, &["channel", "row", "column"])?;
    let channel = table.require("channel")?;
    let rows = table.required_numbers(table.require("row")?)?;
    let columns = table.required_numbers(table.require("column")?)?;
    let sites = (0..table.len()).map(|line| {
        let text = table.required_text(line, channel)?;
        let by_position = || channels.get(crate::stimuli::name_key(text).parse::<usize>().ok()?).cloned();
        let name = parse_channel(text).map(|(port, number)| channel_name(&port, number)).or_else(by_position);
        let name = name.with_context(|| {
            format!(
                "{}: `{text}` is neither a name such as A-003 nor a position from 0 in `channels`",
                table.place(line)
            )
        })?;
        let whole = |value: f64| value.fract() == 0.0 && (0.0..=MAX_POSITION).contains(&value);
        ensure!(
            whole(rows[line]) && whole(columns[line]),
            "{}: `row` and `column` are whole numbers from 0 to {MAX_POSITION}",
            table.place(line)
        );
        Ok((name, (rows[line] as u16, columns[line] as u16)))
    });
    sites.collect()
}

/// The channels among `present` that a list of ports, names and ranges asks for.
pub fn select(entries: &[String], present: &[String]) -> Result<HashSet<String>> {
    let mut selected = HashSet::new();
    for entry in entries {
        let named = expand(entry)?;
        let on_port =
            |name: &str| parse_channel(name).is_some_and(|(port, _)| port.eq_ignore_ascii_case(entry.trim()));
        let mut found = present.iter().filter(|name| on_port(name) || named.contains(name)).peekable();
        ensure!(found.peek().is_some(), "no channel matches `{entry}`; `inspect` lists the channels");
        selected.extend(found.cloned());
    }
    Ok(selected)
}
