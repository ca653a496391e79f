//! Joins the results of a run that was split.

use std::collections::BTreeMap;

use toolfare_results::load::Setup;
use toolfare_results::{RunResult, ShardOf};

use crate::format::list;

/// Each result comes with the name by which an error calls it. Their order does not matter.
/// An error says which shard is missing, repeated or from another run.
pub fn merge_shards(results: Vec<(String, RunResult)>) -> Result<RunResult, String> {
    let mut shards: BTreeMap<u64, (String, ShardOf, RunResult)> = BTreeMap::new();
    for (name, mut result) in results {
        let Some(shard) = result.shard.take().filter(|shard| (1..=shard.count).contains(&shard.index)) else {
            return Err(format!("{name} is not a shard; make shards with `load --shard I/N`"));
        };
        if let Some((other, theirs, first)) = shards.values().next()
            && let Some(what) = difference((&shard, &result), (theirs, first))
        {
            return Err(format!("{name} and {other} are not shards of one run: they differ in {what}"));
        }
        if let Some((other, ..)) = shards.get(&shard.index) {
            return Err(format!("{other} and {name} are both shard {}; give each once", shard.index));
        }
        shards.insert(shard.index, (name, shard, result));
    }
    let count = shards.values().next().map_or(1, |(_, shard, _)| shard.count);
    let missing = (1..=count).filter(|index| !shards.contains_key(index)).take(1000).map(|it| it.to_string());
    let missing = list(missing, 10);
    let merged = shards
        .into_values()
        .map(|(.., result)| result)
        .reduce(RunResult::merged)
        .filter(|_| missing.is_empty());
    merged.ok_or_else(|| format!("missing shard {missing} of {count}; give the results of them all"))
}

fn difference(ours: (&ShardOf, &RunResult), theirs: (&ShardOf, &RunResult)) -> Option<&'static str> {
    let each = |result: &RunResult, part: fn(&Setup) -> Option<&String>| -> Vec<Option<String>> {
        result.variants.iter().map(|variant| part(&variant.load.as_ref()?.setup).cloned()).collect()
    };
    let names =
        |result: &RunResult| Vec::from_iter(result.variants.iter().map(|variant| variant.name.clone()));
    let differs = |part| each(ours.1, part) != each(theirs.1, part);
    let differences = [
        (ours.0.count != theirs.0.count, "the number of shards"),
        (ours.1.seed != theirs.1.seed, "the seed"),
        (ours.1.made_with != theirs.1.made_with, "the version of toolfare or its prices"),
        (names(ours.1) != names(theirs.1), "their variants"),
        (differs(|setup| Some(&setup.traffic)), "the traffic"),
        (differs(|setup| setup.url.as_ref()), "the URL"),
        (ours.0.start_at != theirs.0.start_at, "--start-at"),
        (ours.0.run != theirs.0.run, "their settings or traces, or the build of toolfare that ran them"),
    ];
    differences.into_iter().find(|(differs, _)| *differs).map(|(_, what)| what)
}
