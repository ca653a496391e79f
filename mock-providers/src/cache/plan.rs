//! What one request does with the cache: the prefixes that it looks for, and those that it writes.

use std::cmp::Reverse;
use std::sync::Arc;

use toolfare_wire::{MarkAt, Part, Request, Role, Text};

use super::first_where;
use super::layout::{Layout, Stop};
use super::rules::{CacheRules, FIVE_MINUTES, HALF_AN_HOUR};
use crate::tokens::Sizes;

const A_DAY: u32 = 24 * 3600;
/// How many places before a breakpoint Anthropic and OpenAI search.
const LOOK_BACK: usize = 20;
const OPENAI_WRITES: usize = 4;

#[derive(Clone)]
pub(crate) enum Plan {
    AtMarks(AtMarks),
    AnyPrefix(AnyPrefix),
}

/// A few prefixes are written, and paid for.
#[derive(Clone, Default)]
pub(crate) struct AtMarks {
    /// Longest first.
    pub probes: Box<[Stop]>,
    /// Shortest first.
    pub writes: Box<[Write]>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Write {
    pub stop: Stop,
    pub ttl_seconds: u32,
    /// Kept longer than the default, at the higher price.
    pub long: bool,
}

/// Every prefix is looked for, and every one that is long enough is written for free.
#[derive(Clone)]
pub(crate) struct AnyPrefix {
    pub(super) layout: Arc<Layout>,
    pub(super) head: Steps,
    pub(super) history: Steps,
    /// The tokens of the longest prefix.
    pub(super) longest: u64,
    /// A read is rounded down to a multiple of this.
    pub(super) multiple: u64,
    pub(super) ttl_seconds: u32,
}

/// The prefixes that end in the head, or in the history.
#[derive(Clone, Copy)]
pub(super) struct Steps {
    pub in_head: bool,
    pub len: usize,
    /// How many are too short to write.
    pub too_short: usize,
}

impl Plan {
    /// `input` is the billed size of the request.
    pub(crate) fn of(rules: CacheRules, model: &Text, request: &Request, sizes: &Sizes, input: u64) -> Self {
        let (layout, minimum) = (|| Layout::of(rules, model, request, sizes, input), rules.minimum());
        let (mut probes, mut writes) = match rules {
            CacheRules::None => Default::default(),
            CacheRules::Marks { .. } => at_marks(request, &layout()),
            CacheRules::Breakpoints => at_breakpoints(request, sizes, &layout()),
            CacheRules::AnyPrefix { step, ttl_seconds, .. } => {
                let ttl_seconds = ttl_seconds.min(request.settings.cache_ttl_seconds.unwrap_or(u32::MAX));
                return Self::AnyPrefix(AnyPrefix::new(layout(), minimum, step, ttl_seconds));
            }
        };
        writes.retain(|write| write.stop.tokens >= minimum);
        writes.sort_by_key(|write| write.stop.tokens);
        probes.sort_by_key(|stop| Reverse(stop.tokens));
        Self::AtMarks(AtMarks { probes: probes.into(), writes: writes.into() })
    }

