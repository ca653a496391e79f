//! What runs tell of a server before anything is simulated.

use toolfare_results::benchmark::Run;
use toolfare_results::server::StepTimes;

/// Where a prompt's attention costs as much as the rest of reading it, in a usual model.
const ATTENTION_EQUALS_AT: f64 = 30_000.0;

/// Each time is a usual share of the most that the runs leave room for.
pub(super) fn first_guess(runs: &[Run]) -> StepTimes {
    let server_time = |run: &Run| Some(run.times()[2]? / run.under_way().max(1.0));
    let for_output_token = |run: &Run| Some(server_time(run)? / run.load.output_tokens);
    let step = least(runs, |run| run.times()[1]);
    let at_saturation = least(runs, |run| Some(server_time(run)? / read_tokens(run)));
    let prompt_token = (0.4 * for_read_token(runs)).min(0.5 * at_saturation);
    StepTimes {
        step: 0.7 * step,
        request: 0.1 * least(runs, for_output_token),
        doubling: 0.05 * step,
        context_token: 0.15 * least(runs, |run| Some(for_output_token(run)? / run.context_tokens())),
        prompt_step: 0.03 * step,
        prompt_token,
        token_pair: prompt_token / ATTENTION_EQUALS_AT,
        delay: 0.2 * least(runs, |run| run.times()[0]),
    }
}

/// A run in which requests waited to get into the batch, so the batch was as large as it can be.
pub(super) struct Queue {
    /// The mean number of requests in it.
    pub writing: f64,
    pub context_tokens: f64,
}

impl Queue {
    /// Of the runs whose first token is thrice as late as it need be, and a tenth of the whole time.
    pub(super) fn longest(runs: &[Run]) -> Option<Self> {
        let unqueued = for_read_token(runs);
        let queues = runs.iter().filter_map(|run| {
            let [Some(first), Some(each), Some(whole)] = run.times() else { return None };
            // By Little's law. A short run has fewer under way than it has clients.
            let served = run.measured.throughput_rps.map(|all| all / 1e3 / f64::from(run.load.replicas()));
            let writing =
                served.unwrap_or(run.under_way() / whole) * (each * run.load.output_tokens).min(whole);
            let queue = Self { writing, context_tokens: run.context_tokens() };
            (first > 3.0 * unqueued * read_tokens(run) && first > 0.1 * whole)
                .then_some((first / whole, queue))
        });
        queues.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, queue)| queue)
    }
}

/// The quickest first token, for each token that had to be read.
fn for_read_token(runs: &[Run]) -> f64 {
    least(runs, |run| Some(run.times()[0]? / read_tokens(run)))
}

fn read_tokens(run: &Run) -> f64 {
    (run.load.input_tokens - run.load.shared_prefix_tokens).max(1.0)
}

fn least(runs: &[Run], read: impl Fn(&Run) -> Option<f64>) -> f64 {
    runs.iter().filter_map(read).fold(f64::INFINITY, f64::min)
}
