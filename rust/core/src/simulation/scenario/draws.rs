//! Vectorised draws of normal and Bernoulli values and of outcomes, a whole column at a time.
//!
//! Normals come from the transform of Box and Muller (1958, "A note on the generation of random
//! normal deviates"), applied to 32-bit uniforms. None therefore lies beyond 6.8 standard
//! deviations.

use std::f64::consts::PI;

use fearless_simd::{prelude::*, u64x8};
use fearless_simd_macros::simd;
use rand::{Rng, RngExt};

use super::Timing;
use crate::numeric::random::Stream;
use crate::numeric::simd::{LANES, Lanes, exp, ln, load, polynomial, store, vectorized};

/// Random words are fetched this many at a time, and stay in the first-level cache.
const BLOCK: usize = 256;
const TWO_TO_32: f64 = (1u64 << 32) as f64;

/// Fills `out` with standard normal values.
pub fn normal(stream: &mut Stream, out: &mut [f64]) {
    let mut words = [0u64; BLOCK];
    for block in out.chunks_mut(2 * BLOCK) {
        let words = &mut words[..block.len().div_ceil(2 * LANES) * LANES];
        stream.fill(words);
        vectorized!(simd => box_muller(simd, words, block));
    }
}

/// The coefficients of the Taylor series in x², from the highest power down: of sin(x) / x if
/// `first_power` is 1, and of cos(x) if it is 0. Ten terms are accurate to 1e-14 for |x| <= π/2.
const fn taylor(first_power: usize) -> [f64; 10] {
    let mut series = [1.0; 10];
    let mut term = 1;
    while term < 10 {
        let power = (first_power + 2 * term) as f64;
        series[9 - term] = -series[10 - term] / (power * (power - 1.0));
        term += 1;
    }
    series
}

/// The Box-Muller transform. Each word gives two normal values: its high 32 bits set the radius,
/// and its low 32 bits the angle.
#[simd]
fn box_muller<S: Simd>(simd: S, words: &[u64], out: &mut [f64]) {
    const SINE: [f64; 10] = taylor(1);
    const COSINE: [f64; 10] = taylor(0);
    for (words, out) in (words.as_chunks::<LANES>().0.iter()).zip(out.chunks_mut(2 * LANES)) {
        let words = u64x8::load_array_ref(simd, words);
        let radius = (ln(uniform(words >> 32)) * -2.0).sqrt();
        // The series need a small argument, so they take half the angle. The double-angle formulas
        // below restore it.
        let half_angle = (uniform(words & u64::from(u32::MAX)) - 0.5) * PI;
        let square = half_angle * half_angle;
        let sine = half_angle * polynomial(square, &SINE);
        let cosine = polynomial(square, &COSINE);
        let (first, second) = out.split_at_mut(out.len().min(LANES));
        store(radius * (cosine - sine) * (cosine + sine), first);
        store(radius * sine * (cosine + cosine), second);
    }
}

/// Turns a 32-bit integer `k` into `(k + 0.5) / 2^32`, which is never 0 or 1.
#[inline(always)]
fn uniform<S: Simd>(bits: u64x8<S>) -> Lanes<S> {
    ((bits << 20) | (1f64.to_bits() | 1 << 19)).bitcast::<Lanes<S>>() - 1.0
}

/// Fills `out` with Bernoulli values: 1 with the given probability, and otherwise 0.
///
/// A uniform value is below the probability if, at the first binary digit where they differ, the
/// probability has a 1. One random word supplies a digit for each of 64 patients, and about eight
/// words decide them all.
pub fn bernoulli(stream: &mut Stream, probability: f64, out: &mut [f64]) {
    // This table has the four bits of each number from 0 to 15, as floats.
    const NIBBLES: [[f64; 4]; 16] = {
        let mut table = [[0.0; 4]; 16];
        let mut cell = 0;
        while cell < 64 {
            table[cell / 4][cell % 4] = (((cell / 4) >> (cell % 4)) & 1) as f64;
            cell += 1;
        }
        table
    };
    let all_digits = (probability * TWO_TO_32 * TWO_TO_32) as u64;
    for block in out.chunks_mut(64) {
        let (mut ones, mut undecided, mut digits) = (0, u64::MAX, all_digits);
        while undecided != 0 && digits != 0 {
            let differing = undecided & stream.next_u64();
            ones |= differing * (digits >> 63);
            undecided ^= differing;
            digits <<= 1;
        }
        let (whole, last) = block.as_chunks_mut::<4>();
        for four in whole {
            *four = NIBBLES[ones as usize & 15];
            ones >>= 4;
        }
        last.copy_from_slice(&NIBBLES[ones as usize & 15][..last.len()]);
    }
}

