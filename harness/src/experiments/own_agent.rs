//! Runs the user's own agent against the mock.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::net::Ipv4Addr;
use std::process::Command;
use std::sync::Arc;

use jiff::Timestamp;
use toolfare_mock_providers::{Call, Provider, ProviderConfig, QuotaConfig, TOOL_RESULTS_PATH};
use toolfare_reports::analysis::gate::{describe_stray, describe_withdrawn};
use toolfare_reports::format;
use toolfare_results::{Keep, Outcome, Requests, RunResult, VariantResult, WallClock, Withdrawn};
use toolfare_wire::{Protocol, Request};

use super::host::{Host, only_variant};
use crate::accounting::{SteadyTraffic, Window};
use crate::engine::Played;
use crate::engine::child::{self, Exit, Signals};
use crate::engine::hosted::{
    Book, Copies, Expected, Ledger, Observed, listen, real_clock, seconds_between, withdrawn,
};
use crate::failure::Failure;
use crate::output;
use crate::progress::Progress;
use crate::scenario::{Scenario, Variant};

/// Linux refuses to start a program that is given a variable of 128 KiB.
const MAX_VARIABLE_BYTES: usize = 100_000;

/// The user's command, and how to run it.
pub(crate) struct OwnAgent<'a> {
    pub command: &'a [OsString],
    /// Wait out the provider's latency.
    pub wait: bool,
    /// Run the command once for each conversation.
    pub each: bool,
    /// How often to run it all, for its time and memory.
    pub repeats: u32,
    pub keep_off_stdout: bool,
    pub keep: Keep,
}

/// What running the command showed.
pub(crate) struct Measured {
    pub result: RunResult,
    /// Why the run failed, the first difference first; empty if it did not.
    problems: Vec<String>,
}

impl Measured {
    /// Whether the agent did something other than its recordings, as opposed to not running at all.
    pub(crate) fn has_changed(&self) -> bool {
        let has_changed = |variant: &VariantResult| {
            let Requests { answered, diverged, .. } = variant.requests.clone().unwrap_or_default();
            let stopped = [Outcome::Diverged, Outcome::BudgetExhausted].map(|it| variant.outcomes.get(it));
            diverged > 0 || (answered > 0 && stopped != [0, 0])
        };
        !self.result.partial && self.result.variants.iter().any(has_changed)
    }

    pub(crate) fn verdict(&self) -> Result<(), Failure> {
        const SHOWN: usize = 5;
        let rest = self.problems.len().checked_sub(SHOWN).filter(|rest| *rest > 0);
        let rest = rest.map(|rest| format!("and {rest} more in the result file"));
        let lines: Vec<String> = self.problems.iter().take(SHOWN).cloned().chain(rest).collect();
        if lines.is_empty() { Ok(()) } else { Err(Failure::Run(lines.join("\n"))) }
    }
}

/// What the runs of the command have shown so far.
#[derive(Default)]
struct Findings {
    conversations: Vec<Held>,
    requests: Requests,
    problems: Vec<String>,
    warnings: Vec<String>,
    interrupted: bool,
}

/// One conversation that the command held.
struct Held {
    name: String,
    expected: Arc<Expected>,
    trips: Vec<Observed>,
    wall_clock: WallClock,
    /// How the command failed, if nothing else shows that.
    crash: Option<String>,
}

