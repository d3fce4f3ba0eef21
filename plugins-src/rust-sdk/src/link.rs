//! The state that an instance shares with its handlers: the calls that it serves and those that it has made.

use std::{cell::RefCell, collections::BTreeMap, fmt::Write, rc::Rc, task::Waker};

use futures::{
    StreamExt,
    channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded},
    future::AbortHandle,
};

use crate::{Error, Result, frame::Frame};

pub(crate) type SharedLink = Rc<RefCell<Link>>;

#[derive(Default)]
pub(crate) struct Link {
    /// The lines that have been sent since the last dispatch.
    pub outbox: String,
    pub serving: BTreeMap<u64, Served>,
    waiting: BTreeMap<u64, UnboundedSender<Arrival>>,
    serial: u64,
}

/// A call from dsh that has not been answered.
pub(crate) struct Served {
    pub abort: AbortHandle,
    /// How many more items dsh has asked for.
    pub credit: u64,
    /// Those who wait for the credit to grow.
    pub senders: Vec<Waker>,
}

/// What dsh sends for a host call.
pub(crate) enum Arrival {
    Item(String),
    Answer(Result<String>),
}

impl Link {
    pub fn send(&mut self, frame: Frame) {
        write!(self.outbox, "{frame}").expect("writing to a string cannot fail");
    }

    /// Takes a frame about a call that is open. One about a call that has ended is ignored.
    pub fn receive(&mut self, frame: Frame) {
        match (frame.kind, self.serving.get_mut(&frame.id)) {
            ("cancel", Some(served)) => served.abort.abort(),
            ("more", Some(served)) => {
                served.credit += frame.body.parse().unwrap_or(0);
                served.senders.drain(..).for_each(Waker::wake);
            }
            ("item", _) => self.deliver(frame.id, Arrival::Item(frame.body.into())),
            ("ok" | "error", _) => {
                self.deliver(frame.id, Arrival::Answer(frame.answer()));
                self.waiting.remove(&frame.id);
            }
            _ => {}
        }
    }

    fn deliver(&self, id: u64, arrival: Arrival) {
        if let Some(inbox) = self.waiting.get(&id) {
            inbox.unbounded_send(arrival).expect("a host call stops waiting before its inbox goes");
        }
    }
}

/// A call to dsh, which is cancelled if it is dropped before its answer.
pub(crate) struct HostCall {
    link: SharedLink,
    id: u64,
    inbox: UnboundedReceiver<Arrival>,
}

impl HostCall {
    pub fn start(shared: &SharedLink, served: u64, method: &str, request: &str) -> Self {
        let (sender, inbox) = unbounded();
        let mut link = shared.borrow_mut();
        link.serial += 1;
        let id = link.serial;
        link.waiting.insert(id, sender);
        link.send(Frame { kind: "call", id, reference: served, name: method, body: request });
        Self { link: shared.clone(), id, inbox }
    }

    pub async fn next(&mut self) -> Arrival {
        self.inbox.next().await.unwrap_or_else(|| Arrival::Answer(Err(Error::msg("the host call has ended"))))
    }

    pub fn ask_for(&self, items: u64) {
        self.link.borrow_mut().send(Frame::new("more", self.id, &items.to_string()));
    }

    /// Passes over any items, and returns the reply.
    pub async fn finish(mut self) -> Result<String> {
        loop {
            match self.next().await {
                Arrival::Item(_) => self.ask_for(1),
                Arrival::Answer(answer) => return answer,
            }
        }
    }
}

impl Drop for HostCall {
    fn drop(&mut self) {
        let mut link = self.link.borrow_mut();
        if link.waiting.remove(&self.id).is_some() {
            link.send(Frame::new("cancel", self.id, ""));
        }
    }
}
