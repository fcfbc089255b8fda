//! Dealing keys into buckets that each fit the cache.

use super::Ruler;
use crate::Result;
use crate::numeric::Workers;

const BUCKETS: usize = 256;
/// A sample of the keys is counted in so many cells, which are then shared out among the buckets.
const CELLS: usize = 1 << 13;
const BLOCK: usize = 512;

/// A key with its payload. Packed, as a sort's time goes into moving these.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub struct Row<T>(pub f64, pub T);

/// Buckets of about equal size, each of which holds lower keys than the next.
pub struct Buckets<T> {
    of_row: Vec<u8>,
    rows: Vec<Row<T>>,
    sizes: Vec<usize>,
}

impl<T> Default for Buckets<T> {
    fn default() -> Self {
        Self {
            of_row: Vec::new(),
            rows: Vec::new(),
            sizes: Vec::new(),
        }
    }
}

impl<T: Copy> Buckets<T> {
    pub fn deal(
        &mut self,
        keys: &[f64],
        payload: impl Fn(usize) -> T,
        workers: &Workers,
    ) -> Result<()> {
        let mut next = self.assign(keys, workers)?;
        self.sizes = next.to_vec();
        let mut start = 0;
        for next in &mut next {
            start += std::mem::replace(next, start);
        }
        self.rows.resize(keys.len(), Row(keys[0], payload(0)));
        let (rows, mut places) = (&mut self.rows[..], [0; BLOCK]);
        for (block, (keys, buckets)) in keys
            .chunks(BLOCK)
            .zip(self.of_row.chunks(BLOCK))
            .enumerate()
        {
            workers.check()?;
            // Places are taken for a block before any is written to, so no count waits for a write.
            for (place, &bucket) in places.iter_mut().zip(buckets) {
                *place = next[usize::from(bucket)];
                next[usize::from(bucket)] += 1;
            }
            for (at, (&key, &place)) in keys.iter().zip(&places).enumerate() {
                rows[place] = Row(key, payload(block * BLOCK + at));
            }
        }
        Ok(())
    }

    /// Gives each row its bucket, and returns the buckets' sizes.
    fn assign(&mut self, keys: &[f64], workers: &Workers) -> Result<[usize; BUCKETS]> {
        let sample: Vec<f64> = keys
            .iter()
            .copied()
            .step_by((keys.len() / 4096) | 1)
            .collect();
        let ruler = Ruler::new(&sample, CELLS.ilog2());
        let mut counts = [0u16; CELLS];
        for &key in &sample {
            counts[ruler.position(key) as usize % CELLS] += 1;
        }
        let (mut bucket_of, mut before) = ([0u8; CELLS], 0);
        let scale = (BUCKETS << 16) / (sample.len() + 1);
        for (bucket, &count) in bucket_of.iter_mut().zip(&counts) {
            *bucket = (((before + usize::from(count) / 2) * scale) >> 16) as u8;
            before += usize::from(count);
        }
        self.of_row.resize(keys.len(), 0);
        let (mut sizes, mut cells) = ([0; BUCKETS], [0; BLOCK]);
        for (keys, buckets) in keys.chunks(BLOCK).zip(self.of_row.chunks_mut(BLOCK)) {
            workers.check()?;
            ruler.measure(keys, &mut cells);
            for (bucket, &cell) in buckets.iter_mut().zip(&cells) {
                *bucket = bucket_of[cell as usize % CELLS];
                sizes[usize::from(*bucket)] += 1;
            }
        }
        Ok(sizes)
    }

    /// Each bucket, with its part of the output.
    pub fn with_output<'a>(
        &'a self,
        mut sorted: &'a mut [f64],
        mut carried: &'a mut [T],
    ) -> impl Iterator<Item = (&'a [Row<T>], &'a mut [f64], &'a mut [T])> {
        let mut rows = &self.rows[..];
        self.sizes.iter().filter_map(move |&size| {
            Some((
                rows.split_off(..size)?,
                sorted.split_off_mut(..size)?,
                carried.split_off_mut(..size)?,
            ))
        })
    }
}
