//! Input tokens by source, as stacked bars.

use toolfare_results::{Basis, Metric, Outcome, RunResult, Source, SourceKind, VariantResult};

use crate::analysis::run::cut_short;
use crate::analysis::sources::{SourceKey, Split};
use crate::document::plot::{Axis, Bar, Chart, Colour, Plot, Quantity};
use crate::document::remarks::source_name;
use crate::document::{AS_A_TABLE, Block, Table, fold, when};
use crate::format::{list, number, percent};

/// The tools with the most result tokens get one of these each, and the rest share a colour.
const TOOL_COLOURS: [Colour; 3] = [Colour::ORANGE, Colour::RED, Colour::YELLOW];

/// The series of a chart.
pub(super) struct Stacks {
    /// In the order of a prompt. The results of the remaining tools have an empty name.
    keys: Vec<SourceKey>,
    /// The tool that has each of `TOOL_COLOURS`.
    tools: [Option<String>; 3],
}

impl Stacks {
    pub(super) fn of_run(result: &RunResult) -> Self {
        Self::new(&result.variants.iter().flat_map(|variant| Split::of_variant(variant).0).collect(), None)
    }

    /// Colours are those of `like`, unless it has none for the largest tool here.
    pub(super) fn new(split: &Split, like: Option<&Self>) -> Self {
        let results =
            split.largest_first().into_iter().filter(|((kind, _), _)| *kind == SourceKind::ToolResult);
        let mut named = results.map(|((_, tool), _)| tool).filter(|it| !it.is_empty());
        let own = TOOL_COLOURS.map(|_| named.next());
        let tools =
            like.map(|like| like.tools.clone()).filter(|tools| tools.contains(&own[0])).unwrap_or(own);
        let stacks = Self { keys: Vec::new(), tools };
        let mut keys = Vec::from_iter(stacks.pooled(split).0.into_keys());
        keys.sort_by_key(|(kind, tool)| (*kind, stacks.slot(tool).unwrap_or(usize::MAX)));
        Self { keys, ..stacks }
    }

    pub(super) fn series(&self) -> Vec<(String, Colour)> {
        let entry = |key @ (kind, tool): &SourceKey| {
            let colour = match (kind, self.slot(tool)) {
                (_, Some(slot)) => TOOL_COLOURS[slot],
                (SourceKind::ToolResult, None) => return ("other tool results".into(), Colour::BROWN),
                (SourceKind::Overhead, _) if tool.is_empty() => Colour::GREY,
                (SourceKind::ToolDefinition, _) => Colour::BLUE,
                (SourceKind::System, _) => Colour::SKY,
                (SourceKind::Memory, _) => Colour::PINK,
                (SourceKind::User, _) => Colour::INK,
                (SourceKind::ModelOutput, _) => Colour::GREEN,
                (SourceKind::Overhead | SourceKind::Unknown, _) => Colour::SLATE,
            };
            (source_name(key), colour)
        };
        self.keys.iter().map(entry).collect()
    }

    /// Each series, in order, with its tokens.
    pub(super) fn parts(&self, split: &Split) -> Vec<(usize, f64)> {
        let pooled = self.pooled(split).0;
        self.keys.iter().map(|key| pooled.get(key).copied().unwrap_or(0.0)).enumerate().collect()
    }

    fn slot(&self, tool: &str) -> Option<usize> {
        self.tools.iter().position(|coloured| coloured.as_deref() == Some(tool))
    }

    fn pooled(&self, split: &Split) -> Split {
        let pool = |(kind, tool): &SourceKey| match tool.as_str() {
            Source::UNEXPLAINED | Source::UNRECORDED_TOOLS => (*kind, Source::UNEXPLAINED.into()),
            _ => (*kind, when(self.slot(tool).is_some(), tool)),
        };
        split.0.iter().map(|(key, &tokens)| (pool(key), tokens)).collect()
    }
}

pub(super) fn blocks(result: &RunResult) -> Vec<Block> {
    let stacks = Stacks::of_run(result);
    let series = stacks.series();
    let splits = result.variants.iter().map(|variant| (variant, Split::of_variant(variant)));
    let splits = Vec::from_iter(splits.filter(|(_, split)| split.total() > 0.0));
    let bar = |(variant, split): &(&VariantResult, Split)| {
        let some = when(variant.outcomes.get(Outcome::Completed) > 0, "some ");
        let unfinished = when(cut_short(variant), format!(", {some}unfinished"));
        Bar::stacked(&variant.name, stacks.parts(split), number(split.total()) + &unfinished)
    };
    let axis = Axis::new("input tokens a conversation", Quantity::Count);
    let bars = match &splits[..] {
        [] => return Vec::new(),
        [(_, only)] => unstacked(axis, &series, stacks.parts(only)),
        several => Chart::bars(axis, &series, several.iter().map(bar)),
    };
    let table = Table::of(splits.iter().map(|(variant, split)| (&variant.name, stacks.parts(split))))
        .name("variant", |(name, _)| name.as_str())
        .numbers(series.iter().map(|(name, _)| name).zip(0..), |(_, parts), &at: &usize| number(parts[at].1))
        .noted(note(result));
    let plot = Plot::new("Input tokens by source", note(result), bars);
    vec![Block::Plots(vec![plot]), fold(AS_A_TABLE, [table])]
}

/// A lone stacked bar reads better as a bar for each part, largest first.
fn unstacked(axis: Axis, series: &[(String, Colour)], mut parts: Vec<(usize, f64)>) -> Chart {
    parts.sort_by(|a, b| b.1.total_cmp(&a.1));
    let total: f64 = parts.iter().map(|part| part.1).sum();
    let bar = |(index, tokens): (usize, f64)| {
        let text = format!("{} ({})", number(tokens), percent(tokens / total));
        Bar::stacked(&series[index].0, [(index, tokens)], text)
    };
    let unnamed = Vec::from_iter(series.iter().map(|&(_, colour)| ("", colour)));
    Chart::bars(axis, &unnamed, parts.into_iter().map(bar))
}

fn note(result: &RunResult) -> String {
    let bases = match list(super::bases(result, Metric::InputTokens).iter().map(Basis::to_string), 3) {
        totals if totals == Basis::Recounted.to_string() => "Recounted.".into(),
        totals => format!("Totals are {totals}; their split is recounted."),
    };
    let kept = when(!result.ran().all(Split::covers), ", with each trace counted once");
    format!("All trips of a conversation{kept}. {bases}")
}
