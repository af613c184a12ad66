//! 32 bytes at a time.
#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::mem::transmute;

use super::narrow::Narrow;
use super::{BLOCK, Work};

/// Made only on a processor that has the instructions which [`run`](Self::run) enables.
#[derive(Clone, Copy)]
pub(super) struct Avx2(());

impl Avx2 {
    #[inline(always)]
    pub fn detect() -> Option<Self> {
        let has_all = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("lzcnt")
            && is_x86_feature_detected!("pclmulqdq")
            && is_x86_feature_detected!("popcnt");
        has_all.then_some(Self(()))
    }

    #[inline(always)]
    pub fn run<W: Work>(self, work: W) -> W::Output {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,pclmulqdq,popcnt")]
        fn enabled<W: Work>(vectors: Avx2, work: W) -> W::Output {
            work.run(vectors)
        }
        // SAFETY: see the type.
        unsafe { enabled(self, work) }
    }

    #[inline(always)]
    fn halves(block: &[u8; BLOCK]) -> [__m256i; 2] {
        // SAFETY: both types are 64 plain bytes.
        unsafe { transmute(*block) }
    }

    #[inline(always)]
    fn mask(self, [low, high]: [__m256i; 2]) -> u64 {
        // SAFETY: see the type.
        let (low, high) = unsafe { (_mm256_movemask_epi8(low), _mm256_movemask_epi8(high)) };
        u64::from(low as u32) | u64::from(high as u32) << 32
    }
}

impl Narrow for Avx2 {
    #[inline(always)]
    fn any_of<const N: usize>(self, block: &[u8; BLOCK], bytes: [u8; N], ignored: u8) -> u64 {
        let mut halves = Self::halves(block);
        for half in &mut halves {
            // SAFETY: see the type.
            unsafe {
                let like = _mm256_or_si256(*half, _mm256_set1_epi8(ignored as i8));
                let mut any = _mm256_setzero_si256();
                for byte in bytes {
                    any =
                        _mm256_or_si256(any, _mm256_cmpeq_epi8(like, _mm256_set1_epi8(byte as i8)));
                }
                *half = any;
            }
        }
        self.mask(halves)
    }

    #[inline(always)]
    fn at_most(self, block: &[u8; BLOCK], limit: u8) -> u64 {
        let mut halves = Self::halves(block);
        for half in &mut halves {
            // SAFETY: see the type.
            *half = unsafe {
                _mm256_cmpeq_epi8(*half, _mm256_min_epu8(*half, _mm256_set1_epi8(limit as i8)))
            };
        }
        self.mask(halves)
    }

    #[inline(always)]
    fn parity(self, bits: u64) -> u64 {
        // SAFETY: see the type.
        unsafe {
            let product =
                _mm_clmulepi64_si128::<0>(_mm_cvtsi64_si128(bits as i64), _mm_set1_epi8(-1));
            _mm_cvtsi128_si64(product) as u64
        }
    }
}