/// Draws each patient's outcome from the risk in their own arm. `risks` has the risks under control
/// and then those under treatment.
pub fn outcomes(stream: &mut Stream, risks: [&[f64]; 2], z: &[f64]) -> Vec<f64> {
    let mut y = Vec::with_capacity(z.len());
    let mut words = [0u32; 2 * BLOCK];
    let [control, treated] = risks.map(|risks| risks.chunks(2 * BLOCK));
    for ((z, control), treated) in z.chunks(2 * BLOCK).zip(control).zip(treated) {
        stream.fill(&mut words[..z.len()]);
        let patients = words.iter().zip(z).zip(control.iter().zip(treated));
        y.extend(patients.map(|((&word, z), (control, treated))| {
            let risk = z * treated + (1.0 - z) * control;
            f64::from(f64::from(word) + 0.5 < risk * TWO_TO_32)
        }));
    }
    y
}

/// What a trial with a time to event records beside the event.
#[derive(Debug, Clone, PartialEq)]
pub struct Times {
    /// The time of the first of the event, a competing event, censoring and the horizon.
    pub time: Vec<f64>,
    /// 1 for a patient who was seen to have a competing event, else 0.
    pub competing: Vec<f64>,
}

impl Times {
    /// The time by which a scenario's risks are defined.
    pub const HORIZON: f64 = 1.0;
}

/// Draws each patient's follow-up from the risk by the horizon in their own arm. Returns who was
/// seen to have the event, and the times.
pub fn timed_outcomes(
    stream: &mut Stream,
    risks: [&[f64]; 2],
    z: &[f64],
    timing: &Timing,
) -> (Vec<f64>, Times) {
    let mut words = vec![0u64; z.len().next_multiple_of(LANES)];
    stream.fill(&mut words[..]);
    let mut out = [0; 3].map(|_| vec![0.0; z.len()]);
    vectorized!(simd => follow_up(simd, &words, risks, z, timing, &mut out));
    let [y, time, competing] = out;
    (y, Times { time, competing })
}