impl OwnAgent<'_> {
    /// The first run's result, with the time and memory of every run; or that of a run that failed.
    pub(crate) fn measure(&self, scenario: &Scenario) -> Result<Measured, Failure> {
        let mut first = self.measure_once(scenario, true)?;
        let mut clocks = Vec::from_iter(first.result.variants[0].wall_clock());
        for _ in (1..self.repeats).take_while(|_| first.problems.is_empty() && !first.result.partial) {
            let again = self.measure_once(scenario, false)?;
            if !again.problems.is_empty() || again.result.partial {
                return Ok(again);
            }
            clocks.extend(again.result.variants[0].wall_clock());
        }
        let variant = &mut first.result.variants[0];
        variant.trim(self.keep);
        if clocks.len() > 1 || variant.left_out.is_some() {
            variant.repeats = clocks;
        }
        Ok(first)
    }

    fn measure_once(&self, scenario: &Scenario, is_first: bool) -> Result<Measured, Failure> {
        let (mut findings, started) =
            (Findings::default(), super::relay::began().unwrap_or_else(Timestamp::now));
        let variant = self.variant(scenario, &mut findings.warnings)?;
        let Host { provider, all_expected, mut result, mut variant } =
            Host::new(scenario, &variant, self.wait)?;
        if is_first {
            warn_of_real_tools(&all_expected);
        }
        real_clock(async {
            let mut signals = Signals::catch()?;
            if !self.each {
                return self
                    .run_once(provider.clone(), all_expected.clone(), &mut signals, &mut findings)
                    .await;
            }
            for (trace, expected) in all_expected.iter().enumerate() {
                let provider = provider.alone(trace);
                let traces = [expected.script.trace.clone()];
                let all_expected = vec![Expected::clone(expected).for_provider(&provider, &traces, 0).into()];
                self.run_once(provider.into(), all_expected, &mut signals, &mut findings).await?;
                if findings.interrupted {
                    break;
                }
            }
            Ok(())
        })?;
        let Findings { mut conversations, requests, problems, warnings, interrupted } = findings;
        let window = Some(Window::new(started, Timestamp::now()));
        let steady = SteadyTraffic { provider: &provider, window };
        let _progress = Progress::start("counting what was sent", 0);
        let played = Vec::from_iter(conversations.iter_mut().map(Held::played));
        for counted in steady.count(&played, true) {
            let record = counted.add_to(&mut variant);
            variant.records.push(record);
        }
        let mut problems: Vec<String> = request_problems(&requests).chain(problems).collect();
        if let Some(refusal) = requests.first_refusal.as_ref().filter(|_| !problems.is_empty()) {
            problems.insert(1, format!("a request was turned away with {refusal}"));
        }
        variant.requests = Some(requests);
        result.variants.push(variant);
        result.warnings.extend(warnings);
        Ok(Measured { result: RunResult { partial: interrupted, ..result }, problems })
    }

    /// The scenario's one variant, without what cannot apply to this run.
    fn variant(&self, scenario: &Scenario, warnings: &mut Vec<String>) -> Result<Variant, Failure> {
        let mut variant = only_variant(scenario)?.clone();
        if let Some(key) = variant.change_to_requests() {
            return Err(Failure::Input(format!(
                "`{key}` changes requests, and your command sends its own. Make that change in the agent and leave \
                 the key out, or leave out the command to see what it would save"
            )));
        }
        let (empty, replayed): (Vec<_>, Vec<_>) =
            variant.traces.iter().cloned().partition(|trace| trace.usage_only || trace.trips.is_empty());
        variant.traces = replayed.into();
        for trace in empty {
            warnings.push(format!("{} is left out: it holds no content to replay", trace.name));
        }
        if variant.traces.is_empty() {
            let remedy =
                "give a recording with the content of model calls, or make one with `toolfare record`";
            return Err(Failure::Input(format!("there is nothing to replay to the command; {remedy}")));
        }
        if !self.wait && variant.config.provider.provisioned.take().is_some() {
            warnings.push("provider.provisioned applies only in real time, with --wait".into());
        }
        let ProviderConfig { quota, slots, max_queue, .. } = &mut variant.config.provider.stable;
        if !self.wait && (*quota != QuotaConfig::default() || slots.is_some()) {
            (*quota, *slots, *max_queue) = Default::default();
            warnings.push("provider.quota and provider.slots apply only in real time, with --wait".into());
        }
        Ok(variant)
    }

    async fn run_once(
        &self,
        provider: Arc<Provider>,
        all_expected: Vec<Arc<Expected>>,
        signals: &mut Signals,
        findings: &mut Findings,
    ) -> Result<(), Failure> {
        let server = listen((Ipv4Addr::LOCALHOST, 0).into())?;
        let command = self.command_for(&server.origin(), &all_expected)?;
        let copies = Vec::from_iter(all_expected.into_iter().map(Copies::new));
        let ledger = Arc::new(Ledger::new(copies, std::mem::take(&mut findings.requests), self.wait));
        let exit = tokio::select! {
            biased;
            never = server.serve(provider, ledger.clone()) => never,
            exit = child::run(command, signals) => exit?,
        };
        let (copies, requests) = ledger.close();
        findings.requests = requests;
        findings.add(copies, &exit);
        Ok(())
    }

    fn command_for(&self, origin: &str, all_expected: &[Arc<Expected>]) -> Result<Command, Failure> {
        let expected = &all_expected[0];
        let mut command = child::command(self.command, origin, &Protocol::ALL);
        child::keep_offline(&mut command, &Vec::from_iter(all_expected.iter().map(|it| &*it.script.trace)));
        command.env("TOOLFARE_TOOLS_URL", format!("{origin}{TOOL_RESULTS_PATH}"));
        if self.keep_off_stdout {
            command.stdout(std::io::stderr());
        }
        if self.each {
            let turns = serde_json::Value::from(expected.user_turns()).to_string();
            command.env("TOOLFARE_CONVERSATION", &expected.script.trace.name);
            child::feed(&mut command, &format!("{turns}\n"))
                .map_err(|error| Failure::Run(format!("cannot write a temporary file: {error}")))?;
            if turns.len() <= MAX_VARIABLE_BYTES {
                command.env("TOOLFARE_TURNS", turns);
            } else {
                output::warn("the user's turns are too long for TOOLFARE_TURNS; read them from stdin");
            }
        }
        Ok(command)
    }
}

