//! What the providers share in choosing which machines go.

/// The machines of a group that a step makes fail: the oldest that have not failed and are not
/// being removed.
#[derive(Clone, Copy, Debug)]
pub struct Victims {
    pub count: usize,
    /// Whether only machines whose node has not joined yet are taken.
    pub are_new: bool,
}

/// A group has fewer machines of some sort than a step asks for.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("only {found} machines are of the sort that was asked for")]
pub struct TooFew {
    pub found: usize,
}

/// The first `count` of the candidates, if there are so many.
pub(super) fn first<T>(count: usize, all: impl Iterator<Item = T>) -> Result<Vec<T>, TooFew> {
    let chosen: Vec<_> = all.take(count).collect();
    if chosen.len() < count { Err(TooFew { found: chosen.len() }) } else { Ok(chosen) }
}

/// The lot that the machine with this number, counted from 1, draws where the real thing chooses at
/// random. The lowest lot loses. Lots are the same in every run, and follow no order of age.
pub(super) fn lot(number: u32) -> u32 {
    // Multiples of the golden ratio spread evenly, however few of them are taken.
    number.wrapping_mul(0x9E37_79B9)
}