/// Fills `out` with events, times and competing events. The high half of a patient's word is the
/// uniform value that decides their fate, and the low half decides when follow-up ends.
#[simd]
fn follow_up<S: Simd>(
    simd: S,
    words: &[u64],
    [control, treated]: [&[f64]; 2],
    z: &[f64],
    timing: &Timing,
    out: &mut [Vec<f64>; 3],
) {
    let [zero, one] = [Lanes::splat(simd, 0.0), Lanes::splat(simd, 1.0)];
    for (step, words) in words.as_chunks::<LANES>().0.iter().enumerate() {
        let (words, at) = (u64x8::load_array_ref(simd, words), step * LANES);
        let is_treated = load(simd, &z[at..]).simd_gt(0.0);
        let risk = is_treated.select(load(simd, &treated[at..]), load(simd, &control[at..]));
        let fate = uniform(words >> 32);
        let has_event = fate.simd_lt(risk);
        // The logarithm needs a positive argument, which a risk of 1 would not give.
        let survival = (one - risk).max(f64::MIN_POSITIVE);
        let mut event_time = ln(one - fate) / ln(survival);
        if timing.time_shape != 1.0 {
            let shaped = exp(ln(event_time) * timing.time_shape.recip());
            event_time = is_treated.select(shaped, event_time);
        }
        // Among patients without the event, `fate` is uniform from `risk` to 1. The lowest part of
        // that range has a competing event, and the place within that part is its time.
        let competing_time = match timing.competing > 0.0 {
            true => (fate - risk) / (survival * timing.competing),
            false => Lanes::splat(simd, f64::INFINITY),
        };
        let first = has_event.select(event_time.min(one), competing_time);
        let end = (uniform(words & u64::from(u32::MAX)) * timing.censoring.recip()).min(one);
        let is_seen = first.simd_le(end).select(one, zero);
        store(has_event.select(is_seen, zero), &mut out[0][at..]);
        store(first.min(end), &mut out[1][at..]);
        store(has_event.select(zero, is_seen), &mut out[2][at..]);
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::Level;
    use proptest::prelude::*;

    use super::*;
    use crate::numeric::random::stream;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn normals_match_the_scalar_formula(
            words in prop::array::uniform8(prop_oneof![any::<u64>(), Just(0), Just(u64::MAX)]),
        ) {
            for level in [Level::new(), Level::baseline()] {
                let mut out = [0.0; 2 * LANES];
                fearless_simd::dispatch!(level, simd => box_muller(simd, &words, &mut out));
                for (lane, word) in words.into_iter().enumerate() {
                    let unit = |bits: u64| (f64::from(bits as u32) + 0.5) / TWO_TO_32;
                    let radius = (-2.0 * unit(word >> 32).ln()).sqrt();
                    let angle = 2.0 * PI * (unit(word) - 0.5);
                    prop_assert!((out[lane] - radius * angle.cos()).abs() < 1e-12);
                    prop_assert!((out[LANES + lane] - radius * angle.sin()).abs() < 1e-12);
                }
            }
        }

        #[test]
        fn follow_up_matches_the_scalar_formulas(
            words in prop::array::uniform8(any::<u64>()),
            risks in prop::array::uniform2(prop_oneof![4 => 0.0..1.0f64, 1 => Just(0.0), 1 => Just(1.0)]),
            censoring in prop_oneof![Just(0.0), 0.0..0.9f64],
            time_shape in prop_oneof![Just(1.0), 0.1..10.0f64],
            competing in prop_oneof![Just(0.0), 0.0..1.0f64],
        ) {
            let (timing, z) = (Timing { censoring, time_shape, competing }, [0.0, 1.0, 1.0, 0.0, 1.0]);
            let columns = risks.map(|risk| [risk; 5]);
            for level in [Level::new(), Level::baseline()] {
                let mut out = [0; 3].map(|_| vec![f64::NAN; z.len()]);
                fearless_simd::dispatch!(level, simd =>
                    follow_up(simd, &words, [&columns[0], &columns[1]], &z, &timing, &mut out));
                for (row, (word, z)) in words.into_iter().zip(z).enumerate() {
                    let unit = |bits: u64| (f64::from(bits as u32) + 0.5) / TWO_TO_32;
                    let (fate, risk) = (unit(word >> 32), risks[z as usize]);
                    let end = (unit(word) / censoring).min(1.0);
                    let power = if z == 1.0 { 1.0 / time_shape } else { 1.0 };
                    let first = match fate < risk {
                        true => ((-fate).ln_1p() / (-risk).ln_1p().max(f64::MIN_POSITIVE.ln())).powf(power),
                        false => (fate - risk) / (1.0 - risk) / competing,
                    };
                    prop_assert_eq!(out[0][row], f64::from(fate < risk && first <= end));
                    prop_assert!((out[1][row] - first.min(end)).abs() < 1e-12);
                    prop_assert_eq!(out[2][row], f64::from(fate >= risk && first <= end));
                }
            }
        }

        #[test]
        fn bernoulli_values_have_their_probability(probability in 0.01..0.99f64, size in 20_000..20_064usize) {
            let mut out = vec![f64::NAN; size];
            bernoulli(&mut stream(0, "test", probability.to_bits(), 0), probability, &mut out);
            prop_assert!(out.iter().all(|&value| value == 0.0 || value == 1.0));
            let share = out.iter().sum::<f64>() / size as f64;
            prop_assert!((share - probability).abs() < 4.5 * (probability * (1.0 - probability) / size as f64).sqrt());
        }
    }
}
