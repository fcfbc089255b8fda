//! A benefit and a patient's outcome in one integer, which sorts as the benefit does.
//!
//! A difference of two risks is below 2, so the top bit of its exponent is free: nothing is lost.

use fearless_simd::{i64x8, prelude::*, u64x8};

use crate::numeric::simd::Lanes;

pub type Key = i64;
pub type Keys<S> = i64x8<S>;

/// The outcome is the lowest bit of `tagged`.
#[inline(always)]
pub fn pack<S: Simd>(benefit: Lanes<S>, tagged: Lanes<S>) -> Keys<S> {
    let negative = benefit.simd_lt(0.0).to_vector();
    let doubled = benefit.bitcast::<Keys<S>>() << 1;
    ((doubled ^ negative) - negative) | (tagged.bitcast::<Keys<S>>() & 1)
}

#[inline(always)]
pub fn benefits<S: Simd>(keys: Keys<S>) -> Lanes<S> {
    let negative = keys.simd_lt(0).to_vector();
    let doubled = ((keys & !1) ^ negative) - negative;
    ((doubled.bitcast::<u64x8<S>>() >> 1) | (negative.bitcast::<u64x8<S>>() << 63)).bitcast()
}

#[inline(always)]
pub fn benefit(key: Key) -> f64 {
    f64::from_bits((key >> 1).unsigned_abs() | (key & Key::MIN) as u64)
}

/// Whether the benefit in `this` is at most that in `that`.
#[inline(always)]
pub fn at_most(this: Key, that: Key) -> bool {
    this <= that | 1
}

/// A value with an outcome in place of its lowest bit.
pub fn tag(value: f64, event: bool) -> f64 {
    f64::from_bits(value.to_bits() & !1 | u64::from(event))
}

#[inline(always)]
pub fn event(tagged: f64) -> u32 {
    tagged.to_bits() as u32 & 1
}
