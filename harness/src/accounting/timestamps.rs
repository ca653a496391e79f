//! Finds the current time in a system prompt.
//!
//! Against the mock a whole run may fit in one second, so whether two requests hold the same time is
//! luck. Each reading of the clock is therefore replaced by a number that differs where it would in
//! real traffic.

use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use jiff::tz::Offset;
use regex::{Captures, Regex};
use toolfare_fixtures::Trace;
use toolfare_wire::Text;

use super::steady::Asked;

const DAY: i64 = 24 * 3600;
/// Every time zone is a whole number of these from UTC.
const QUARTER_HOUR: i64 = 900;
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

static TIME: LazyLock<Regex> = LazyLock::new(|| {
    let of_day = r"(?<hour>\d\d?):(?<minute>\d\d)(:(?<second>\d\d))?";
    Regex::new(&format!(r"(?-u)({of_day}|\b(?<unix>\d{{10}}))(?<fraction>[.,]?\d+)?"))
        .expect("the pattern is valid")
});

static PRESENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)\b(now|current(ly)?|time|clock|it is)\b").expect("the pattern is valid")
});

/// The smallest step of a clock's reading.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Grain {
    Minute,
    Second,
    Fraction,
}

impl Grain {
    fn of(time: &Captures<'_>) -> Self {
        match (time.name("fraction"), time.name("second").or(time.name("unix"))) {
            (Some(_), _) => Self::Fraction,
            (None, Some(_)) => Self::Second,
            (None, None) => Self::Minute,
        }
    }
}

/// When a run began and ended, in seconds since 1970.
#[derive(Clone, Copy)]
pub(crate) struct Window(i64, i64);

impl Window {
    pub(crate) fn new(from: Timestamp, to: Timestamp) -> Self {
        Self(from.as_second(), to.as_second() + 1)
    }

    /// Rewrites the readings in one thread's requests. If there are any, returns the first request as
    /// an earlier conversation would have sent it.
    pub(super) fn restamp<'a>(self, trace: &Trace, trips: &mut [Asked<'a>]) -> Option<Asked<'a>> {
        let recorded = |trip: usize| &trace.trips[trip].prompt.system;
        let (mut earlier, mut stamp, mut last) = (None, 0, None);
        for (index, asked) in trips.iter_mut().enumerate() {
            let sent = asked.request.system.clone();
            let Some((blank, grain)) = self.stamped(&sent, recorded(asked.event.trip), 0) else { continue };
            let moves = last.replace((asked.event.trip, sent.clone())).is_none_or(|(trip, before)| {
                // Only a recording, whose trips took seconds, can show how a coarse clock moves.
                let moved = recorded(trip) != recorded(asked.event.trip);
                match grain {
                    Grain::Minute => moved,
                    Grain::Second => moved || !has_a_reading(recorded(trip), &blank),
                    Grain::Fraction => before != sent,
                }
            });
            if index == 0 {
                earlier.insert(asked.clone()).request.to_mut().system = blank;
            }
            stamp += u64::from(moves);
            let stamped = self.stamped(&sent, recorded(asked.event.trip), stamp);
            asked.request.to_mut().system = stamped.map_or(sent, |(system, _)| system);
        }
        earlier
    }

    /// The blocks with the digits of `stamp` in each reading, and the finest grain of any.
    fn stamped(self, system: &[Text], recorded: &[Text], stamp: u64) -> Option<(Arc<[Text]>, Grain)> {
        let mut grain = None;
        let mut rewrite = |line: &str| {
            let rewritten = TIME.replace_all(line, |time: &Captures<'_>| {
                if !self.is_now(line, time, recorded) {
                    return time[0].to_owned();
                }
                grain = grain.max(Some(Grain::of(time)));
                with_digits(&time[0], stamp)
            });
            rewritten.into_owned()
        };
        let blocks = system
            .iter()
            .map(|block| block.split_inclusive('\n').map(&mut rewrite).collect::<String>().into());
        let blocks = blocks.collect();
        Some((blocks, grain?))
    }

    fn is_now(self, line: &str, time: &Captures<'_>, recorded: &[Text]) -> bool {
        let number = |name| time.name(name).and_then(|digits| digits.as_str().parse::<i64>().ok());
        let Self(from, to) = self;
        let recurs = |second: i64, period: i64, slack: i64| {
            (second - from + slack).rem_euclid(period) <= to - from + slack
        };
        let Some((hour, minute)) = number("hour").zip(number("minute")) else {
            return number("unix").is_some_and(|second| (from..=to).contains(&second));
        };
        let (second, slack) = number("second").map_or((0, 59), |second| (second, 0));
        let of_day = hour * 3600 + minute * 60 + second;
        // Without a date or seconds, an opening hour could be the time of the run by luck.
        let is_a_clock = || PRESENT.is_match(line) && !recorded.iter().any(|it| it.contains(line.trim()));
        (recurs(of_day, DAY / 2, slack) && (slack == 0 || is_a_clock()))
            || (recurs(of_day, QUARTER_HOUR, slack) && self.is_dated(line))
    }

    /// Whether the line holds the year, month and day that it is somewhere in the world.
    fn is_dated(self, line: &str) -> bool {
        let numbers = Vec::from_iter(
            line.split(|it: char| !it.is_ascii_digit()).filter_map(|it| it.parse::<i16>().ok()),
        );
        let days =
            [self.0 - DAY, self.0, self.1 + DAY].into_iter().filter_map(|it| Timestamp::from_second(it).ok());
        days.map(|day| Offset::UTC.to_datetime(day)).any(|day| {
            let is_named = line.to_lowercase().contains(MONTHS[day.month() as usize - 1]);
            let has = |number: i16| numbers.contains(&number);
            has(day.year()) && has(day.day().into()) && (is_named || has(day.month().into()))
        })
    }
}

