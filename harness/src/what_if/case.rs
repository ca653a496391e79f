//! How well derived programs may go. The defaults come from UC AI's three published code-mode runs.

use crate::scenario::{AgentConfig, ProgramCase};

/// Three of about six programs in those runs failed or were wrong.
const FAILURE_RATE: f64 = 0.5;
/// One more than in the worst published run.
const MAX_FAILURES: u32 = 3;
const PROGRAM_TOKENS: u32 = 700;
const RESULT_TOKENS: u32 = 300;
const SIZE_SPREAD: f64 = 0.2;
const BEST_ANSWER_TOKENS: u32 = 250;

/// One way in which writing programs goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Case {
    /// Programs that fail ahead of each one that works.
    pub(super) failures: u32,
    pub(super) hides_tools: bool,
    pub(super) program_tokens: u64,
    pub(super) result_tokens: u64,
    /// The answer after a program is cut to this length.
    pub(super) answer_tokens: Option<u64>,
    /// Its records are kept, so its programs run in the engine.
    pub is_shown: bool,
}

/// All the cases that a configuration allows.
pub(crate) struct Cases {
    pub(super) failure_rate: f64,
    pub max_failures: u32,
    pub(super) size_spread: f64,
    pub(super) best_answer_tokens: u64,
    hides_tools: Option<bool>,
    pinned: ProgramCase,
    plain: Case,
}

impl Cases {
    pub(crate) fn of(config: &AgentConfig) -> Self {
        let plain = Case {
            failures: 0,
            hides_tools: config.program_hides_tools == Some(true),
            program_tokens: config.program_tokens.map_or(PROGRAM_TOKENS, |set| set.0).into(),
            result_tokens: config.program_result_tokens.map_or(RESULT_TOKENS, |set| set.0).into(),
            answer_tokens: None,
            is_shown: false,
        };
        Self {
            failure_rate: config.program_failure_rate.map_or(FAILURE_RATE, |set| set.0),
            max_failures: config.program_max_failures.map_or(MAX_FAILURES, |set| set.0),
            size_spread: config.program_size_spread.map_or(SIZE_SPREAD, |set| set.0),
            best_answer_tokens: config
                .program_best_answer_tokens
                .map_or(BEST_ANSWER_TOKENS, |set| set.0)
                .into(),
            hides_tools: config.program_hides_tools,
            pinned: config.program_case,
            plain,
        }
    }

    pub(crate) fn is_pinned(&self) -> bool {
        self.pinned != ProgramCase::Expected
    }

    pub(crate) fn shown(&self) -> Case {
        Case { is_shown: true, ..self.nearest() }
    }

    /// The pinned case, or else the one nearest to the expected number of failures.
    pub(crate) fn nearest(&self) -> Case {
        let expected: f64 = self.chances().map(|(case, chance)| f64::from(case.failures) * chance).sum();
        match self.pinned {
            ProgramCase::Expected => Case { failures: expected.round() as u32, ..self.plain },
            ProgramCase::Best => self.best(),
            ProgramCase::Worst => self.worst(),
        }
    }

    /// Each possible number of failures with its probability. Attempts are independent, and the one
    /// after the last allowed failure works.
    pub(crate) fn chances(&self) -> impl DoubleEndedIterator<Item = (Case, f64)> {
        let with_chance = |failures: u32| {
            let then_works = if failures < self.max_failures { 1.0 - self.failure_rate } else { 1.0 };
            (Case { failures, ..self.plain }, self.failure_rate.powi(failures as i32) * then_works)
        };
        (0..=self.max_failures).map(with_chance).filter(|&(_, chance)| chance > 0.0)
    }

    pub(crate) fn best(&self) -> Case {
        let luckiest = self.chances().next().map_or(self.plain, |(case, _)| case);
        Case {
            hides_tools: self.hides_tools.unwrap_or(true),
            answer_tokens: Some(self.best_answer_tokens),
            ..luckiest.scaled(1.0 - self.size_spread)
        }
    }

    pub(crate) fn worst(&self) -> Case {
        self.chances().next_back().map_or(self.plain, |(case, _)| case).scaled(1.0 + self.size_spread)
    }
}

impl Case {
    fn scaled(self, factor: f64) -> Self {
        let scale = |tokens: u64| (tokens as f64 * factor).round() as u64;
        Self { program_tokens: scale(self.program_tokens), result_tokens: scale(self.result_tokens), ..self }
    }

    /// Whether the two give the same figures.
    pub(crate) fn is_like(self, other: Self) -> bool {
        Self { is_shown: other.is_shown, ..self } == other
    }
}
