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

use crate::api::{Expected, Payload, Response};

/// The frames between a stream's first and last wait this long for each open stream, and then
/// share a write. So those writes stay under 25,000 a second, and leave time for the ones that count.
const GAP_PER_STREAM: Duration = Duration::from_micros(40);
/// A server that wakes this late has more to do than it can. So it leaves those frames for the next write.
const BEHIND: Duration = Duration::from_millis(10);
const MOST_SKIPPED: u8 = 2;

pub(super) struct PacedBody {
    /// `None` once it has all gone.
    unsent: Option<Payload>,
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
    frames: usize,
    frames_sent: usize,
    first: Instant,
    last: Instant,
    /// Moves `last`, counting from the request's arrival.
    expected: Option<(Instant, Expected)>,
    /// Set once the first frame has gone.
    timer: Option<Pin<Box<Sleep>>>,
    /// Writes that have been left out since the last one.
    skipped: u8,
    open_streams: Arc<AtomicU32>,
}

impl PacedBody {
    /// The response's first frame is due already.
    pub(super) fn new(response: Response, arrived: Instant, open_streams: &Arc<AtomicU32>) -> Self {
        let Response { body, first_at, last_at, is_cut, expected, .. } = response;
        let schedule = match &body {
            Payload::Streamed(stream) if last_at > first_at => {
                open_streams.fetch_add(1, Relaxed);
                Some(Schedule {
                    frames: stream.frames_left(),
                    frames_sent: 0,
                    first: arrived + first_at,
                    last: arrived + last_at,
                    expected: expected.map(|expected| (arrived, expected)),
                    timer: None,
                    skipped: 0,
                    open_streams: open_streams.clone(),
                })
            }
            _ => None,
        };
        Self {
            unsent: Some(body),
            ending: if is_cut { Ending::FlushThenCut } else { Ending::Clean },
            schedule,
        }
    }

    pub(super) fn empty() -> Self {
        Self { unsent: None, ending: Ending::Clean, schedule: None }
    }

    /// Waits for more of the body to be due. Nothing is due only at its end.
    fn poll_due(&mut self, context: &mut Context<'_>) -> Poll<Vec<u8>> {
        while let (Some(schedule), Some(Payload::Streamed(stream))) = (&mut self.schedule, &mut self.unsent) {
            match ready!(schedule.poll_due(context)).map(|frames| stream.take_frames(frames)) {
                Some(bytes) if bytes.is_empty() => {}
                Some(bytes) => return Poll::Ready(bytes),
                None => self.schedule = None,
            }
        }
        Poll::Ready(self.unsent.take().map(Payload::into_bytes).unwrap_or_default())
    }
}

impl Schedule {
    /// Waits for the next write, and returns how many more frames are then due: `None` for all.
    fn poll_due(&mut self, context: &mut Context<'_>) -> Poll<Option<usize>> {
        if let Some(timer) = &mut self.timer {
            ready!(timer.as_mut().poll(context));
        }
        let now = Instant::now();
        if let Some((arrived, expected)) = &self.expected {
            self.last =
                expected().map_or(now, |whole| (*arrived + whole).max(now + Duration::from_micros(1)));
        }
        if now >= self.last {
            return Poll::Ready(None);
        }
        let gaps = self.frames.saturating_sub(1).max(1);
        let gap = (self.last - self.first).div_f64(gaps as f64).max(Duration::from_nanos(1));
        let frame = ((now - self.first).div_duration_f64(gap) as usize).min(gaps - 1);
        let frame = frame.max(self.frames_sent.saturating_sub(1));
        let affordable = now + GAP_PER_STREAM * self.open_streams.load(Relaxed);
        let next = (self.first + gap * (frame as u32 + 1)).max(affordable).min(self.last);
        let is_behind = self.timer.as_ref().is_some_and(|timer| now > timer.deadline() + BEHIND);
        self.skipped = if is_behind && self.skipped < MOST_SKIPPED { self.skipped + 1 } else { 0 };
        match &mut self.timer {
            Some(timer) => timer.as_mut().reset(next),
            None => self.timer = Some(Box::pin(sleep_until(next))),
        }
        if self.skipped > 0 {
            return Poll::Ready(Some(0));
        }
        Poll::Ready(Some(frame + 1 - std::mem::replace(&mut self.frames_sent, frame + 1)))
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
        let due = ready!(this.poll_due(context));
        if !due.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(due.into()))));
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
        self.unsent.is_none() && self.ending == Ending::Clean
    }

    fn size_hint(&self) -> SizeHint {
        match self.unsent {
            Some(Payload::Plain { announced, .. }) => SizeHint::with_exact(announced as u64),
            _ => SizeHint::new(),
        }
    }
}
