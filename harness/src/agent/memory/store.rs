//! The files, and the six commands on them.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::path::Path;
use super::{Failure, lines};

pub(crate) const MAX_FILES: usize = 1_000;
const MAX_FILE_CHARACTERS: usize = 100_000;
const LISTED_LEVELS: usize = 2;

#[derive(Deserialize)]
#[serde(tag = "command", rename_all = "snake_case")]
enum Command {
    View { path: Path, view_range: Option<[i64; 2]> },
    Create { path: Path, file_text: String },
    StrReplace { path: Path, old_str: String, new_str: Option<String> },
    Insert { path: Path, insert_line: i64, insert_text: String },
    Delete { path: Path },
    Rename { old_path: Path, new_path: Path },
}

/// A directory exists while it holds a file; the root always does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Store {
    files: BTreeMap<Path, String>,
}

impl Store {
    /// A store that starts with these texts, by path.
    pub(crate) fn with_files(files: &BTreeMap<String, String>) -> Result<Self, String> {
        let mut store = Self::default();
        for (path, text) in files {
            store.write(&path.clone().try_into()?, text.clone()).map_err(|failure| match failure {
                Failure::Refused(reason) | Failure::NoReplacement(reason) => reason,
            })?;
        }
        Ok(store)
    }

    /// Runs the command in a call's JSON `arguments`. A failure is a result too, and changes nothing.
    pub(crate) fn execute(&mut self, arguments: &str) -> String {
        serde_json::from_str(arguments)
            .map_err(|error| Failure::Refused(error.to_string()))
            .and_then(|command| self.apply(command))
            .unwrap_or_else(|failure| failure.to_string())
    }

    fn apply(&mut self, command: Command) -> Result<String, Failure> {
        match command {
            Command::View { path, view_range } => match self.files.get(&path) {
                Some(text) => Ok(format!(
                    "The file {path} contains these numbered lines:{}\n",
                    lines::view(text, view_range)?
                )),
                None => self.list(&path),
            },
            Command::Create { path, file_text } => {
                self.write(&path, file_text)?;
                Ok(format!("The file has been written to: {path}"))
            }
            Command::StrReplace { path, old_str, new_str } => {
                let (edited, snippet) =
                    lines::replace(self.read(&path)?, &old_str, &new_str.unwrap_or_default())?;
                self.write(&path, edited)?;
                Ok(format!("The file was edited. It now has:{snippet}"))
            }
            Command::Insert { path, insert_line, insert_text } => {
                self.write(&path, lines::insert(self.read(&path)?, insert_line, &insert_text)?)?;
                Ok(format!("The text was inserted in {path}."))
            }
            Command::Delete { path } => {
                self.check_removable(&path)?;
                self.files.retain(|file, _| !path.holds(file));
                Ok(format!("Removed from memory: {path}"))
            }
            Command::Rename { old_path, new_path } => {
                self.rename(&old_path, &new_path)?;
                Ok(format!("Moved {old_path} to its new path, {new_path}."))
            }
        }
    }

    fn exists(&self, path: &Path) -> bool {
        path.is_root() || self.files.keys().any(|file| path.holds(file))
    }

    fn read(&self, path: &Path) -> Result<&str, Failure> {
        let text =
            self.files.get(path).ok_or_else(|| Failure::Refused(format!("there is no file {path}.")))?;
        Ok(text)
    }

    fn list(&self, directory: &Path) -> Result<String, Failure> {
        self.check_exists(directory)?;
        let name = directory.to_string();
        let mut sizes = BTreeMap::from([(name.as_str(), 0)]);
        for (file, text) in self.files.iter().filter(|(file, _)| directory.holds(file)) {
            for entry in directory.steps_to(file).take(1 + LISTED_LEVELS) {
                *sizes.entry(entry).or_default() += text.len();
            }
        }
        let entries: String = sizes.iter().map(|(entry, size)| format!("\n{size}B\t{entry}")).collect();
        Ok(format!("The files and directories in {directory}, two levels deep, and sizes:{entries}"))
    }

    fn write(&mut self, path: &Path, text: String) -> Result<(), Failure> {
        refuse_if(text.chars().count() > MAX_FILE_CHARACTERS, || {
            format!("{path} would be longer than {MAX_FILE_CHARACTERS} characters.")
        })?;
        if !self.files.contains_key(path) {
            self.check_vacant(path)?;
            refuse_if(self.files.len() >= MAX_FILES, || {
                format!("there is no room for {path}: memory holds at most {MAX_FILES} files.")
            })?;
        }
        self.files.insert(path.clone(), text);
        Ok(())
    }

    fn rename(&mut self, from: &Path, to: &Path) -> Result<(), Failure> {
        self.check_removable(from)?;
        self.check_vacant(to)?;
        refuse_if(from.holds(to), || format!("{from} cannot be moved into itself."))?;
        let moving: Vec<_> = self.files.extract_if(.., |file, _| from.holds(file)).collect();
        self.files.extend(moving.into_iter().map(|(file, text)| (file.moved(from, to), text)));
        Ok(())
    }

    fn check_exists(&self, path: &Path) -> Result<(), Failure> {
        refuse_if(!self.exists(path), || format!("{path} does not exist."))
    }

    fn check_removable(&self, path: &Path) -> Result<(), Failure> {
        refuse_if(path.is_root(), || format!("{path} itself cannot be deleted or renamed."))?;
        self.check_exists(path)
    }

    fn check_vacant(&self, path: &Path) -> Result<(), Failure> {
        refuse_if(self.exists(path), || format!("{path} already exists."))?;
        refuse_if(self.files.keys().any(|file| file.holds(path)), || {
            format!("{path} would lie inside a file.")
        })
    }
}

fn refuse_if(condition: bool, reason: impl FnOnce() -> String) -> Result<(), Failure> {
    if condition { Err(Failure::Refused(reason())) } else { Ok(()) }
}
