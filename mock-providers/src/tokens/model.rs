//! What a model's name tells about how its prompts are rendered.

use serde::{Deserialize, Serialize};
use toolfare_wire::{Message, Part, Protocol, Request, Role};

/// Models that share a tokenizer and a way of rendering prompts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Family {
    /// GPT-3.5 and the first GPT-4.
    Gpt35,
    /// GPT-4o, 4.1 and 4.5.
    Gpt4o,
    /// GPT-5 and later, the o-series and gpt-oss.
    Gpt5,
    /// Claude 3 to 4.6.
    Claude,
    /// Claude 4.7 and later.
    Claude47,
    /// Gemini up to 2.0.
    Gemini20,
    Gemini25,
    /// Gemini 3 and later.
    Gemini3,
    /// Other models that take digits three at a time: Llama, DeepSeek, Grok, Kimi, GLM, Phi.
    Llama,
    /// Other models that take digits singly: Qwen, Mistral, Gemma, Command.
    Qwen,
    /// Counted as the usual model of the protocol.
    Unknown,
}

/// Major and minor.
type Version = (u8, u8);
/// An alias without a number, such as `gemini-flash-latest`, is taken for a recent model.
const LATEST: Version = (u8::MAX, 0);

impl Family {
    /// Ignores letter case, and what hosts put around a name (`us.anthropic.claude-…-v1:0`).
    pub fn of(model: &str) -> Self {
        identify(&model.to_ascii_lowercase()).0
    }
}

fn identify(name: &str) -> (Family, Version) {
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let version_after = |word: &str| name.split_once(word).map(|(_, rest)| version(rest));
    let is_o_series = || name.split(['/', ':', '.', '-']).any(|word| matches!(word, "o1" | "o3" | "o4"));
    if let Some(version) = version_after("gpt") {
        let is_first_gpt4 = version == (4, 0) && !name.contains("4o");
        let family = match version.0 {
            // Azure spells 3.5 without its point.
            3 | 35 => Family::Gpt35,
            4 if is_first_gpt4 => Family::Gpt35,
            4 => Family::Gpt4o,
            _ => Family::Gpt5,
        };
        (family, if has(&["oss"]) { (5, 0) } else { version })
    } else if let Some(version) = ["claude", "sonnet", "opus", "haiku"].into_iter().find_map(version_after) {
        (if version < (4, 7) { Family::Claude } else { Family::Claude47 }, version)
    } else if let Some(version) = version_after("gemini") {
        let family = match version {
            (3.., _) => Family::Gemini3,
            (2, 5..) => Family::Gemini25,
            _ => Family::Gemini20,
        };
        (family, version)
    } else if has(&["qwen", "qwq", "stral", "mixtral", "gemma", "command", "smollm", "granite"]) {
        (Family::Qwen, (0, 0))
    } else if has(&["llama", "deepseek", "grok", "kimi", "glm", "phi", "minimax"]) {
        (Family::Llama, (0, 0))
    } else if is_o_series() || has(&["codex"]) {
        (Family::Gpt5, (5, 0))
    } else {
        (Family::Unknown, (0, 0))
    }
}

/// The first short number and the one that directly follows it. Longer numbers are dates.
fn version(name: &str) -> Version {
    let name = name.trim_start_matches(|c: char| !c.is_ascii_digit());
    let mut numbers = name.split(['-', '.', '_']).map(|word| {
        let digits = word.bytes().take_while(u8::is_ascii_digit).count();
        word[..digits].parse::<u8>().ok().filter(|_| digits <= 2 && !word.ends_with(['k', 'b']))
    });
    numbers.next().flatten().map_or(LATEST, |major| (major, numbers.next().flatten().unwrap_or(0)))
}

/// A family as one API presents it. Each has its own weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Style {
    Gpt35,
    Gpt4oChat,
    Gpt4oResponses,
    Gpt5Chat,
    Gpt5Responses,
    Claude,
    Claude47,
    /// Gemini up to 2.0, and any Gemini on Vertex AI: billed for names and strings but no syntax.
    GeminiBare,
    Gemini25,
    Gemini3,
    Llama,
    Qwen,
}

/// How a style writes down tools and calls.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Notation {
    TypeScript,
    Claude,
    Gemini,
    /// The chat templates of open models.
    Json,
}

impl Style {
    pub(super) fn notation(self) -> Notation {
        match self {
            Self::Gpt35 | Self::Gpt4oChat | Self::Gpt4oResponses | Self::Gpt5Chat | Self::Gpt5Responses => {
                Notation::TypeScript
            }
            Self::Claude | Self::Claude47 => Notation::Claude,
            Self::GeminiBare | Self::Gemini25 | Self::Gemini3 => Notation::Gemini,
            Self::Llama | Self::Qwen => Notation::Json,
        }
    }
}

/// What is billed of the reasoning that a client sends back.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Replayed {
    pub(super) text: bool,
    pub(super) signature: bool,
}

#[derive(Clone)]
pub(super) struct Model {
    pub(super) style: Style,
    name: String,
    version: Version,
}

