//! What a request is recognised by, and whether it is close enough to a recorded one.

use toolfare_wire::{Message, Reply, Request, Role, Text};

use super::words::{Blocks, Passage, Pick};
use crate::cache::contrast;
use crate::shared::digest::digest;

/// Texts this alike are the same question, or the same instructions, after an edit.
const EDITED: f64 = 0.6;
/// System prompts less alike than this belong to different agents.
const UNRELATED: f64 = 0.25;
/// A message that repeats this much of the recorded one is that message with more around it.
const QUOTED: f64 = 0.9;

const USER: Pick = Pick::SaidBy(Role::User);
const SYSTEM: Pick = Pick::SaidBy(Role::System);

/// What an outline needs of the first messages of a history.
#[derive(Clone, Copy, Default)]
struct SoFar {
    messages: usize,
    /// The messages up to and including the model's last.
    answered: usize,
    model_turns: usize,
    user: Blocks,
    system: Blocks,
}

impl SoFar {
    fn after(&self, message: &Message) -> Self {
        let (messages, is_turn) = (self.messages + 1, message.role == Role::Assistant);
        Self {
            messages,
            answered: if is_turn { messages } else { self.answered },
            model_turns: self.model_turns + usize::from(is_turn),
            user: self.user.and(USER.of(message)),
            system: self.system.and(SYSTEM.of(message)),
        }
    }
}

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
    compacts: bool,
    model_turns: usize,
    model: u64,
    settings: u64,
    pub(super) stream: bool,
}

/// The first reason why a request is not a recorded one.
pub(super) enum Mismatch {
    OtherRoute,
    NoResults,
    NotOffered(Text),
    OtherTools,
    OtherSystem,
    OtherQuestion,
}

impl Outline {
    pub(super) fn of(request: &Request) -> Self {
        let messages = &request.messages;
        let so_far = messages.running(SoFar::after)[messages.len()];
        let (turn, new) = messages.split_at(so_far.answered);
        let mut tools: Vec<u64> = request.tools.iter().map(|tool| tool.name.digest()).collect();
        tools.sort_unstable();
        Self {
            user: Passage::new(None, messages, USER, so_far.user),
            new_user: Passage::of_newest(messages, so_far.answered, USER),
            new_results: Passage::of_newest(messages, so_far.answered, Pick::Results),
            has_results: new.iter().any(|message| Pick::Results.of(message).next().is_some()),
            follows_calls: turn.last().is_some_and(|turn| turn.parts.iter().any(|it| it.as_call().is_some())),
            system: Passage::new(Some(&request.system), messages, SYSTEM, so_far.system),
            tools,
            structured: request.settings.output_schema.is_some(),
            compacts: request.settings.compact,
            model_turns: so_far.model_turns,
            model: request.model.digest(),
            settings: digest((&request.settings, &request.tools)),
            stream: request.stream,
        }
    }

    /// Whether the user's words, the system prompt and the tools' names are all the same. Nothing is closer.
    pub(super) fn has_prompt_of(&self, sent: &Self) -> bool {
        (self.user.digest, self.system.digest, &self.tools)
            == (sent.user.digest, sent.system.digest, &sent.tools)
    }

    pub(super) fn has_question_of(&self, sent: &Self) -> bool {
        self.user.digest == sent.user.digest
    }

    /// Both hold model turns, and end on the user's words.
    pub(super) fn may_share_examples(&self, sent: &Self) -> bool {
        [self, sent].iter().all(|it| it.model_turns > 0 && !it.has_results && !it.new_user.is_empty())
    }

    /// The same for requests that nothing but their model, settings or tool definitions tells apart.
    pub(super) fn digest(&self) -> u64 {
        digest((self.user.digest, self.system.digest, &self.tools, self.model_turns, self.new_results.digest))
    }

    pub(super) fn identity(&self) -> u64 {
        digest((self.digest(), self.model, self.settings, self.stream))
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
    pub(super) fn mismatch(&self, reply: &Reply, sent: &Self) -> Option<Mismatch> {
        if self.compacts != sent.compacts {
            return Some(Mismatch::OtherRoute);
        }
        if self.has_results && !sent.has_results {
            return Some(Mismatch::NoResults);
        }
        if let Some(mismatch) = self.other_agent(sent) {
            return Some(mismatch);
        }
        if !self.same_question(sent) {
            return Some(Mismatch::OtherQuestion);
        }
        let withdrawn = |name: &Text| self.offers(name.digest()) && !sent.offers(name.digest());
        reply.calls().find(|call| withdrawn(&call.name)).map(|call| Mismatch::NotOffered(call.name.clone()))
    }

    /// A side call, such as a title or a guardrail, quotes the user but has its own prompt and tools.
    fn other_agent(&self, sent: &Self) -> Option<Mismatch> {
        if self.shared_tools(sent) > 0 || self.same_instructions(sent) {
            return None;
        }
        let both_instructed = !self.system.is_empty() && !sent.system.is_empty();
        let reshaped = self.structured != sent.structured;
        if (both_instructed || reshaped) && self.system.likeness(&sent.system) < UNRELATED {
            return Some(Mismatch::OtherSystem);
        }
        (!self.tools.is_empty()).then_some(Mismatch::OtherTools)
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

    pub(super) fn explain(&self, mismatch: &Mismatch, sent: &Self) -> String {
        let differs = |what: &str, recorded: &Passage, sent: &Passage| {
            let (recorded, sent) = contrast(&recorded.text(), &sent.text());
            format!("its {what} was {recorded:?}, and this one is {sent:?}")
        };
        match mismatch {
            Mismatch::OtherRoute => "only one of the two asks for a compaction".into(),
            Mismatch::NoResults => "it held tool results after the last model turn, and this has none".into(),
            Mismatch::NotOffered(tool) => {
                format!("its reply calls {tool:?}, which this request does not offer")
            }
            Mismatch::OtherTools => "this request offers none of its tools".into(),
            Mismatch::OtherSystem => differs("system prompt", &self.system, &sent.system),
            Mismatch::OtherQuestion => differs("user message", &self.new_user, &sent.new_user),
        }
    }
}

/// The last message that the model wrote, with its index.
pub(super) fn last_turn(request: &Request) -> Option<(usize, &Message)> {
    request.messages.iter().enumerate().rfind(|(_, message)| message.role == Role::Assistant)
}
