//! Turning ragged blocks into a series of independent differences.

use super::study::{Row, Study};
use std::collections::{BTreeSet, HashMap};

/// Pairs further apart than this many blocks, on average, no longer cancel drift.
const MAX_LAG_BLOCKS: f64 = 2.0;

/// Per image, the sums of some decoded positions.
#[derive(Clone, Copy, Default)]
pub(super) struct Cell {
    pub count: usize,
    sum: [f64; 2],
    squares: [f64; 2],
}

impl Cell {
    pub fn add(&mut self, position: [f64; 2]) {
        self.count += 1;
        for (axis, value) in position.into_iter().enumerate() {
            self.sum[axis] += value;
            self.squares[axis] += value * value;
        }
    }

    pub fn mean(&self) -> Option<[f64; 2]> {
        (self.count > 0).then(|| self.sum.map(|sum| sum / self.count as f64))
    }
}

/// Presentations of one condition that count as one observation.
#[derive(Default)]
struct Unit {
    side: usize,
    day: usize,
    /// Image and decoded position.
    members: Vec<(usize, [f64; 2])>,
    /// The sum of the members' places in the sequence of both conditions.
    places: f64,
}

impl Unit {
    fn absorb(&mut self, other: Self) {
        self.members.extend(other.members);
        self.places += other.places;
    }

    fn place(&self) -> f64 {
        self.places / self.members.len() as f64
    }

    /// Its images in order, each with its positions.
    fn cells(&mut self) -> Vec<(usize, Cell)> {
        self.members.sort_by_key(|member| member.0);
        let cell = |group: &[(usize, [f64; 2])]| {
            let mut cell = Cell::default();
            group.iter().for_each(|member| cell.add(member.1));
            (group[0].0, cell)
        };
        self.members.chunk_by(|a, b| a.0 == b.0).map(cell).collect()
    }
}

/// Groups decoded rows by day, side and `key`, in order of first appearance.
fn units(rows: &[&Row], first: usize, key: &mut dyn FnMut(&Row, usize) -> u32) -> Vec<Unit> {
    let mut units: Vec<Unit> = Vec::new();
    let mut known = HashMap::new();
    let mut latest = None;
    for (place, row) in rows.iter().enumerate() {
        let side = usize::from(row.condition != first);
        let label = (row.day, side, key(row, side));
        let index = match latest {
            Some((same, index)) if same == label => index,
            _ => *known.entry(label).or_insert_with(|| {
                units.push(Unit { side, day: row.day, ..Unit::default() });
                units.len() - 1
            }),
        };
        latest = Some((label, index));
        units[index].members.extend(row.decoded.map(|position| (row.image, position)));
        units[index].places += place as f64;
    }
    units
}

/// The mean over images of one unit's positions minus another's.
#[derive(Clone, Copy)]
pub(super) struct Difference {
    pub value: [f64; 2],
    /// The variance that each side gives it, as a fraction of one presentation's.
    pub noise: [f64; 2],
}

/// `None` unless the two share at least a quarter of the `images`.
fn difference(a: &[(usize, Cell)], b: &dyn Fn(usize) -> Option<Cell>, images: usize) -> Option<Difference> {
    let (mut shared, mut weights) = (Cell::default(), [0.0; 2]);
    for (own, other) in a.iter().filter_map(|(image, own)| Some((own, b(*image)?))) {
        if let Some((a, b)) = own.mean().zip(other.mean()) {
            shared.add([a[0] - b[0], a[1] - b[1]]);
            weights[0] += (own.count as f64).recip();
            weights[1] += (other.count as f64).recip();
        }
    }
    let value = shared.mean().filter(|_| 4 * shared.count >= images)?;
    Some(Difference { value, noise: weights.map(|weight| weight / (shared.count as f64).powi(2)) })
}

/// The variance of one presentation about its image's mean, if any image is repeated.
pub(super) fn trial_variance<'a>(cells: impl Iterator<Item = &'a Cell>) -> Option<[f64; 2]> {
    let (mut freedom, mut scatter) = (0, [0.0; 2]);
    for cell in cells.filter(|cell| cell.count > 1) {
        freedom += cell.count - 1;
        for (axis, scatter) in scatter.iter_mut().enumerate() {
            *scatter += (cell.squares[axis] - cell.sum[axis].powi(2) / cell.count as f64).max(0.0);
        }
    }
    (freedom > 0).then(|| scatter.map(|scatter| scatter / freedom as f64))
}

/// Joins the parts of blocks that a pause has cut in two: a part follows one of the same condition
/// that lacks most of its images.
fn rejoin(parts: Vec<Unit>, images: usize) -> Vec<Unit> {
    let mut whole: Vec<Unit> = Vec::new();
    for part in parts {
        match whole.last_mut() {
            Some(last)
                if (last.side, last.day) == (part.side, part.day)
                    && last.members.len() + part.members.len() <= images
                    && 2 * repeated(last, &part) < part.members.len() =>
            {
                last.absorb(part);
            }
            _ => whole.push(part),
        }
    }
    whole
}

fn repeated(earlier: &Unit, later: &Unit) -> usize {
    later.members.iter().filter(|new| earlier.members.iter().any(|old| old.0 == new.0)).count()
}

