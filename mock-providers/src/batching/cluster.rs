//! Replicas behind one address, on one clock.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use toolfare_results::server::ServerModel;

use super::replica::{Job, Replica, Served};

pub(super) struct Cluster {
    pub model: ServerModel,
    replicas: Vec<Replica>,
    /// When replicas are due, as the bits of the time, which sort as it does. An arrival can bring a time
    /// forward, and the old one is then passed over.
    agenda: BinaryHeap<Reverse<(u64, usize)>>,
}

impl Cluster {
    pub(super) fn new(model: ServerModel, replicas: u32) -> Self {
        let replicas = (0..replicas).map(|_| Replica::new(&model)).collect();
        Self { model, replicas, agenda: BinaryHeap::new() }
    }

    /// Numbers that follow one another take the replicas in turn.
    pub(super) fn replica_of(&self, number: u64) -> usize {
        (number % self.replicas.len() as u64) as usize
    }

    pub(super) fn replica(&mut self, index: usize) -> (&mut Replica, &ServerModel) {
        (&mut self.replicas[index], &self.model)
    }

    /// Nothing may be due before `now`.
    pub(super) fn accept(&mut self, now: f64, replica: usize, job: Job) {
        let was_due = self.replicas[replica].due();
        self.replicas[replica].accept(&self.model, now, job);
        if self.replicas[replica].due() != was_due {
            self.note_due(replica);
        }
    }

    pub(super) fn due(&mut self) -> Option<f64> {
        loop {
            let Reverse((at, replica)) = *self.agenda.peek()?;
            match self.replicas[replica].due() {
                Some(due) if due.to_bits() == at => return Some(due),
                _ => self.agenda.pop(),
            };
        }
    }

    /// Does what is due first. Call [`Self::due`] before it.
    pub(super) fn advance(&mut self, tell: &mut impl FnMut(Served)) {
        let Some(Reverse((_, replica))) = self.agenda.pop() else { return };
        self.replicas[replica].advance(&self.model, tell);
        self.note_due(replica);
    }

    fn note_due(&mut self, replica: usize) {
        self.agenda.extend(self.replicas[replica].due().map(|due| Reverse((due.to_bits(), replica))));
    }
}
