//! Runs of tied patients, and slices of equal size through them.

/// Neighbours in a ranking, patients or slices, that share a prediction and a mean outcome.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Run {
    pub benefit: f64,
    pub outcome: f64,
    pub size: u64,
}

/// `std::iter::from_fn`, but always inlined: a chain of these becomes one loop, twice as fast.
pub(super) struct Inlined<F>(pub F);

impl<T, F: FnMut() -> Option<T>> Iterator for Inlined<F> {
    type Item = T;

    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        self.0()
    }
}

/// Joins tied rows into runs. `row` gives the patients in a row, and the sum of their outcomes.
pub fn runs<'a>(
    sorted: &'a [f64],
    row: impl Fn(usize) -> (u64, f64) + 'a,
) -> impl Iterator<Item = Run> + 'a {
    let mut at = 0;
    Inlined(
        #[inline(always)]
        move || {
            loop {
                let benefit = *sorted.get(at)?;
                let (mut size, mut outcome) = row(at);
                at += 1;
                while sorted.get(at) == Some(&benefit) {
                    let (more, sum) = row(at);
                    (size, outcome, at) = (size + more, outcome + sum, at + 1);
                }
                if size > 0 {
                    if size > 1 {
                        outcome /= size as i64 as f64;
                    }
                    return Some(Run {
                        benefit,
                        outcome,
                        size,
                    });
                }
            }
        },
    )
}

/// Cuts runs that hold `patients` in all into `count` slices. Equal slices come as one run.
pub fn slices(
    mut runs: impl Iterator<Item = Run>,
    patients: u64,
    count: u64,
) -> impl Iterator<Item = Run> {
    // A patient is `count` units long and a slice `patients`, so every boundary is exact.
    let (mut run, mut left) = (Run::default(), 0);
    let per_unit = 1.0 / patients as f64;
    Inlined(
        #[inline(always)]
        move || {
            if patients == count {
                return runs.next();
            }
            if left == 0 {
                run = runs.next()?;
                left = run.size * count;
            }
            if left >= patients {
                let size = left / patients;
                left %= patients;
                return Some(Run { size, ..run });
            }
            // Sums of differences from the first run keep a constant exact, and close values in order.
            let first = run;
            let (mut benefit, mut outcome, mut wanted) = (0.0, 0.0, patients - left);
            while wanted > 0 {
                run = runs.next()?;
                let taken = wanted.min(run.size * count);
                benefit += taken as i64 as f64 * (run.benefit - first.benefit);
                outcome += taken as i64 as f64 * (run.outcome - first.outcome);
                (left, wanted) = (run.size * count - taken, wanted - taken);
            }
            Some(Run {
                benefit: first.benefit + benefit * per_unit,
                outcome: first.outcome + outcome * per_unit,
                size: 1,
            })
        },
    )
}

/// Each slice of the runs by itself.
pub fn one_by_one(runs: impl Iterator<Item = Run>) -> impl Iterator<Item = Run> {
    runs.flat_map(|run| std::iter::repeat_n(Run { size: 1, ..run }, run.size as usize))
}
