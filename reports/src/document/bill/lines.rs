//! The bill on one screen: a line for each split, with as many of its largest parts as fit.

use toolfare_results::inspection::Inspection;
use toolfare_results::spending::{Dollars, Spending};
use unicode_width::UnicodeWidthStr;

use super::{cause_name, cost, dearest_first};
use crate::document::remarks::under;
use crate::document::{Terms, advice};
use crate::format::{abridge, counted, money, number, percent, visible};

/// What a terminal's line leaves beside the longest label.
const LINE_COLUMNS: usize = 81;
const NAME_COLUMNS: usize = 36;

pub(in crate::document) fn lines(inspection: &Inspection) -> Terms {
    let spend = &inspection.spend;
    let part = |(name, usd): (&str, f64)| {
        format!("{}: {}, {}", short(name, NAME_COLUMNS), money(usd), percent(usd / spend.usd))
    };
    let parts = |split: &Dollars| Vec::from_iter(split.largest_first().into_iter().map(part));
    let several = |split: &Dollars| if split.0.len() > 1 { parts(split) } else { Vec::new() };
    let has_project = spend.by_project.0.keys().any(|name| name != Spending::NO_PROJECT);
    let misses = inspection.cache_misses.iter().map(|it| part((cause_name(it.cause), it.usd)));
    let conversation = dearest_first(inspection).into_iter().next().filter(|_| inspection.count() > 1);
    let conversation = conversation.and_then(|it| {
        let calls = counted(it.totals.calls as f64, "call");
        Some(format!("conversation {}: {}, {calls}", short(&it.name, NAME_COLUMNS), cost(it)?))
    });
    let result = spend.dearest_results.first().map(|it| {
        let (tool, usd) = (short(&it.tool, NAME_COLUMNS / 2), money(it.usd));
        let start =
            format!("result of {tool}: {usd}, {}, trip {} of ", counted(it.tokens as f64, "token"), it.trip);
        let room = LINE_COLUMNS.saturating_sub(start.width());
        start + &short(&it.conversation, room)
    });
    [
        under("source*", fill(parts(&spend.by_source), 2)),
        under("model", fill(parts(&spend.by_model), 1)),
        under("project", fill(parts(&spend.by_project), usize::from(has_project))),
        under("agent", fill(several(&spend.by_agent), 1)),
        under("kind of token", fill(parts(&spend.by_kind), 1)),
        under("day", fill(several(&spend.by_day), 1)),
        under("cache misses*", fill(misses.collect(), 1)),
        under("dearest", conversation),
        under("dearest*", result),
        advice::lines(inspection),
    ]
    .concat()
}

fn short(name: &str, columns: usize) -> String {
    abridge(&visible(name), columns as f64, |text| text.width() as f64)
}

/// At most `most` lines of the first parts. The last counts the rest, if there is room.
fn fill(parts: Vec<String>, most: usize) -> Vec<String> {
    let (mut lines, mut left) = (Vec::<String>::new(), parts.len());
    let append = |lines: &mut Vec<String>, text: &str| {
        let line = lines.last_mut().filter(|line| line.width() + 2 + text.width() <= LINE_COLUMNS);
        line.map(|line| line.extend(["; ", text])).is_some()
    };
    for part in parts {
        if !append(&mut lines, &part) {
            if lines.len() == most {
                if !append(&mut lines, &format!("{} more", number(left as f64))) {
                    append(&mut lines, "…");
                }
                break;
            }
            lines.push(part);
        }
        left -= 1;
    }
    lines
}
