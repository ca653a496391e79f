//! A git repository's address as a CI runner can fetch it. The build script shares this file.

/// Leaves out any user, password and query, and asks by HTTPS for what a person fetches by SSH.
pub(crate) fn of(typed: &str) -> String {
    if typed.starts_with("file://") {
        return typed.into();
    }
    if std::path::Path::new(typed).is_absolute() {
        return format!("file://{typed}");
    }
    let (scheme, rest) = typed.split_once("://").unwrap_or(("", typed));
    let rest = rest.rsplit('@').next().and_then(|rest| rest.split('?').next()).unwrap_or_default();
    let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
    match (scheme, host.split_once(':')) {
        ("", Some(_)) => format!("https://{}", rest.replacen(':', "/", 1)),
        // As GitHub's `uses:` names it.
        ("", None) if !host.contains('.') => format!("https://github.com/{rest}"),
        ("ssh", Some((host, _port))) => format!("https://{host}/{path}"),
        ("" | "ssh", None) => format!("https://{rest}"),
        _ => format!("{scheme}://{rest}"),
    }
}
