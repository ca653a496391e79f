use crate::format::{number, percent};
use crate::notes::Notes;
use crate::words::*;
use crate::*;
pub trait RangeWords2: Sized {
    const TITLE: &str;
    fn notes(result: &RunResult) -> Notes;
    fn describe(&self) -> String;
}

impl RangeWords2 for Range {
    const TITLE: &str = "Best case to worst (the table gives the expected value)";

    fn notes(result: &RunResult) -> Notes {
        let note = |variant: &VariantResult| Some((variant.name.clone(), variant.range.as_ref()?.describe()));
        result.variants.iter().filter_map(note).collect()
    }

    fn describe(&self) -> String {
        let Self { best, worst, expected_completion, .. } = self;
        let span = |metric: Metric| {
            let [from, to] = [best, worst].map(|case| metric.format(case.mean(metric)));
            if from == to {
                format!("{} {from}", metric.label())
            } else {
                format!("{} {from} to {to}", metric.label())
            }
        };
        let mut text = Metric::MAIN.map(span).join("; ");
        if worst.completion < best.completion {
            text += &format!(
                ". Completion falls from {} to {} (expected {}), and a conversation that stops costs less: \
                 the worst case needs a budget of {}",
                percent(best.completion),
                percent(worst.completion),
                percent(*expected_completion),
                number(f64::from(worst.budget_needed)),
            );
        }
        text
    }
}
