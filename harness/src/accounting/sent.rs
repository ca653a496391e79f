//! Gathers the fields and digests of a thread's requests. Each request costs only what it adds.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use toolfare_fixtures::{Origin, Trace, Trip};
use toolfare_results::{Basis, FieldChange, Fields, Sent};
use toolfare_wire::{Field, Finish, Message, Part, Protocol, Request, Text, Tool};
use xxhash_rust::xxh3::Xxh3;

use super::split::digest_without_digits;
use super::steady::Asked;

const UNSET: &str = "unset";
const MOST_VALUES: usize = 3;
/// How frameworks name the tool that hands a conversation to another agent.
const HANDOFFS: [&str; 2] = ["transfer_to_", "handoff_to_"];

/// `recorded` are the trace's requests. Without a real client, what is sent differs from them only by what-ifs,
/// which are priced. Also gives the fields of each tool.
pub(super) fn of(
    trips: &[Asked<'_>],
    trace: &Trace,
    recorded: &[Request],
    has_client: bool,
) -> (Sent, BTreeMap<Text, Fields>) {
    let mut once = Vec::from_iter(trips);
    once.dedup_by(|a, b| a.event.trip == b.event.trip && a.request == b.request);
    let mut as_recorded = Gathered::of(once.iter().map(|asked| {
        let trip = &trace.trips[asked.event.trip];
        match trip.billed_as.as_deref() {
            Some(pinned) => (pinned.protocol, &pinned.request, trip),
            None => (trip.prompt.protocol, &recorded[asked.event.trip], trip),
        }
    }));
    let renamed = &trace.agent.renamed_tools;
    as_recorded.rename(renamed);
    let (gathered, unrecorded) = if has_client {
        let sent = once.iter().map(|it| (it.event.protocol, &*it.request, &trace.trips[it.event.trip]));
        let sent = Gathered::of(sent);
        // A log does not show what its requests asked for.
        let unrecorded = if trace.has_placeholders() { Vec::new() } else { sent.changes_from(&as_recorded) };
        (sent, unrecorded)
    } else {
        (as_recorded, Vec::new())
    };
    let requests = || once.iter().map(|asked| &*asked.request);
    let key = |request: &Request| request.settings.cache_key.as_ref().map(|key| key.digest() as u32);
    let mut answers = trips.iter().filter_map(|asked| asked.event.response.answer.as_ref());
    let sent = Sent {
        renamed_tools: renamed.iter().map(|(now, was)| (now.to_string(), was.to_string())).collect(),
        cache_key: key(&trips[0].request),
        recorded_cache_key: key(&recorded[trips[0].event.trip]).filter(|_| has_client),
        is_estimated: trace.origin == Origin::Derived
            || answers.any(|answer| answer.bill.input_basis != Basis::Recorded),
        is_body_recorded: !unrecorded.is_empty() && trace.is_of_traffic(),
        fields: gathered.fields,
        unrecorded,
        content: content(requests()),
        tools: tool_lists(requests()),
        cache_breaks: Vec::new(),
        agents: agents(&once, trace),
    };
    (sent, gathered.of_tools)
}

/// Whether the tools that both lists have come in another order.
pub(super) fn is_reordered(before: &[Tool], after: &[Tool]) -> bool {
    fn shared<'a>(ours: &'a [Tool], theirs: &[Tool]) -> Vec<&'a Text> {
        let theirs: HashSet<&Text> = theirs.iter().map(|tool| &tool.name).collect();
        ours.iter().map(|tool| &tool.name).filter(|name| theirs.contains(name)).collect()
    }
    before != after && shared(before, after) != shared(after, before)
}

struct Gathered {
    fields: Fields,
    of_tools: BTreeMap<Text, Fields>,
}

