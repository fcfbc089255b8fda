//! What follows from running totals along the ranking by `u`, with no pass over the patients.

use std::ops::Range;

use crate::methods::Curve;
use crate::metrics::pairs::Quarters;
use crate::metrics::pairs::slices::{Run, runs};
use crate::numeric::sort::argsort;

/// With fewer rows, bands of them are too uneven, and save little.
const FEWEST_ROWS: usize = 8192;

/// One arm in rising order of `u`.
pub trait RankedArm {
    fn u(&self) -> &[f64];

    /// The patients in the rows before `row`, and the sum of their outcomes.
    fn before(&self, row: usize) -> (u64, f64);

    /// The row of the patient with this rank, counted from 0.
    fn row_of(&self, rank: u64) -> usize;

    fn patients(&self) -> u64 {
        self.before(self.u().len()).0
    }

    fn tally(&self, rows: Range<usize>) -> (u64, f64) {
        let (start, end) = (self.before(rows.start), self.before(rows.end));
        (end.0 - start.0, end.1 - start.1)
    }

    /// The rows whose `u` is that of the patient with this rank.
    fn ties_of(&self, rank: u64) -> Range<usize> {
        let (u, row) = (self.u(), self.row_of(rank));
        if u[row.saturating_sub(1)] < u[row] && u.get(row + 1) != Some(&u[row]) {
            return row..row + 1;
        }
        u.partition_point(|&other| other < u[row])..u.partition_point(|&other| other <= u[row])
    }
}

/// The rows in each stratum of a stepped curve.
pub fn strata<'a>(cuts: &'a [f64], u: &'a [f64]) -> impl Iterator<Item = Range<usize>> + 'a {
    let mut start = 0;
    let ends = cuts.iter().map(|&cut| u.partition_point(|&u| u <= cut));
    ends.chain([u.len()])
        .map(move |end| std::mem::replace(&mut start, end)..end)
}

/// Groups of patients, each with one prediction, as a ranking.
pub fn ranking(predictions: &[f64], tallies: &[(u64, f64)]) -> Vec<Run> {
    let mut order: Vec<usize> = (0..predictions.len()).collect();
    if !predictions.is_sorted() {
        order = argsort(predictions);
    }
    let sorted: Vec<f64> = order.iter().map(|&group| predictions[group]).collect();
    runs(&sorted, |at| tallies[order[at]]).collect()
}

/// The ranking of a stepped curve that predicts these levels.
pub fn stepped(arm: &impl RankedArm, cuts: &[f64], levels: &[f64]) -> Vec<Run> {
    let tallies: Vec<_> = strata(cuts, arm.u()).map(|rows| arm.tally(rows)).collect();
    ranking(levels, &tallies)
}

/// The mean outcome in each quarter of `u`.
pub fn outcome_by_quarter(arm: &impl RankedArm) -> [f64; 4] {
    let patients = arm.patients();
    let through = [0, 1, 2, 3, 4].map(|quarters| {
        let ties = arm.ties_of((patients * quarters / 4).min(patients - 1));
        let ((start, events), (size, tied_events)) = (arm.before(ties.start), arm.tally(ties));
        events + tied_events * ((patients * quarters) as f64 / 4.0 - start as f64) / size as f64
    });
    std::array::from_fn(|k| (through[k + 1] - through[k]) * 4.0 / patients as f64)
}

/// An arm in narrow bands of `u`, each with one value that stands for its patients.
#[derive(Debug, Default)]
pub struct Bands {
    u: Vec<f64>,
    tallies: Vec<(u64, f64)>,
    /// The edges of the bands that hold the first and the third quartile.
    quarter_edges: Vec<usize>,
}

impl Bands {
    pub fn new(arm: &impl RankedArm) -> Self {
        const BANDS: u64 = 128;
        let patients = arm.patients();
        let mut ranks: Vec<u64> = (1..BANDS).map(|band| band * patients / BANDS).collect();
        // The outermost bands would span most of the range of `u`, so they are cut further.
        let mut outside = patients / BANDS;
        for _ in 0..10 {
            outside = outside * 2 / 3;
            ranks.extend([outside, patients - 1 - outside]);
        }
        let mut edges = vec![0, arm.u().len()];
        for rank in ranks {
            let ties = arm.ties_of(rank);
            edges.push(ties.start);
            if arm.tally(ties.clone()).0 > (patients / BANDS / 8).max(1) {
                edges.push(ties.end);
            }
        }
        edges.sort_unstable();
        let mut bands = Self::default();
        for edge in edges.windows(2) {
            let (start, (size, events)) = (arm.before(edge[0]).0, arm.tally(edge[0]..edge[1]));
            if size > 0 {
                // Gauss's two points, by rank, give nearly the band's mean.
                let at = |share| arm.u()[arm.row_of(start + (share * size as f64) as u64)];
                let (low, high) = (at(0.211_324_865), at(0.788_675_135));
                for quartile in [patients / 4, 3 * patients / 4] {
                    if (start..start + size).contains(&quartile) {
                        bands
                            .quarter_edges
                            .extend([bands.u.len(), bands.u.len() + 1]);
                    }
                }
                bands.u.push(low.midpoint(high));
                bands.tallies.push((size, events));
            }
        }
        bands
    }
}

/// `overfit`'s formula on outcome risk, by quarter of the curve's risk for this arm. `None` where
/// bands are too coarse: the rows are few, the curve is steep, or its extreme quarters are not
/// those of `u`.
pub fn risk_calibration(
    ranked: &impl RankedArm,
    arm: usize,
    curve: &Curve,
    bands: &mut Option<Bands>,
) -> Option<f64> {
    let patients = ranked.patients();
    let runs = if let Curve::Stepped {
        cuts,
        control,
        treated,
    } = curve
    {
        stepped(ranked, cuts, [control, treated][arm])
    } else if ranked.u().len() < FEWEST_ROWS {
        return None;
    } else {
        let bands = bands.get_or_insert_with(|| Bands::new(ranked));
        let mut risks = [0, 1].map(|_| vec![0.0; bands.u.len()]);
        let [control, treated] = &mut risks;
        curve.risks(&bands.u, control, treated);
        let parts = |&edge: &usize| {
            let (lower, higher) = risks[arm].split_at(edge);
            let top = lower.iter().copied().fold(0.0, f64::max);
            higher.iter().all(|&risk| risk > top)
        };
        let steep = risks[arm]
            .windows(2)
            .any(|pair| (pair[1] - pair[0]).abs() > 0.1);
        if steep || !bands.quarter_edges.iter().all(parts) {
            return None;
        }
        ranking(&risks[arm], &bands.tallies)
    };
    Some(Quarters::of_arm(runs.into_iter(), patients).overfit())
}
