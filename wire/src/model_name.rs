//! All that is read off a model's name.

/// Major and minor.
pub type Version = (u8, u8);
/// An alias without a number, such as `gemini-flash-latest`, is taken for a recent model.
const LATEST: Version = (u8::MAX, 0);

/// A name is read in two ways. Its family is a best guess, since every request needs some estimate: `sonnet`
/// and `gpt-oss` have one. A maker's cache and quota rules apply only to a name that states them plainly.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModelName {
    pub family: Family,
    /// The place in its family that its prompts are rendered by.
    pub generation: Version,
    /// Whose cache and quota rules it follows, wherever it is hosted.
    pub rules_of: Maker,
    /// The version that those rules go by.
    pub version: Version,
    lower_case: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Maker {
    OpenAi,
    Anthropic,
    Google,
    /// Of open models, which hosts serve alike.
    Other,
}

/// Models that share a tokenizer and a way of rendering prompts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

impl ModelName {
    /// Ignores letter case, and what hosts put around a name (`us.anthropic.claude-…-v1:0`).
    pub fn parse(name: &str) -> Self {
        let lower_case = name.to_ascii_lowercase();
        let (family, generation) = identify(&lower_case);
        let unprefixed = lower_case.rsplit('/').next().unwrap_or_default();
        let rules_of = Maker::named_in(unprefixed);
        Self { family, generation, rules_of, version: version(unprefixed), lower_case }
    }

    /// `word` is in lower case.
    pub fn has(&self, word: &str) -> bool {
        self.lower_case.contains(word)
    }
}

impl Maker {
    /// The maker whose series `name` states plainly, in lower case.
    pub fn named_in(name: &str) -> Self {
        if name.contains("claude") {
            Self::Anthropic
        } else if name.contains("gemini") {
            Self::Google
        } else if is_numbered(name, "o") || (name.contains("gpt-") && !name.contains("gpt-oss")) {
            Self::OpenAi
        } else {
            Self::Other
        }
    }
}

impl Family {
    pub fn of(model: &str) -> Self {
        ModelName::parse(model).family
    }

    /// `None` for an unknown family.
    pub fn maker(self) -> Option<Maker> {
        Some(match self {
            Self::Gpt35 | Self::Gpt4o | Self::Gpt5 => Maker::OpenAi,
            Self::Claude | Self::Claude47 => Maker::Anthropic,
            Self::Gemini20 | Self::Gemini25 | Self::Gemini3 => Maker::Google,
            Self::Llama | Self::Qwen => Maker::Other,
            Self::Unknown => return None,
        })
    }
}

fn identify(name: &str) -> (Family, Version) {
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let version_after = |word: &str| name.split_once(word).map(|(_, rest)| generation(rest));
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
fn generation(name: &str) -> Version {
    let name = name.trim_start_matches(|c: char| !c.is_ascii_digit());
    let mut numbers = name.split(['-', '.', '_']).map(|word| {
        let digits = word.bytes().take_while(u8::is_ascii_digit).count();
        word[..digits].parse::<u8>().ok().filter(|_| digits <= 2 && !word.ends_with(['k', 'b']))
    });
    numbers.next().flatten().map_or(LATEST, |major| (major, numbers.next().flatten().unwrap_or(0)))
}

/// Whether a name opens as OpenAI's own API writes them: `gpt-4o` and `o3`, but not `openai/gpt-4o`.
pub(crate) fn is_plain_openai_name(name: &str) -> bool {
    is_numbered(name, "gpt-") || is_numbered(name, "o")
}

fn is_numbered(name: &str, series: &str) -> bool {
    name.strip_prefix(series).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// The first two small numbers in a name: (4, 5) for `claude-haiku-4-5-20251001`, (5, 0) for `gpt-5-2025-08-07`.
fn version(name: &str) -> Version {
    let digit = |piece: &str| piece.trim_end_matches('o').parse::<u8>().ok().filter(|number| *number < 10);
    let mut pieces = name.split(['-', '.', '@', '_']).map(digit).skip_while(Option::is_none);
    (pieces.next().flatten().unwrap_or(0), pieces.next().flatten().unwrap_or(0))
}