impl Gathered {
    fn of<'a>(requests: impl Iterator<Item = (Protocol, &'a Request, &'a Trip)>) -> Self {
        let (mut head, mut history) = (Timeline::default(), Timeline::default());
        let (mut of_tools, mut last) = (BTreeMap::<Text, Timeline>::new(), None::<(Protocol, &Request)>);
        for (at, (protocol, request, trip)) in requests.enumerate() {
            let before = last.replace((protocol, request));
            let has_same_tools = before.is_some_and(|(_, before)| before.tools == request.tools);
            let has_same_head = before.is_some_and(|(earlier, it)| {
                (earlier, &it.model, &it.settings, &it.cache_marks)
                    == (protocol, &request.model, &request.settings, &request.cache_marks)
            });
            if !has_same_head || !has_same_tools {
                head.set(at, request.fields(protocol));
            }
            for tool in request.tools.iter().filter(|_| !has_same_tools) {
                of_tools.entry(tool.name.clone()).or_default().set(at, tool.fields());
            }
            for (place, message) in new_messages(before.map(|it| it.1), request) {
                message.fields().into_iter().for_each(|field| history.add(place, field));
            }
            cut(protocol, request, trip).into_iter().for_each(|field| history.add(at, field));
        }
        let fields = head.fields(false).chain(history.fields(true)).collect();
        let of_tools = of_tools.into_iter().map(|(tool, it)| (tool, it.fields(false).collect())).collect();
        Self { fields, of_tools }
    }

    /// `names` has the recorded name of each tool that now has another. Two may have swapped theirs.
    fn rename(&mut self, names: &BTreeMap<Text, Text>) {
        let moved = names.iter().filter_map(|(now, was)| Some((now.clone(), self.of_tools.remove(was)?)));
        let moved = Vec::from_iter(moved);
        self.of_tools.extend(moved);
    }

    fn changes_from(&self, earlier: &Self) -> Vec<FieldChange> {
        let of_tools = self.of_tools.iter().filter_map(|(tool, fields)| {
            Some(FieldChange::between(earlier.of_tools.get(tool)?, fields, tool))
        });
        FieldChange::between(&earlier.fields, &self.fields, "").chain(of_tools.flatten()).collect()
    }
}

/// The output limit, if the recorded reply would not fit in it, or was itself cut by one.
fn cut(protocol: Protocol, request: &Request, trip: &Trip) -> Option<Field> {
    let limit = request.settings.max_output_tokens;
    // Where no bill was recorded, a reply has at least a token for each word.
    let fewest = || trip.reply.parts.iter().filter_map(Part::as_text).map(|it| it.split_whitespace().count());
    let output = trip.usage.map_or_else(|| fewest().sum::<usize>() as u64, |usage| usage.output);
    (trip.reply.finish == Finish::Length || limit.is_some_and(|limit| limit < output)).then(|| Field {
        name: Sent::CUT.into(),
        value: limit.map_or("none".into(), |limit| format!("{} of {limit}", protocol.output_limit())),
    })
}

/// For each field, its values and where each began.
#[derive(Default)]
struct Timeline {
    values: BTreeMap<String, Vec<(usize, String)>>,
    has_begun: bool,
}

impl Timeline {
    fn add(&mut self, at: usize, Field { name, value }: Field) {
        self.values.entry(name).or_default().push((at, value));
    }

    /// From `at` on, these are all the fields.
    fn set(&mut self, at: usize, fields: Vec<Field>) {
        let mut now = Fields::new();
        for Field { name, value } in fields {
            now.entry(name).and_modify(|known| *known = format!("{known} and {value}")).or_insert(value);
        }
        let earlier = Vec::from_iter(self.has_begun.then(|| (0, UNSET.to_owned())));
        now.keys().for_each(|name| _ = self.values.entry(name.clone()).or_insert_with(|| earlier.clone()));
        for (name, values) in &mut self.values {
            let value = now.remove(name).unwrap_or_else(|| UNSET.into());
            if values.last().is_none_or(|(_, last)| *last != value) {
                values.push((at, value));
            }
        }
        self.has_begun = true;
    }

    fn fields(self, is_always_placed: bool) -> impl Iterator<Item = (String, String)> {
        self.values.into_iter().map(move |(name, values)| {
            if let ([(_, only)], false) = (&values[..], is_always_placed) {
                return (name, only.clone());
            }
            let mut places = Digest::default();
            values.iter().for_each(|(at, value)| _ = places.number(*at as u64).text(&value.as_str().into()));
            let distinct = Vec::from_iter(BTreeSet::from_iter(values.iter().map(|(_, it)| it.as_str())));
            let shown = if distinct.len() > MOST_VALUES { "#".into() } else { distinct.join(" and ") };
            (name, format!("{shown} @{}", places.short()))
        })
    }
}

