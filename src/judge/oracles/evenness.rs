//! That similar groups share their growth.

use super::{Lapse, growth, is_of_action};
use crate::{judge::Entries, record::View, time::timeouts::TIMER_LATENESS};

/// The first growth that left one of the two groups two nodes ahead of the other, which had room.
/// One decision may grow both, so the sizes count as they are a moment later.
pub fn uneven_growth(entries: &Entries, pair: [&str; 2]) -> Option<Lapse> {
    let (mut view, mut grown) = (View::default(), Vec::new());
    let lapse = |view: &View, (at, name): (_, &str)| {
        let other = view.group(pair[usize::from(name == pair[0])]).ok()?;
        let (size, (_, max)) = (view.group(name).ok()?.size, other.bounds?);
        (size > other.size + 1 && other.size < max).then(|| {
            (at, format!("\"{name}\" grew to {size}, while \"{}\" had {}", other.name, other.size))
        })
    };
    for (place, entry) in entries.iter().enumerate() {
        let due = grown.extract_if(.., |(at, _)| *at + TIMER_LATENESS < entry.at);
        if let Some(found) = due.filter_map(|it| lapse(&view, it)).next() {
            return Some(found);
        }
        let name = growth(entry, &view)
            .and_then(|(group, _)| pair.into_iter().find(|it| *it == group.name));
        grown.extend(name.filter(|_| !is_of_action(entries, place)).map(|name| (entry.at, name)));
        view.apply(entry);
    }
    grown.into_iter().find_map(|it| lapse(&view, it))
}
