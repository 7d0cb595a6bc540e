//! Repeated responses to a set of images, and their split-half reliability.

use super::random::Splits;
use super::stats::{ROUNDING, spearman_brown};
use ndarray::{Array2, ArrayView3, Axis, aview1};
use std::borrow::Cow;

/// For each image a `[repetition, site]` array. Images may differ in their number of repetitions,
/// but each has at least one.
#[derive(Clone, Debug, Default)]
pub struct Repeats {
    /// The caller's number for each image, ascending.
    pub ids: Vec<usize>,
    pub images: Vec<Array2<f64>>,
}

impl Repeats {
    /// From `[repetition, image, site]`.
    pub fn from_dense(values: ArrayView3<f64>) -> Self {
        let images: Vec<_> =
            values.axis_iter(Axis(1)).map(|image| image.as_standard_layout().into_owned()).collect();
        Self { ids: (0..images.len()).collect(), images }
    }

    pub fn sites(&self) -> usize {
        self.images.first().map_or(0, Array2::ncols)
    }

    pub fn most_repetitions(&self) -> usize {
        self.images.iter().map(Array2::nrows).max().unwrap_or(0)
    }

    pub fn median_repetitions(&self) -> usize {
        let mut counts: Vec<usize> = self.images.iter().map(Array2::nrows).collect();
        counts.sort_unstable();
        counts.get(counts.len() / 2).copied().unwrap_or(0)
    }

    /// The same images, each changed by `change(position, responses)`.
    pub fn map(&self, change: &dyn Fn(usize, &Array2<f64>) -> Array2<f64>) -> Self {
        let images = self.images.iter().enumerate().map(|(index, image)| change(index, image)).collect();
        Self { ids: self.ids.clone(), images }
    }

    pub fn select_sites(&self, sites: &[usize]) -> Self {
        self.map(&|_, image| {
            let mut values = Vec::with_capacity(image.nrows() * sites.len());
            for row in image.rows() {
                values.extend(sites.iter().map(|&site| row[site]));
            }
            Array2::from_shape_vec((image.nrows(), sites.len()), values).expect("a value for each cell")
        })
    }

    /// The images that `keep(id, repetitions)` accepts.
    pub fn select_images(&self, keep: &dyn Fn(usize, usize) -> bool) -> Self {
        let kept = self.ids.iter().zip(&self.images).filter(|(id, image)| keep(**id, image.nrows()));
        let (ids, images) = kept.map(|(id, image)| (*id, image.clone())).unzip();
        Self { ids, images }
    }

