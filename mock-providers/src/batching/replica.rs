//! One copy of the server. It works in steps: each gives every request that is writing one token, and
//! spends the rest of its budget on prompts, in the order of their arrival.
//!
//! Steps that read no prompt are summed as one stretch, so the work follows requests and not tokens.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use toolfare_results::server::ServerModel;

use super::memory::{Hold, Memory, Prefix};

pub(crate) struct Job {
    pub ticket: u64,
    pub input: u64,
    pub output: u64,
    pub prefix: Prefix,
}

/// What has become of a job. Times are seconds on the server's clock.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Served {
    pub ticket: u64,
    pub output: u64,
    pub arrived: f64,
    pub admitted: f64,
    pub cached: u64,
    pub first_token: f64,
    /// `None` while it writes.
    pub done: Option<f64>,
    /// The step that gives its last token.
    pub last_step: u64,
}

struct Running {
    served: Served,
    input: u64,
    hold: Hold,
}

/// The steps that are under way.
#[derive(Clone, Copy)]
struct Stretch {
    steps: u64,
    ends: f64,
}

pub(super) struct Replica {
    /// When the stretch began, and the steps before it.
    now: f64,
    steps: u64,
    stretch: Option<Stretch>,
    /// With their times of arrival.
    queue: VecDeque<(Job, f64)>,
    /// With how much of each prompt is read once the stretch ends. Only the last can be unfinished.
    reading: Vec<(Running, u64)>,
    /// The last step of each request that is writing, and its place in `seats`.
    writing: BinaryHeap<Reverse<(u64, usize)>>,
    seats: Vec<Option<Running>>,
    free_seats: Vec<usize>,
    /// The tokens in the contexts of those that are writing.
    context: u64,
    memory: Memory,
}

impl Replica {
    pub(super) fn new(model: &ServerModel) -> Self {
        Self {
            now: 0.0,
            steps: 0,
            stretch: None,
            queue: VecDeque::new(),
            reading: Vec::new(),
            writing: BinaryHeap::new(),
            seats: Vec::new(),
            free_seats: Vec::new(),
            context: 0,
            memory: Memory::new(model.kv_tokens),
        }
    }

    /// When to call [`Self::advance`]; `None` while there is nothing to do.
    pub(super) fn due(&self) -> Option<f64> {
        self.stretch.map(|stretch| stretch.ends)
    }

    /// `now` is not after [`Self::due`].
    pub(super) fn accept(&mut self, model: &ServerModel, now: f64, job: Job) {
        self.queue.push_back((job, now));
        if self.queue.len() == 1 && self.reading.is_empty() {
            self.stretch = self.without_prompts(model, now + model.ms.delay / 1e3);
        }
    }

    /// Takes a job out of the queue, and tells whether it was still there.
    pub(super) fn withdraw(&mut self, ticket: u64) -> bool {
        let at = self.queue.binary_search_by_key(&ticket, |(job, _)| job.ticket);
        at.is_ok_and(|at| self.queue.remove(at).is_some())
    }

    /// Ends the stretch and begins the next. A job is told of at its first token and at its last, or once
    /// if they are the same.
    pub(super) fn advance(&mut self, model: &ServerModel, tell: &mut impl FnMut(Served)) {
        let Some(Stretch { steps, ends }) = self.stretch else { return };
        (self.now, self.steps) = (ends, self.steps + steps);
        self.context += steps * self.writing.len() as u64;
        for (mut running, _) in self.reading.extract_if(.., |(running, read)| *read >= running.input) {
            running.served.first_token = ends;
            running.served.last_step = self.steps + running.served.output - 1;
            if running.served.output > 1 {
                tell(running.served);
            }
            self.context += running.input + 1;
            let seat = self.free_seats.pop().unwrap_or(self.seats.len());
            self.seats.resize_with(self.seats.len().max(seat + 1), || None);
            self.writing.push(Reverse((running.served.last_step, seat)));
            self.seats[seat] = Some(running);
        }
        while let Some(&Reverse((last_step, seat))) = self.writing.peek()
            && last_step <= self.steps
        {
            self.writing.pop();
            self.free_seats.push(seat);
            let Running { served, input, hold } = self.seats[seat].take().expect("a writer has a seat");
            self.context -= input + served.output;
            self.memory.release(hold);
            tell(Served { done: Some(ends), ..served });
        }
        self.stretch = self.with_prompts(model).or_else(|| {
            let ready = self.queue.front().map(|(_, arrived)| arrived + model.ms.delay / 1e3);
            // One that is ready and was not admitted must wait for a request to end.
            self.without_prompts(model, ready.filter(|at| *at > self.now).unwrap_or(f64::INFINITY))
        });
    }

