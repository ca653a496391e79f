//! What a request is recognised by, and whether it is close enough to a recorded one.

use toolfare_wire::{Message, Part, Reply, Request, Role, Text};

use super::words::Passage;
use crate::cache::contrast;
use crate::digest::digest;

/// Texts this alike are the same question, or the same instructions, after an edit.
const EDITED: f64 = 0.6;
/// System prompts less alike than this belong to different agents.
const UNRELATED: f64 = 0.25;
/// A message that repeats this much of the recorded one is that message with more around it.
const QUOTED: f64 = 0.9;

pub(super) struct Outline {
    /// All that the user said.
    user: Passage,
    /// What the user said, and what tools returned, after the last model turn.
    new_user: Passage,
    new_results: Passage,
    has_results: bool,
    /// The last model turn made calls. A trace leaves out the results that its agent works out anew.
    follows_calls: bool,
    system: Passage,
    /// The digests of the tools' names, sorted.
    tools: Vec<u64>,
    structured: bool,
    model_turns: usize,
    model: u64,
    settings: u64,
    pub(super) stream: bool,
}

/// The first reason why a request is not a recorded one.
pub(super) enum Misfit {
    NoResults,
    NotOffered(Text),
    OtherTools,
    OtherSystem,
    OtherQuestion,
}

impl Outline {
    pub(super) fn of(request: &Request) -> Self {
        let messages = &request.messages;
        let new = &messages[last_turn(request).map_or(0, |(index, _)| index + 1)..];
        let results = || new.iter().flat_map(|message| message.parts.iter()).filter_map(Part::as_result);
        let mut tools: Vec<u64> = request.tools.iter().map(|tool| tool.name.digest()).collect();
        tools.sort_unstable();
        Self {
            user: Passage::new(said_by(Role::User, messages)),
            new_user: Passage::new(said_by(Role::User, new)),
            new_results: Passage::new(results().map(|result| &result.content)),
            has_results: results().next().is_some(),
            follows_calls: last_turn(request)
                .is_some_and(|(_, turn)| turn.parts.iter().any(|it| it.as_call().is_some())),
            system: Passage::new(request.system.iter().chain(said_by(Role::System, messages))),
            tools,
            structured: request.settings.output_schema.is_some(),
            model_turns: messages.iter().filter(|message| message.role == Role::Assistant).count(),
            model: request.model.digest(),
            settings: digest((&request.settings, &request.tools)),
            stream: request.stream,
        }
    }

    /// Both hold model turns, and end on the user's words.
    pub(super) fn may_share_examples(&self, sent: &Self) -> bool {
        [self, sent].iter().all(|it| it.model_turns > 0 && !it.has_results && !it.new_user.is_empty())
    }

    /// The same for requests that nothing but their model, settings or tool definitions tells apart.
    pub(super) fn digest(&self) -> u64 {
        digest((self.user.digest, self.system.digest, &self.tools, self.model_turns, self.new_results.digest))
    }

    /// What an index may find this request by.
    pub(super) fn features(&self) -> impl Iterator<Item = u64> {
        let words = self.user.words().iter().chain(self.new_results.words()).map(|word| word.digest);
        words.chain([self.user.digest, self.system.digest, digest(&self.tools), digest(self.model_turns)])
    }

    /// How close `sent` is to this recorded request: compared in order, and greater is closer.
    pub(super) fn closeness(&self, sent: &Self) -> [f64; 5] {
        let tools =
            (2 * self.shared_tools(sent) + 1) as f64 / (self.tools.len() + sent.tools.len() + 1) as f64;
        [
            2.0 * self.user.likeness(&sent.user) + self.system.likeness(&sent.system) + tools,
            -(self.model_turns.abs_diff(sent.model_turns) as f64),
            self.new_results.likeness(&sent.new_results),
            f64::from(self.model == sent.model),
            f64::from(self.settings == sent.settings),
        ]
    }

    /// Whether `reply`, recorded for this request, may answer `sent`.
    pub(super) fn misfit(&self, reply: &Reply, sent: &Self) -> Option<Misfit> {
        if self.has_results && !sent.has_results {
            return Some(Misfit::NoResults);
        }
        if let Some(misfit) = self.other_agent(sent) {
            return Some(misfit);
        }
        if !self.same_question(sent) {
            return Some(Misfit::OtherQuestion);
        }
        let withdrawn = |name: &Text| self.offers(name.digest()) && !sent.offers(name.digest());
        reply.calls().find(|call| withdrawn(&call.name)).map(|call| Misfit::NotOffered(call.name.clone()))
    }

    /// A side call, such as a title or a guardrail, quotes the user but has its own prompt and tools.
    fn other_agent(&self, sent: &Self) -> Option<Misfit> {
        if self.shared_tools(sent) > 0 || self.same_instructions(sent) {
            return None;
        }
        let both_instructed = !self.system.is_empty() && !sent.system.is_empty();
        let reshaped = self.structured != sent.structured;
        if (both_instructed || reshaped) && self.system.likeness(&sent.system) < UNRELATED {
            return Some(Misfit::OtherSystem);
        }
        (!self.tools.is_empty()).then_some(Misfit::OtherTools)
    }

    fn same_question(&self, sent: &Self) -> bool {
        let (recorded, asked) = (&self.new_user, &sent.new_user);
        let same_tools = self.shared_tools(sent) > 0;
        // Text that follows tool results is a reminder, unless the tools are gone too.
        let reminder = (self.has_results || self.follows_calls)
            && sent.has_results
            && (same_tools || asked.is_empty() || !recorded.is_empty());
        reminder
            || recorded.likeness(asked) >= EDITED
            || ((same_tools || self.same_instructions(sent)) && recorded.share_in(asked) >= QUOTED)
    }

    fn same_instructions(&self, sent: &Self) -> bool {
        !self.system.is_empty() && self.system.likeness(&sent.system) >= EDITED
    }

    fn offers(&self, tool: u64) -> bool {
        self.tools.binary_search(&tool).is_ok()
    }

    fn shared_tools(&self, sent: &Self) -> usize {
        self.tools.iter().filter(|&&tool| sent.offers(tool)).count()
    }

    pub(super) fn explain(&self, misfit: &Misfit, sent: &Self) -> String {
        let differs = |what: &str, recorded: &Passage, sent: &Passage| {
            let (recorded, sent) = contrast(&recorded.text(), &sent.text());
            format!("its {what} was {recorded:?}, and this one is {sent:?}")
        };
        match misfit {
            Misfit::NoResults => "it held tool results after the last model turn, and this has none".into(),
            Misfit::NotOffered(tool) => {
                format!("its reply calls {tool:?}, which this request does not offer")
            }
            Misfit::OtherTools => "this request offers none of its tools".into(),
            Misfit::OtherSystem => differs("system prompt", &self.system, &sent.system),
            Misfit::OtherQuestion => differs("user message", &self.new_user, &sent.new_user),
        }
    }
}

/// The last message that the model wrote, with its index.
pub(super) fn last_turn(request: &Request) -> Option<(usize, &Message)> {
    request.messages.iter().enumerate().rfind(|(_, message)| message.role == Role::Assistant)
}

fn said_by(role: Role, messages: &[Message]) -> impl Iterator<Item = &Text> {
    let own = messages.iter().filter(move |message| message.role == role);
    own.flat_map(|message| message.parts.iter()).filter_map(Part::as_text)
}