    /// Without the images that were shown once.
    pub fn repeated(&self) -> Cow<'_, Self> {
        match self.images.iter().all(|image| image.nrows() >= 2) {
            true => Cow::Borrowed(self),
            false => Cow::Owned(self.clone().into_repeated()),
        }
    }

    pub fn into_repeated(self) -> Self {
        let (ids, images) =
            self.ids.into_iter().zip(self.images).filter(|(_, image)| image.nrows() >= 2).unzip();
        Self { ids, images }
    }

    /// Both sets, cut down to the images that they share.
    pub fn in_common(&self, other: &Self) -> [Self; 2] {
        [(self, other), (other, self)]
            .map(|(a, b)| a.select_images(&|id, _| b.ids.binary_search(&id).is_ok()))
    }

    /// `[image, site]`
    pub fn means(&self) -> Array2<f64> {
        self.means_of(&|repetitions| (0..repetitions).collect())
    }

    /// The means of two halves, `[image, site]` each. Every image needs two repetitions.
    pub fn halves(&self, order: &[usize]) -> [Array2<f64>; 2] {
        [0, 1].map(|side| self.means_of(&|repetitions| half(order, repetitions, side).collect()))
    }

    /// The means of the first, third, … repetitions, and of the others.
    pub fn odd_and_even(&self) -> [Array2<f64>; 2] {
        [0, 1].map(|first| self.means_of(&|repetitions| (first..repetitions).step_by(2).collect()))
    }

    fn means_of(&self, choose: &dyn Fn(usize) -> Vec<usize>) -> Array2<f64> {
        let mut means = Array2::zeros((self.images.len(), self.sites()));
        for (mut mean, image) in means.rows_mut().into_iter().zip(&self.images) {
            let chosen = choose(image.nrows());
            chosen.iter().for_each(|&repetition| mean += &image.row(repetition));
            mean /= chosen.len() as f64;
        }
        means
    }

    /// Per site, the corrected correlation between halves over images, averaged over the splits.
    /// Images shown once take no part.
    pub fn reliability(&self, splits: &Splits) -> Vec<f64> {
        let (count, sites) = (splits.0.len(), self.sites());
        let mut sums = Moments::new(count * sites);
        let mut chooser = Array2::zeros((0, 0));
        for image in self.images.iter().filter(|image| image.nrows() >= 2) {
            let repetitions = image.nrows();
            if chooser.ncols() != repetitions {
                chooser = Array2::zeros((2 * count, repetitions));
                for (split, order) in splits.0.iter().enumerate() {
                    for (side, size) in [repetitions / 2, repetitions.div_ceil(2)].into_iter().enumerate() {
                        for repetition in half(order, repetitions, side) {
                            chooser[[side * count + split, repetition]] = (size as f64).recip();
                        }
                    }
                }
            }
            let halves = chooser.dot(image);
            let halves = halves.as_standard_layout();
            let (first, second) = halves.as_slice().expect("standard layout").split_at(count * sites);
            sums.add(first, second);
        }
        let corrected: Vec<f64> = (0..count * sites).map(|cell| spearman_brown(sums.r(cell))).collect();
        let by_split = aview1(&corrected).into_shape_with_order((count, sites)).expect("count × sites");
        (by_split.sum_axis(Axis(0)) / count as f64).to_vec()
    }
}

/// One side of a split, for an image with fewer repetitions than the split may name.
fn half(order: &[usize], repetitions: usize, side: usize) -> impl Iterator<Item = usize> {
    let (skip, take) = if side == 0 { (0, repetitions / 2) } else { (repetitions / 2, repetitions) };
    order.iter().copied().filter(move |&repetition| repetition < repetitions).skip(skip).take(take)
}

/// Running sums for many correlations at once, taken about the first values to keep their precision.
struct Moments {
    n: f64,
    origin: Vec<f64>,
    sums: [Vec<f64>; 5],
}

impl Moments {
    fn new(cells: usize) -> Self {
        Self { n: 0.0, origin: vec![0.0; cells], sums: std::array::from_fn(|_| vec![0.0; cells]) }
    }

    fn add(&mut self, first: &[f64], second: &[f64]) {
        if self.n == 0.0 {
            self.origin.copy_from_slice(first);
        }
        self.n += 1.0;
        let cells = self.origin.len();
        let (first, second) = (&first[..cells], &second[..cells]);
        let [a, b, aa, bb, ab] = self.sums.each_mut().map(|sum| &mut sum[..cells]);
        for (cell, origin) in self.origin.iter().enumerate() {
            let (x, y) = (first[cell] - origin, second[cell] - origin);
            a[cell] += x;
            b[cell] += y;
            aa[cell] += x * x;
            bb[cell] += y * y;
            ab[cell] += x * y;
        }
    }

    fn r(&self, cell: usize) -> f64 {
        let [a, b, aa, bb, ab] = self.sums.each_ref().map(|sum| sum[cell] / self.n);
        let (spread_a, spread_b) = (aa - a * a, bb - b * b);
        let floor = (ROUNDING * self.origin[cell]).powi(2);
        if self.n < 3.0 || spread_a <= floor + ROUNDING * aa || spread_b <= floor + ROUNDING * bb {
            return f64::NAN;
        }
        (ab - a * b) / (spread_a * spread_b).sqrt()
    }
}
