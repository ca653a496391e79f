//! The assumptions and warnings of a sweep's runs, each once.

use indexmap::IndexMap;
use toolfare_results::Assumption;

use super::{Over, Run};
use crate::scenario::Override;

/// A run, and the swept settings that it ran under.
type Placed<'a> = (&'a [Override], &'a Run);

/// The first of the notes that differ only in their numbers.
#[derive(Clone, Copy)]
struct First<'a> {
    key: &'a str,
    text: &'a str,
    settings: &'a [Override],
    varies: bool,
}

impl First<'_> {
    fn place(&self) -> String {
        Vec::from_iter(self.settings.iter().map(Override::to_string)).join(" ")
    }
}

pub(super) fn assumptions(runs: &[Placed<'_>]) -> Vec<Assumption> {
    let all = runs.iter().flat_map(|&(settings, run)| {
        run.assumptions.iter().map(move |it| First { key: &it.key, text: &it.text, settings, varies: false })
    });
    let assumption = |first: First<'_>| Assumption {
        key: first.key.to_owned(),
        text: match first.varies {
            true => format!("At {}, and alike elsewhere: {}", first.place(), first.text),
            false => first.text.to_owned(),
        },
    };
    firsts(all).map(assumption).collect()
}

/// One that does not hold at every point says where it starts.
pub(super) fn warnings(runs: &[Placed<'_>]) -> Vec<String> {
    let all = runs.iter().flat_map(|&(settings, run)| {
        run.warnings.iter().map(move |text| First { key: "", text, settings, varies: false })
    });
    let warning = |first: First<'_>| {
        let mut points = runs.chunk_by(|a, b| std::ptr::eq(a.0, b.0));
        match points.all(|point| point.iter().any(|(_, run)| run.warnings.iter().any(|it| it == first.text)))
        {
            true => first.text.to_owned(),
            false => format!("{} (first at {})", first.text, first.place()),
        }
    };
    firsts(all).map(warning).collect()
}

fn firsts<'a>(notes: impl Iterator<Item = First<'a>>) -> impl Iterator<Item = First<'a>> {
    let mut firsts = IndexMap::new();
    for note in notes {
        // Without numbers, and without the plurals that follow them.
        let pattern = note.text.replace(|character| matches!(character, '0'..='9' | ',' | 's'), "");
        let first = firsts.entry((note.key, pattern)).or_insert(note);
        first.varies |= first.text != note.text;
    }
    firsts.into_values()
}

/// A warning for each key whose values all give the same figures. `runs` are in the order of the grid.
pub(super) fn idle_keys(over: &[Over], runs: &[Run]) -> Vec<String> {
    let is_alike = |(a, b): (&Run, &Run)| a.measured == b.measured;
    let (mut warnings, mut span) = (Vec::new(), runs.len());
    for over in over {
        let stride = span / over.settings.len();
        if stride < span && runs.chunks(span).all(|line| line.iter().zip(&line[stride..]).all(is_alike)) {
            let key = over.key();
            let cause = match key.starts_with("load.") {
                true => "a sweep runs each conversation alone, so use `load` or `plan`",
                false => "try others, or check whether it needs another key to be set",
            };
            warnings.push(format!("`{key}` changes no figure at these values; {cause}"));
        }
        span = stride;
    }
    warnings
}
