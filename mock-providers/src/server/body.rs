//! A response body that gives its bytes when they are due.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Body, Frame, SizeHint};
use tokio::time::{Instant, Sleep, sleep_until};

use crate::api::Response;

/// The frames between a stream's first and last wait this long for each open stream, and then
/// share a write. So those writes stay under 25,000 a second, and leave time for the ones that count.
const GAP_PER_STREAM: Duration = Duration::from_micros(40);

pub(super) struct PacedBody {
    bytes: Bytes,
    sent: usize,
    announced: Option<u64>,
    ending: Ending,
    /// `None` when everything is due.
    schedule: Option<Schedule>,
}

#[derive(PartialEq)]
enum Ending {
    Clean,
    /// The connection is to be dropped, but hyper would drop its unwritten bytes with it.
    FlushThenCut,
    Cut,
}

struct Schedule {
    frame_ends: Vec<usize>,
    first: Instant,
    last: Instant,
    /// Set once the first frame has gone.
    timer: Option<Pin<Box<Sleep>>>,
    open_streams: Arc<AtomicU32>,
}

impl PacedBody {
    /// The response's first frame is due already.
    pub(super) fn new(response: Response, arrived: Instant, open_streams: &Arc<AtomicU32>) -> Self {
        let Response { mut body, streamed, frame_ends, first_at, last_at, cut_at, .. } = response;
        let announced = (!streamed).then_some(body.len() as u64);
        body.truncate(cut_at.unwrap_or(usize::MAX));
        let schedule = (last_at > first_at).then(|| {
            open_streams.fetch_add(1, Relaxed);
            let (first, last) = (arrived + first_at, arrived + last_at);
            Schedule { frame_ends, first, last, timer: None, open_streams: open_streams.clone() }
        });
        let ending = if cut_at.is_some() { Ending::FlushThenCut } else { Ending::Clean };
        Self { bytes: body, sent: 0, announced, ending, schedule }
    }
}

impl Schedule {
    /// Waits for the next write, and returns how many bytes are then due: `None` for all.
    fn poll_due(&mut self, context: &mut Context<'_>) -> Poll<Option<usize>> {
        if let Some(timer) = &mut self.timer {
            ready!(timer.as_mut().poll(context));
        }
        let now = Instant::now();
        if now >= self.last {
            return Poll::Ready(None);
        }
        let gaps = self.frame_ends.len().saturating_sub(1).max(1);
        let gap = (self.last - self.first).div_f64(gaps as f64).max(Duration::from_nanos(1));
        let frame = ((now - self.first).div_duration_f64(gap) as usize).min(gaps - 1);
        let affordable = now + GAP_PER_STREAM * self.open_streams.load(Relaxed);
        let next = (self.first + gap * (frame as u32 + 1)).max(affordable).min(self.last);
        match &mut self.timer {
            Some(timer) => timer.as_mut().reset(next),
            None => self.timer = Some(Box::pin(sleep_until(next))),
        }
        Poll::Ready(Some(self.frame_ends.get(frame).copied().unwrap_or(0)))
    }
}

impl Drop for Schedule {
    fn drop(&mut self) {
        self.open_streams.fetch_sub(1, Relaxed);
    }
}

impl Body for PacedBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let this = self.get_mut();
        loop {
            let due = match &mut this.schedule {
                Some(schedule) => ready!(schedule.poll_due(context)),
                None => None,
            };
            if due.is_none() {
                this.schedule = None;
            }
            let end = due.unwrap_or(this.bytes.len());
            if end > this.sent {
                let start = std::mem::replace(&mut this.sent, end);
                return Poll::Ready(Some(Ok(Frame::data(this.bytes.slice(start..end)))));
            }
            if due.is_none() {
                break;
            }
        }
        match this.ending {
            Ending::Clean => Poll::Ready(None),
            Ending::Cut => Poll::Ready(Some(Err(io::ErrorKind::ConnectionAborted.into()))),
            Ending::FlushThenCut => {
                this.ending = Ending::Cut;
                context.waker().wake_by_ref();
                Poll::Pending
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.schedule.is_none() && self.sent == self.bytes.len() && self.ending == Ending::Clean
    }

    fn size_hint(&self) -> SizeHint {
        self.announced.map_or_else(SizeHint::new, |length| SizeHint::with_exact(length - self.sent as u64))
    }
}