    /// When `last_step` will end, if steps go on as they are now. `None` once it has.
    pub(super) fn expected_end(&self, model: &ServerModel, last_step: u64) -> Option<f64> {
        let Stretch { steps, ends } = self.stretch.filter(|_| last_step > self.steps)?;
        Some(ends + last_step.saturating_sub(self.steps + steps) as f64 * self.writing_step(model))
    }

    fn writing_step(&self, model: &ServerModel) -> f64 {
        model.ms.writing(self.writing.len() as f64, self.context as f64)
    }

    /// One step, if there is a prompt to read.
    fn with_prompts(&mut self, model: &ServerModel) -> Option<Stretch> {
        let mut budget = model.step_tokens.saturating_sub(self.writing.len() as u64).max(1);
        let mut seconds = 0.0;
        let mut is_unfinished = !self.reading.is_empty();
        while budget > 0 && (std::mem::take(&mut is_unfinished) || self.admit(model).is_some()) {
            let (running, read) = self.reading.last_mut()?;
            let chunk = budget.min(running.input - *read);
            seconds += model.ms.reading(*read as f64, (*read + chunk) as f64);
            (*read, budget) = (*read + chunk, budget - chunk);
        }
        let ends = || self.now + self.writing_step(model) + model.ms.prompt_step / 1e3 + seconds;
        (!self.reading.is_empty()).then(|| Stretch { steps: 1, ends: ends() })
    }

    fn admit(&mut self, model: &ServerModel) -> Option<()> {
        let (job, arrived) = self.queue.front()?;
        let running = self.reading.len() + self.writing.len();
        if arrived + model.ms.delay / 1e3 > self.now
            || model.max_running.is_some_and(|most| running >= most as usize)
        {
            return None;
        }
        let (hold, cached) = self.memory.hold(job, running == 0)?;
        let (Job { ticket, input, output, .. }, arrived) = self.queue.pop_front()?;
        let served = Served { ticket, output, arrived, admitted: self.now, cached, ..Served::default() };
        self.reading.push((Running { served, input, hold }, cached));
        Some(())
    }

    /// The steps until a request ends, or until the first that ends after `ready`.
    fn without_prompts(&self, model: &ServerModel, ready: f64) -> Option<Stretch> {
        let Some(Reverse((last_step, _))) = self.writing.peek() else {
            return ready.is_finite().then_some(Stretch { steps: 0, ends: ready.max(self.now) });
        };
        // Each step is longer than the one before by this, as every context has grown by a token.
        let growth = model.ms.context_token * self.writing.len() as f64 / 1e3;
        let linear = self.writing_step(model) - growth / 2.0;
        let mut steps = last_step - self.steps;
        if ready.is_finite() {
            let wait = (ready - self.now).max(0.0);
            let needed = 2.0 * wait / (linear + (linear * linear + 2.0 * growth * wait).sqrt());
            steps = steps.min(needed.ceil() as u64);
        }
        Some(Stretch { steps, ends: self.now + steps as f64 * (linear + steps as f64 * growth / 2.0) })
    }
}