/// Those that the request before did not have, with their places.
fn new_messages<'a>(
    before: Option<&Request>,
    request: &'a Request,
) -> impl Iterator<Item = (usize, &'a Message)> + use<'a> {
    let shared = before.map_or(0, |before| before.messages.shared_len(&request.messages));
    (shared..).zip(&request.messages[shared..])
}

/// Leaves out ids, and the order of the tools.
fn content<'a>(requests: impl Iterator<Item = &'a Request>) -> String {
    let (mut digest, mut last) = (Digest::default(), None::<&Request>);
    for request in requests {
        let before = last.replace(request);
        let tools = request.tools.iter().map(|tool| {
            let parameters = tool.parameters.as_ref().map_or(0, |schema| schema.text().digest());
            tool.description
                .digest()
                .wrapping_add(parameters.rotate_left(1))
                .wrapping_mul(tool.name.digest() | 1)
        });
        digest.number(tools.fold(0, u64::wrapping_add));
        request.system.iter().for_each(|block| _ = digest.text(block));
        for (place, message) in new_messages(before, request) {
            digest.number(place as u64).number(message.role as u64);
            message.parts.iter().for_each(|part| digest.part(part));
        }
    }
    digest.short()
}

fn tool_lists<'a>(requests: impl Iterator<Item = &'a Request>) -> [String; 2] {
    let mut lists = Vec::from_iter(requests.map(|request| &request.tools));
    lists.dedup_by(|a, b| a.iter().map(|tool| &tool.name).eq(b.iter().map(|tool| &tool.name)));
    let mut order = Digest::default();
    lists.iter().flat_map(|list| list.iter()).for_each(|tool| _ = order.text(&tool.name));
    let sums = lists.iter().map(|list| list.iter().map(|tool| tool.name.digest()).fold(0, u64::wrapping_add));
    let (mut sums, mut sets) = (Vec::from_iter(sums), Digest::default());
    sums.dedup();
    sums.into_iter().for_each(|sum| _ = sets.number(sum));
    [sets.short(), order.short()]
}

/// Empty for a thread that one agent keeps.
fn agents(trips: &[&Asked<'_>], trace: &Trace) -> BTreeMap<String, String> {
    let recorded = |asked: &Asked<'_>| &trace.trips[asked.event.trip];
    let (mut prompts, mut agent) = (BTreeMap::new(), "");
    for asked in trips {
        let trip = recorded(asked);
        if !trip.agent.is_empty() {
            agent = if trip.agent == recorded(trips[0]).agent { "" } else { &trip.agent };
        }
        prompts.entry(agent).or_insert(&asked.request.system);
        let mut calls = trip.reply.calls();
        agent =
            calls.find_map(|call| HANDOFFS.iter().find_map(|it| call.name.strip_prefix(it))).unwrap_or(agent);
    }
    let is_handed_on = prompts.len() > 1;
    let prompts = prompts.into_iter().filter(|_| is_handed_on);
    prompts
        .map(|(agent, system)| (agent.into(), digest_without_digits(system.iter().map(Text::as_str))))
        .collect()
}

/// The same in every release and on every machine.
#[derive(Default)]
pub(super) struct Digest(Xxh3);

impl Digest {
    pub(super) fn number(&mut self, number: u64) -> &mut Self {
        self.0.update(&number.to_le_bytes());
        self
    }

    pub(super) fn text(&mut self, text: &Text) -> &mut Self {
        self.number(text.digest())
    }

    fn part(&mut self, part: &Part) {
        match part {
            Part::Text(text) => self.text(text),
            Part::Reasoning(it) => self.text(&it.text).number(it.signature.as_ref().map_or(0, Text::digest)),
            Part::Call(it) => {
                self.text(&it.name).text(&it.arguments).number(it.signature.as_ref().map_or(0, Text::digest))
            }
            Part::Media(it) => self.text(&it.media_type).text(&it.source),
            Part::Opaque(it) => self.text(it.block.text()),
            Part::Result(it) => {
                it.attachments.iter().for_each(|part| self.part(part));
                self.text(&it.name).text(&it.content).number(it.is_error.into())
            }
        };
    }

    pub(super) fn short(&self) -> String {
        format!("{:08x}", self.0.digest() as u32)
    }
}