/// Keeps every trip of one run of the command, with its request.
impl Book for Vec<Copies> {
    fn enter(&mut self, call: Call<'_>, observed: Observed) {
        let Some(place) = observed.answer.place else { return };
        let copies = &mut self[place.trace];
        let key = copies.assign(call, &observed);
        copies.add(key, Observed { request: Some(call.request.clone()), ..observed });
    }

    fn withdrawn_from(&self, request: &Request) -> Vec<Withdrawn> {
        withdrawn(self.iter().map(|copies| &*copies.expected.script.trace), request)
    }
}

impl Held {
    fn played(&mut self) -> Played<'_> {
        let mut played = self.expected.played(&mut self.trips);
        let ending = &mut played.ending;
        (ending.name, ending.wall_clock) = (self.name.clone(), Some(self.wall_clock));
        if self.crash.is_some() {
            (ending.outcome, ending.reason) = (Outcome::Failed, self.crash.clone());
        }
        played
    }
}

impl Findings {
    fn add(&mut self, traces: Vec<Copies>, exit: &Exit) {
        let mut held = Vec::new();
        for mut copies in traces {
            let (expected, conversations) = (copies.expected.clone(), conversations(&mut copies));
            let name = &expected.script.trace.name;
            if conversations[0].len() < expected.script.steps.len() {
                self.warnings.extend(expected.shadow_warning("use --each"));
            }
            for (trips, copy) in conversations.into_iter().zip(1..) {
                if trips.is_empty() && expected.shadowed {
                    continue;
                }
                let name = if copy == 1 { name.clone() } else { format!("{name} ({copy})") };
                let own_seconds = seconds_between(&trips);
                let wall_clock = WallClock { own_seconds, peak_memory_bytes: exit.peak_memory_bytes };
                held.push(Held { name, expected: expected.clone(), trips, wall_clock, crash: None });
            }
        }
        self.interrupted |= exit.interrupted;
        self.judge(&mut held, exit);
        self.conversations.append(&mut held);
    }

    /// Judges the conversations of one run of the command.
    fn judge(&mut self, held: &mut [Held], exit: &Exit) {
        let endings = Vec::from_iter(held.iter_mut().map(|held| held.played().ending));
        if let Some(problem) = exit.problem() {
            self.problems.push(match &endings[..] {
                [only] => format!("{}: {problem}", only.name),
                _ => problem.clone(),
            });
            // A result that is read later must not show a crashed agent as a sound one.
            let is_sound =
                endings.iter().all(|it| matches!(it.outcome, Outcome::Completed | Outcome::RecordingEnded));
            let begun = held.iter_mut().filter(|held| is_sound && !held.trips.is_empty());
            if let Some(latest) = begun.max_by_key(|held| held.trips.iter().map(|trip| trip.ended).max()) {
                latest.crash = Some(problem);
            }
        }
        let diverged = endings.iter().filter(|ending| ending.outcome == Outcome::Diverged);
        self.problems.extend(diverged.filter_map(|it| Some(format!("{}: {}", it.name, it.reason.as_ref()?))));
    }
}

/// A trace's conversations: one, even if empty, and one more for each time it was played again in
/// full. Trips that were only repeated are extra trips of the conversation before.
fn conversations(copies: &mut Copies) -> Vec<Vec<Observed>> {
    let mut all = vec![copies.take_oldest().map(|(_, trips)| trips).unwrap_or_default()];
    while let Some((_, trips)) = copies.take_oldest() {
        match all.last_mut() {
            Some(before) if copies.expected.first_unplayed(&trips).is_some() => before.extend(trips),
            _ => all.push(trips),
        }
    }
    all
}

fn request_problems(requests: &Requests) -> impl Iterator<Item = String> {
    let silent = (*requests == Requests::default()).then(|| {
        "the command sent the mock no request; does it set a base URL of its own, instead of reading \
         OPENAI_BASE_URL, ANTHROPIC_BASE_URL, GOOGLE_GEMINI_BASE_URL or OLLAMA_HOST?"
            .to_owned()
    });
    let strays = requests.strays.iter().map(|it| match describe_withdrawn(&it.withdrawn) {
        Some(tools) => tools,
        None => format!("{} ({})", it.difference, describe_stray(it)),
    });
    strays.chain(silent)
}

fn warn_of_real_tools(all_expected: &[Arc<Expected>]) {
    let trips = all_expected.iter().flat_map(|expected| &expected.script.trace.trips);
    let tools: BTreeSet<&str> =
        trips.flat_map(|trip| trip.reply.calls()).map(|it| it.name.as_str()).collect();
    if !tools.is_empty() {
        output::warn(&format!(
            "your tools really run: the replayed model will call {}. To stub them, fetch their recorded \
             results from $TOOLFARE_TOOLS_URL.",
            format::list(tools, usize::MAX)
        ));
    }
}