    pub(crate) fn writes_nothing(&self) -> bool {
        match self {
            Self::AtMarks(plan) => plan.writes.is_empty(),
            Self::AnyPrefix(plan) => [plan.head, plan.history].iter().all(|it| it.too_short == it.len),
        }
    }
}

impl AnyPrefix {
    fn new(layout: Layout, minimum: u64, multiple: u64, ttl_seconds: u32) -> Self {
        let [head, history] = [true, false].map(|in_head| {
            let len = layout.steps(in_head);
            let is_long = |index| layout.step(in_head, index).tokens >= minimum;
            let too_short = if len > 0 && is_long(0) { 0 } else { first_where(0..len, is_long) };
            Steps { in_head, len, too_short }
        });
        let last = |steps: Steps| Some(layout.step(steps.in_head, steps.len.checked_sub(1)?).tokens);
        let longest = last(history).or_else(|| last(head)).unwrap_or(0);
        Self { layout: Arc::new(layout), head, history, longest, multiple, ttl_seconds }
    }
}

/// The request's marks with their blocks, in the order of the prompt. One that points at no block is left out.
fn marked(request: &Request, layout: &Layout, default_ttl: u32) -> Vec<(usize, Write)> {
    let (tools, head, blocks) = (request.tools.len(), layout.head_blocks(), layout.blocks());
    let from_end = |distance: usize| (distance < blocks - head).then(|| blocks - 1 - distance);
    let takes_a_mark =
        |part: &Part| !matches!(part, Part::Reasoning(_)) && !part.as_text().is_some_and(Text::is_empty);
    let marks = request.cache_marks.iter().filter_map(|mark| {
        let block = match mark.at {
            MarkAt::Tool(index) => (index < tools).then_some(index),
            MarkAt::System(index) => (index < head - tools).then(|| tools + index),
            MarkAt::FromEnd(distance) => from_end(distance),
            MarkAt::Automatic => {
                request.history().rev().position(takes_a_mark).map_or(head.checked_sub(1), from_end)
            }
        }?;
        let ttl_seconds = mark.ttl_seconds.unwrap_or(default_ttl);
        Some((block, Write { stop: layout.end_of(block), ttl_seconds, long: ttl_seconds > default_ttl }))
    });
    let mut marks: Vec<_> = marks.collect();
    marks.sort_by_key(|(_, write)| write.stop.tokens);
    marks
}

fn at_marks(request: &Request, layout: &Layout) -> (Vec<Stop>, Vec<Write>) {
    let marks = marked(request, layout, FIVE_MINUTES);
    let in_reach = |&(marked, Write { stop, .. }): &(usize, Write)| {
        let position = layout.position_of(marked);
        let first = first_where(0..marked, |block| layout.position_of(block) + LOOK_BACK > position);
        let ends_alike = |block: &usize| {
            layout.position_of(*block) == position && layout.end_of(*block).tokens == stop.tokens
        };
        first..marked + (marked..layout.blocks()).take_while(ends_alike).count()
    };
    let mut blocks: Vec<usize> = marks.iter().flat_map(in_reach).collect();
    blocks.sort();
    blocks.dedup();
    let probes = blocks.into_iter().map(|block| layout.end_of(block));
    (probes.collect(), marks.into_iter().map(|(_, write)| write).collect())
}

fn at_breakpoints(request: &Request, sizes: &Sizes, layout: &Layout) -> (Vec<Stop>, Vec<Write>) {
    // A whole day is the earlier models' retention setting, which buys nothing on these.
    let asked = request.settings.cache_ttl_seconds.filter(|ttl| *ttl < A_DAY);
    let ttl_seconds = asked.unwrap_or(0).max(HALF_AN_HOUR);
    let marks: Vec<Stop> =
        marked(request, layout, HALF_AN_HOUR).iter().map(|(_, write)| write.stop).collect();
    let mut probes: Vec<Stop> = marks.iter().take(2).chain(marks.iter().rev().take(50)).copied().collect();
    let mut implicit = None;
    if !request.settings.cache_marks_only {
        let head = layout.head_blocks();
        let turns = request.messages.iter().enumerate().rev();
        let turns = turns.filter(|(_, message)| matches!(message.role, Role::User | Role::Tool));
        let turn_ends = turns.filter_map(|(at, _)| (head + sizes.shapes[at + 1].parts).checked_sub(1));
        let system_end = (!request.system.is_empty()).then(|| head - 1);
        let newest = probes.len();
        probes.extend(turn_ends.take(1 + LOOK_BACK).chain(system_end).map(|block| layout.end_of(block)));
        implicit = probes.get(newest).copied();
    }
    let stops = implicit.into_iter().chain(marks.into_iter().rev()).take(OPENAI_WRITES);
    (probes, stops.map(|stop| Write { stop, ttl_seconds, long: ttl_seconds > HALF_AN_HOUR }).collect())
}