/// Whether a recorded prompt has a time other than the fixed ones, which `blank` still holds.
fn has_a_reading(recorded: &[Text], blank: &[Text]) -> bool {
    let mut lines = recorded.iter().flat_map(|block| block.lines());
    lines.any(|line| TIME.is_match(line) && !blank.iter().any(|block| block.contains(line)))
}

/// As many digits in the same places, so as many tokens.
fn with_digits(time: &str, mut stamp: u64) -> String {
    let mut characters: Vec<char> = time.chars().collect();
    for digit in characters.iter_mut().rev().filter(|character| character.is_ascii_digit()) {
        (*digit, stamp) = (char::from(b'0' + (stamp % 10) as u8), stamp / 10);
    }
    characters.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_reading(line: &str) -> bool {
        let at = |time: &str| time.parse::<Timestamp>().unwrap();
        let window = Window::new(at("2026-03-31T23:07:10.5Z"), at("2026-03-31T23:07:14Z"));
        window.stamped(&[line.into()], &["Closing time: 23:07.".into()], 1).is_some()
    }

    #[test]
    fn the_time_of_the_run_is_found_in_any_zone_and_common_form() {
        let readings = [
            "Now: 2026-03-31T23:07:11.123456+00:00",
            "It is 2026-04-01 04:52:10 in Kathmandu.",
            "Tue Mar 31 16:07:12 2026",
            "Wednesday, 1 April 2026, 1:07 AM",
            "Time: 23:07:13",
            "It is 11:07 PM.",
            "t=1774998431.25",
        ];
        readings.into_iter().for_each(|line| assert!(is_reading(line), "{line}"));
    }

    #[test]
    fn a_fixed_time_or_a_date_alone_is_no_reading() {
        let others = [
            "We close at 23:07.",
            "Closing time: 23:07.",
            "Write 2024-03-31T23:07:00.",
            "Today is 2026-03-31.",
            "Ends 2026-03-31 23:59",
        ];
        others.into_iter().for_each(|line| assert!(!is_reading(line), "{line}"));
    }

    #[test]
    fn opening_hours_in_a_recording_are_no_clock_that_held_still() {
        let blank = ["It is 00:00:00.\nWe open at 9:00.".into()];
        assert!(!has_a_reading(&["We open at 9:00.".into()], &blank));
        assert!(has_a_reading(&["It is 14:05:33.\nWe open at 9:00.".into()], &blank));
    }

    #[test]
    fn a_stamp_keeps_the_layout() {
        assert_eq!(with_digits("23:07:11.5", 1234), "00:01:23.4");
    }
}
