//! Repairs the commonest slip in a model's program: a `callTool(` with no `await`.

const CALL: &str = "callTool(";

/// Puts `await` before each bare call outside comments, strings and template literals.
///
/// This is a text pass, as in UC AI, and not a parser: the caller runs the original where the
/// repaired text does not parse.
pub(super) fn repair(code: &str) -> String {
    let mut repaired = String::with_capacity(code.len());
    let mut rest = code;
    while let Some(first) = rest.chars().next() {
        if rest.starts_with(CALL) && is_bare(&repaired) {
            repaired.push_str("await ");
        }
        let (passed, after) = rest.split_at(opaque_length(rest).unwrap_or(first.len_utf8()));
        repaired.push_str(passed);
        rest = after;
    }
    repaired
}

fn is_bare(before: &str) -> bool {
    let is_member = before.ends_with('.') && !before.ends_with("...");
    let is_longer_name = before.ends_with(|last: char| last.is_alphanumeric() || matches!(last, '_' | '$'));
    !is_member && !is_longer_name && !before.trim_end().ends_with("await")
}

/// The length of the comment or literal that `text` starts with.
fn opaque_length(text: &str) -> Option<usize> {
    let length = match text.as_bytes() {
        [b'/', b'/', ..] => text.find('\n'),
        [b'/', b'*', ..] => text[2..].find("*/").map(|end| end + 4),
        [quote @ (b'"' | b'\'' | b'`'), inside @ ..] => closing(inside, *quote).map(|end| end + 2),
        _ => return None,
    };
    Some(length.unwrap_or(text.len()))
}

fn closing(inside: &[u8], quote: u8) -> Option<usize> {
    let mut escaped = false;
    inside.iter().position(|&byte| {
        let closes = byte == quote && !escaped;
        escaped = byte == b'\\' && !escaped;
        closes
    })
}

#[cfg(test)]
mod tests {
    use super::repair;

    #[test]
    fn bare_calls_are_awaited() {
        assert_eq!(
            repair("callTool('é'); é=[...callTool(b)]"),
            "await callTool('é'); é=[...await callTool(b)]"
        );
        assert_eq!(repair(r#""\\"; /**/callTool(a)"#), r#""\\"; /**/await callTool(a)"#);
        assert_eq!(repair("// it's\ncallTool(a)"), "// it's\nawait callTool(a)");
    }

    #[test]
    fn everything_else_is_left_alone() {
        for code in [
            "await  callTool(a)",
            "x.callTool(a); recallTool(a); $callTool(a)",
            "// callTool(a)",
            "/*/ callTool(a) */",
            r#"'callTool(' + "\"callTool(" + `${callTool(a)}`"#,
            "'unclosed callTool(",
        ] {
            assert_eq!(repair(code), code);
        }
    }
}