/// For each block of one condition, its mean distance from the `reference` of the same `images`.
pub(super) fn against(rows: &[&Row], reference: &[Cell], images: usize) -> Vec<Difference> {
    let Some(first) = rows.first() else { return Vec::new() };
    let mut differences = Vec::new();
    let mut pending = Unit::default();
    for block in units(rows, first.condition, &mut |row, _| row.block) {
        // A scrap of a block would be a wild value, so it waits for the next.
        pending.absorb(block);
        if let Some(found) = difference(&pending.cells(), &|image| Some(reference[image]), images) {
            // The reference is the same in every block, so it adds nothing to their spread.
            differences.push(Difference { noise: [found.noise[0], 0.0], ..found });
            pending = Unit::default();
        }
    }
    differences
}

#[derive(Default)]
pub(super) struct Pairs {
    pub differences: Vec<Difference>,
    /// `[side][image]`, from the blocks that gave those differences.
    pub cells: [Vec<Cell>; 2],
    /// The days that those blocks are from.
    pub days: BTreeSet<usize>,
    /// The rows of each block lie among those of many others, so they are not in order of time.
    pub scattered: bool,
    /// No day has both conditions.
    pub across_days: bool,
    /// The two conditions were run at different times.
    pub confounded: bool,
    /// In how many pairs each condition came first. Trials that alternate count for neither.
    pub leads: [usize; 2],
}

/// Pairs the blocks of condition `first` with those of the other condition in `rows`. The two have
/// been shown `images` images in common, from those of the `study`.
pub(super) fn pair(study: &Study, rows: &[&Row], first: usize, images: usize) -> Pairs {
    let listed = study.images.len();
    let blocks = units(rows, first, &mut |row, _| row.block);
    let runs = rows.chunk_by(|a, b| a.condition == b.condition).count();
    let alternating = runs > blocks.len() || (runs > 2 && 4 * rows.len() <= runs * images);
    let mut units = if alternating {
        let (mut showings, mut day) = (vec![[0, 0]; listed], 0);
        units(rows, first, &mut |row, side| {
            if std::mem::replace(&mut day, row.day) != row.day {
                showings.fill([0, 0]);
            }
            showings[row.image][side] += 1;
            showings[row.image][side]
        })
    } else {
        rejoin(blocks, images)
    };

    let mut matches = match_up(&units, !alternating, true);
    let lags = matches.iter().map(|&[a, b]| {
        let size = (units[a].members.len() + units[b].members.len()) as f64 / 2.0;
        (units[a].place() - units[b].place()).abs() / size.max(images as f64)
    });
    let unpaired = units.len() - 2 * matches.len();
    // A table that has been sorted by image no longer says when anything was shown.
    let by_image = 3 * rows.chunk_by(|a, b| a.image == b.image).count() < rows.len();
    let scattered = alternating && is_scattered(study, rows, first);
    let mut pairs = Pairs {
        cells: [0, 1].map(|_| vec![Cell::default(); listed]),
        scattered,
        across_days: matches.is_empty(),
        confounded: by_image
            || scattered
            || lags.sum::<f64>() > MAX_LAG_BLOCKS * matches.len() as f64
            || (!alternating && unpaired > 2 + matches.len() / 2),
        ..Pairs::default()
    };
    if pairs.across_days || pairs.confounded {
        matches = match_up(&units, false, !pairs.across_days);
    }
    for [a, b] in matches {
        let others = units[b].cells();
        let other = |image| Some(others[others.binary_search_by_key(&image, |cell| cell.0).ok()?].1);
        if let Some(found) = difference(&units[a].cells(), &other, images) {
            pairs.differences.push(found);
            for unit in [&units[a], &units[b]] {
                pairs.days.insert(unit.day);
                unit.members
                    .iter()
                    .for_each(|&(image, position)| pairs.cells[unit.side][image].add(position));
            }
            pairs.leads[usize::from(b < a)] += usize::from(!alternating);
        }
    }
    pairs
}

/// Even when conditions alternate by trial, each one's own blocks follow one another.
fn is_scattered(study: &Study, rows: &[&Row], first: usize) -> bool {
    let days = rows.chunk_by(|a, b| a.day == b.day).filter(|day| study.labelled[day[0].day]);
    days.flat_map(|day| [(day, true), (day, false)]).any(|(day, side)| {
        let own = day.iter().filter(|row| (row.condition == first) == side);
        let mut runs: Vec<u32> = own.map(|row| row.block).collect();
        runs.dedup();
        runs.len() > 2 * runs.iter().collect::<BTreeSet<_>>().len()
    })
}

/// Gives each unit the earliest waiting unit of the other side. If pairs must be `adjacent`, a block
/// whose partner was lost is left out, so that it cannot put the later pairs out of step.
fn match_up(units: &[Unit], adjacent: bool, within_days: bool) -> Vec<[usize; 2]> {
    let mut waiting = std::collections::VecDeque::<usize>::new();
    let mut matches = Vec::new();
    for (index, unit) in units.iter().enumerate() {
        let stranded =
            |last: &Unit| (within_days && last.day != unit.day) || (adjacent && last.side == unit.side);
        if waiting.back().is_some_and(|&last| stranded(&units[last])) {
            waiting.clear();
        }
        if waiting.back().is_none_or(|&last| units[last].side == unit.side) {
            waiting.push_back(index);
        } else if let Some(partner) = waiting.pop_front() {
            matches.push(if unit.side == 0 { [index, partner] } else { [partner, index] });
        }
    }
    matches
}
