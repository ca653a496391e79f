//! A model's name as tables of published figures have it.

/// Without its host, date and revision, and with dashes for dots: `us.anthropic.claude-haiku-4-5-20251001-v1:0`
/// and `anthropic/claude-haiku-4.5` are both `claude-haiku-4-5`.
pub(crate) fn plain_name(name: &str) -> String {
    let lower = name.trim().rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    let unhosted = &lower[lower.find("claude-").or_else(|| lower.find("gpt-")).unwrap_or(0)..];
    let words = unhosted.split(['@', ':', '[']).next().unwrap_or_default().split(['-', '.', '_']);
    let is_revision = |word: &str| {
        matches!(word, "preview" | "latest" | "v1" | "v2")
            || (word.len() > 2 && word.bytes().all(|byte| byte.is_ascii_digit()))
    };
    Vec::from_iter(words.take_while(|word| !is_revision(word))).join("-")
}
