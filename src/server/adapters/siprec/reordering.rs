//! Puts one source's RTP packets in order, and drops those that are repeated or too late.

use std::collections::BTreeMap;

/// A missing packet is given up once this many later ones have come, which is usually 0.2 s.
const MOST_HELD: usize = 10;
/// A packet from further back than this is not late: its sender has begun to count afresh (RFC 3550, A.1).
const MOST_LATENESS: i64 = 100;

pub struct Reordering<Packet> {
    /// Keyed by sequence numbers that do not wrap.
    held: BTreeMap<i64, Packet>,
    /// The number of the last packet that was let out.
    released: Option<i64>,
    /// The number of the last packet that came from too far back.
    stray: Option<u16>,
}

impl<Packet> Default for Reordering<Packet> {
    fn default() -> Self {
        Self { held: BTreeMap::new(), released: None, stray: None }
    }
}

impl<Packet> Reordering<Packet> {
    pub fn push(&mut self, sequence_number: u16, packet: Packet) {
        let known = self.released.or(self.held.keys().next().copied()).unwrap_or(sequence_number.into());
        let ahead = i64::from(sequence_number.wrapping_sub(known as u16).cast_signed());
        let stray = self.stray.take();
        if ahead > 0 || self.released.is_none() {
            self.held.entry(known + ahead).or_insert(packet);
        } else if ahead < -MOST_LATENESS && stray == Some(sequence_number.wrapping_sub(1)) {
            *self = Self::default();
            self.push(sequence_number, packet);
        } else {
            self.stray = Some(sequence_number);
        }
    }

    /// The next packet, and whether some before it were lost. Unless `is_flushing`, it waits for those that are missing.
    pub fn pop(&mut self, is_flushing: bool) -> Option<(Packet, bool)> {
        let has_waited = is_flushing || self.held.len() > MOST_HELD;
        let first = self.held.first_entry()?;
        let follows = self.released == Some(first.key() - 1);
        (follows || has_waited).then(|| {
            self.released = Some(*first.key());
            (first.remove(), !follows)
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn passed(arrivals: impl IntoIterator<Item = (u16, usize)>) -> Vec<usize> {
        let (mut reordering, mut out) = (Reordering::default(), Vec::new());
        for (number, packet) in arrivals {
            reordering.push(number, packet);
            out.extend(std::iter::from_fn(|| reordering.pop(false)));
        }
        out.into_iter().chain(std::iter::from_fn(|| reordering.pop(true))).map(|(packet, _)| packet).collect()
    }

    #[test]
    fn a_sender_that_counts_afresh_loses_one_packet() {
        let numbers = (5000..5020).chain(0..20);
        assert_eq!(passed(numbers.zip(0..)), (0..20).chain(21..40).collect::<Vec<_>>());
    }

    proptest! {
        #![proptest_config(crate::seeded(1000))]

        #[test]
        fn each_packet_that_comes_in_time_is_let_out_once_and_in_order(
            first in prop_oneof![any::<u16>(), 65_500..=u16::MAX],
            // Each packet arrives never, once or twice, and up to five places late.
            delays in prop::collection::vec(prop::collection::vec(0..6usize, 0..3), 0..80),
        ) {
            let copies = delays.iter().enumerate().flat_map(|(place, delays)| delays.iter().map(move |delay| (place + delay, place)));
            let mut arrivals: Vec<_> = copies.collect();
            arrivals.sort();
            let out = passed(arrivals.into_iter().map(|(_, place)| (first.wrapping_add(place as u16), place)));
            prop_assert_eq!(out, (0..delays.len()).filter(|&place| !delays[place].is_empty()).collect::<Vec<_>>());
        }
    }
}
