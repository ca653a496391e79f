//! A git repository's address as a CI runner can fetch it. The build script shares this file.

/// Leaves out any user and password, and asks by HTTPS for what a person fetches by SSH.
pub(crate) fn of(typed: &str) -> String {
    let (scheme, rest) = match typed.split_once("://") {
        Some(("file", _)) => return typed.into(),
        Some(parts) => parts,
        None if std::path::Path::new(typed).is_absolute() => return format!("file://{typed}"),
        None if typed.contains(':') => return of(&format!("ssh://{}", typed.replacen(':', "/", 1))),
        // As GitHub's `uses:` names it.
        None if !typed.split('/').next().is_some_and(|host| host.contains('.')) => {
            return format!("https://github.com/{typed}");
        }
        None => ("https", typed),
    };
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let host = authority.rsplit('@').next().unwrap_or(authority);
    match scheme {
        "ssh" => format!("https://{}/{path}", host.split(':').next().unwrap_or(host)),
        _ => format!("{scheme}://{host}/{path}"),
    }
}
