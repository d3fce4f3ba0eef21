//! Streams in both directions. Each goes at the pace of its reader.

use std::{future::poll_fn, marker::PhantomData, task::Poll};

use serde::Serialize;

use crate::{
    Context, Error, Result,
    api::kind::{Method, Streaming},
    frame::{Frame, decode, encode},
    link::{Arrival, HostCall},
};

/// How many items may wait for their reader.
const READ_AHEAD: u64 = 4;

/// The items of a host call, and then its reply. Dropping it cancels the call.
pub struct Items<M> {
    call: HostCall,
    started: bool,
    answer: Option<Result<String>>,
    method: PhantomData<M>,
}

impl<M: Method + Streaming> Items<M> {
    pub(crate) fn new(call: HostCall) -> Self {
        Self { call, started: false, answer: None, method: PhantomData }
    }

    /// Waits for the next item, and returns `None` after the last. No item is lost if the wait is dropped.
    pub async fn next(&mut self) -> Result<Option<M::Item>> {
        loop {
            match &self.answer {
                Some(Ok(_)) => return Ok(None),
                Some(Err(error)) => return Err(error.clone()),
                None => {}
            }
            match self.call.next().await {
                Arrival::Answer(answer) => self.answer = Some(answer),
                Arrival::Item(item) => {
                    if M::PACED {
                        self.call.ask_for(if self.started { 1 } else { READ_AHEAD });
                    }
                    self.started = true;
                    return decode(&item).map(Some);
                }
            }
        }
    }

    /// Passes over the items that are left, and returns the reply.
    pub async fn reply(self) -> Result<M::Reply> {
        match self.answer {
            Some(answer) => decode(&answer?),
            None => decode(&self.call.finish().await?),
        }
    }
}

/// Sends the items of a call from dsh.
pub struct Sender<T> {
    context: Context,
    item: PhantomData<T>,
}

impl<T: Serialize> Sender<T> {
    pub(crate) fn new(context: Context) -> Self {
        Self { context, item: PhantomData }
    }

    /// Sends an item, and waits first if dsh is behind. It fails once the call has been answered.
    pub async fn send(&self, item: T) -> Result<()> {
        let (id, body) = (self.context.served, encode(&item)?);
        poll_fn(|task| {
            let mut link = self.context.link.borrow_mut();
            let Some(served) = link.serving.get_mut(&id) else {
                return Poll::Ready(Err(Error::new("ABORTED", "the call has ended")));
            };
            if served.credit == 0 {
                if !served.senders.iter().any(|sender| sender.will_wake(task.waker())) {
                    served.senders.push(task.waker().clone());
                }
                return Poll::Pending;
            }
            served.credit -= 1;
            link.send(Frame::new("item", id, &body));
            Poll::Ready(Ok(()))
        })
        .await
    }
}
