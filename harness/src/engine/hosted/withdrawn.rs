//! Tells when a request fits no recording because a tool has gone, or has another name.

use toolfare_fixtures::Trace;
use toolfare_results::Withdrawn;
use toolfare_wire::{Request, Tool};

/// The tools that the request's agent had in the recordings, that the model calls there, and that are gone.
pub(crate) fn withdrawn<'a>(
    traces: impl Iterator<Item = &'a Trace> + Clone,
    request: &Request,
) -> Vec<Withdrawn> {
    let trips = || traces.clone().flat_map(|trace| &trace.trips);
    let mut prompts = Vec::from_iter(trips().map(|trip| &trip.prompt));
    prompts.dedup_by(|a, b| (&a.tools, &a.system) == (&b.tools, &b.system));
    let ranked = prompts.iter().filter_map(|prompt| {
        let (gone, added) = (not_in(&prompt.tools, &request.tools), not_in(&request.tools, &prompt.tools));
        let alike = gone.iter().filter(|old| added.iter().any(|new| has_same_description(old, new))).count();
        let kept = prompt.tools.len() - gone.len() + alike;
        let has_same_system = !request.system.is_empty() && prompt.system == request.system;
        let unlike = (gone.len() + added.len()).saturating_sub(2 * alike);
        let is_same_agent = has_same_system
            || kept > 0
            || (gone.len(), added.len()) == (1, 1) && prompt.system == request.system;
        is_same_agent.then_some(((!has_same_system, unlike, gone.len()), gone, added))
    });
    let Some((_, gone, added)) = ranked.min_by_key(|(distance, ..)| *distance) else { return Vec::new() };
    let successor = |old: &Tool| {
        let alike = |has_same: fn(&Tool, &Tool) -> bool| {
            let alike = Vec::from_iter(added.iter().filter(|new| has_same(old, new)));
            (alike.len() == 1).then(|| alike[0].name.to_string())
        };
        alike(has_same_description)
            .or_else(|| alike(|old, new| old.parameters == new.parameters))
            .or_else(|| alike(|_, _| true).filter(|_| gone.len() == 1))
    };
    let called =
        gone.iter().filter(|tool| trips().any(|trip| trip.reply.calls().any(|call| call.name == tool.name)));
    called.map(|tool| Withdrawn { tool: tool.name.to_string(), successor: successor(tool) }).collect()
}

fn not_in<'a>(ours: &'a [Tool], theirs: &[Tool]) -> Vec<&'a Tool> {
    ours.iter().filter(|tool| theirs.iter().all(|other| other.name != tool.name)).collect()
}

fn has_same_description(old: &Tool, new: &Tool) -> bool {
    !old.description.is_empty() && old.description == new.description
}