impl Model {
    pub(super) fn new(protocol: Protocol, name: &str) -> Self {
        let name = name.to_ascii_lowercase();
        let (family, version) = match (identify(&name), protocol) {
            ((Family::Unknown, _), Protocol::Anthropic) => (Family::Claude, (4, 5)),
            ((Family::Unknown, _), Protocol::Gemini) => (Family::Gemini25, (2, 5)),
            ((Family::Unknown, _), Protocol::Ollama) => (Family::Llama, (0, 0)),
            (known, _) => known,
        };
        let is_responses = protocol == Protocol::OpenAiResponses;
        let style = match family {
            Family::Gpt35 => Style::Gpt35,
            Family::Gpt4o | Family::Unknown if is_responses => Style::Gpt4oResponses,
            Family::Gpt4o | Family::Unknown => Style::Gpt4oChat,
            Family::Gpt5 if is_responses => Style::Gpt5Responses,
            Family::Gpt5 => Style::Gpt5Chat,
            Family::Claude => Style::Claude,
            Family::Claude47 => Style::Claude47,
            Family::Gemini25 | Family::Gemini3 if name.contains("vertex") || name.contains("publishers/") => {
                Style::GeminiBare
            }
            Family::Gemini20 => Style::GeminiBare,
            Family::Gemini25 => Style::Gemini25,
            Family::Gemini3 => Style::Gemini3,
            Family::Llama => Style::Llama,
            Family::Qwen => Style::Qwen,
        };
        Self { style, name, version }
    }

    pub(super) fn of_request(protocol: Protocol, request: &Request) -> Self {
        let model = Self::new(protocol, &request.model);
        let is_signed_by_vertex = || request.history().filter_map(signature).any(is_from_vertex);
        model.on_vertex().filter(|_| is_signed_by_vertex()).unwrap_or(model)
    }

    /// The same model on Vertex AI, if it is counted otherwise there.
    pub(super) fn on_vertex(&self) -> Option<Self> {
        matches!(self.style, Style::Gemini25 | Style::Gemini3)
            .then(|| Self { style: Style::GeminiBare, ..self.clone() })
    }

    /// The size of the instructions that come with any tool, where it is not fitted. Claude's are from
    /// Anthropic's pricing page, and open models' are read off a few bills of each.
    pub(super) fn tool_preamble(&self, is_forced: bool) -> usize {
        let is = |word| self.name.contains(word);
        match self.style.notation() {
            Notation::TypeScript | Notation::Gemini => 0,
            Notation::Json if is("stral") || is("mixtral") => 5,
            Notation::Json if is("deepseek") || is("grok") => 200,
            Notation::Json => 60,
            Notation::Claude if is_forced => self.claude_preambles().1,
            Notation::Claude => self.claude_preambles().0,
        }
    }

    /// When the model is free to answer in words, and when it must call a tool.
    fn claude_preambles(&self) -> (usize, usize) {
        let is = |word| self.name.contains(word);
        match self.version {
            (..=3, _) if is("haiku") => (264, 340),
            (..=3, _) if is("opus") => (530, 281),
            (..=3, 0) => (159, 235),
            (..=3, _) if is("20240620") => (294, 261),
            (..=3, _) => (346, 313),
            (4, ..=4) => (313, 315),
            (4, 5) => (496, 588),
            (4, 6) => (497, 589),
            (4, 7) => (675, 804),
            (4, _) => (290, 410),
            (5, 0) if is("sonnet") => (354, 474),
            _ => (286, 406),
        }
    }

    /// Whether switching off parallel calls changes the preamble. Only the long preambles of Claude
    /// have a passage on them.
    pub(super) fn mentions_parallel_calls(&self) -> bool {
        self.style.notation() != Notation::Claude || ((4, 5)..=(4, 7)).contains(&self.version)
    }

    /// Most models read their reasoning only until the user speaks again.
    pub(super) fn replayed(&self, in_current_turn: bool) -> Replayed {
        let kept_from = |version: Version| in_current_turn || self.version >= version;
        let both = |is_billed| (is_billed, is_billed);
        let (text, signature) = match self.style {
            Style::Gpt5Chat if self.name.contains("oss") => (in_current_turn, false),
            Style::Gpt35 | Style::Gpt4oChat | Style::Gpt4oResponses | Style::Gpt5Chat => both(false),
            Style::Gpt5Responses => both(kept_from((5, 6))),
            Style::Claude if self.name.contains("opus") => both(kept_from((4, 5))),
            Style::Claude | Style::Claude47 => both(kept_from((4, 6))),
            Style::GeminiBare => (false, self.version == (2, 5)),
            Style::Gemini25 => (true, false),
            Style::Gemini3 => (true, kept_from((3, 5))),
            Style::Llama | Style::Qwen => (in_current_turn, false),
        };
        Replayed { text, signature }
    }

    /// Claude carries on from a last turn of its own, which so needs no framing.
    pub(super) fn continues(&self, last: &Message) -> bool {
        last.role == Role::Assistant && self.style.notation() == Notation::Claude
    }

    /// How much of `signature` is the reasoning rather than its envelope.
    pub(super) fn sealed_length(&self, signature: &str) -> Option<usize> {
        signature.len().checked_sub(match self.style.notation() {
            // OpenAI's open with their date, and the envelope has been larger since about May 2026.
            Notation::TypeScript if signature >= "gAAAAABq" => 1_150,
            Notation::TypeScript => 900,
            Notation::Claude => 350,
            Notation::Gemini | Notation::Json => 80,
        })
    }
}

pub(super) fn signature(part: &Part) -> Option<&str> {
    match part {
        Part::Reasoning(reasoning) => reasoning.signature.as_deref(),
        Part::Call(call) => call.signature.as_deref(),
        _ => None,
    }
}

/// A signature opens with the id of the key that sealed it, and Vertex AI has its own key. These are
/// that id in base64, at the two alignments that occur.
pub(super) fn is_from_vertex(signature: &str) -> bool {
    signature.get(..12).is_some_and(|head| head.contains("AY89a1") || head.contains("Bjz1rX"))
}
