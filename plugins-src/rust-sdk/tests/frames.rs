//! Plays the part of dsh frame by frame.

use std::{collections::BTreeMap, pin::pin, time::Duration};

use dsh_sdk::{
    Context, Guest, Plugin, Registry, Result,
    api::{self, hooks},
    futures::future::{join, select},
};
use serde_json::Value;

const WORDS: usize = 5;

/// Its one handler has host calls open at once, drops one, and streams from two places.
fn setup(registry: &mut Registry, _: Value) -> Result<()> {
    registry.on_stream(hooks::LlmProvide, api::ModelProvider::default(), async |cx: Context, _, sender| {
        let nap = || cx.sleep(Duration::ZERO);
        select(pin!(nap()), pin!(nap())).await.factor_first().0?;
        let speak = async || -> Result<()> {
            for _ in 0..WORDS {
                sender.send(api::ModelChunk::default()).await?;
                nap().await?;
            }
            Ok(())
        };
        let (first, second) = join(speak(), speak()).await;
        first.and(second).map(|()| api::ModelReply::default())
    });
    Ok(())
}

#[derive(Default)]
struct Call {
    credit: usize,
    items: usize,
    /// It was cancelled, or one of its host calls failed.
    disturbed: bool,
    answered: bool,
}

struct HostCall {
    served: usize,
    cancelled: bool,
}

struct Run {
    guest: Guest,
    random: u64,
    calls: Vec<Call>,
    open: BTreeMap<usize, HostCall>,
}

impl Run {
    fn below(&mut self, bound: usize) -> usize {
        self.random = self.random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.random >> 33) as usize % bound
    }

    fn call(&mut self) -> String {
        self.calls.push(Call { credit: 1, ..Call::default() });
        let request = serde_json::to_string(&api::ModelRequest::default()).unwrap();
        format!("call {} 0 llm.provide {request}\n", self.calls.len() - 1)
    }

    fn more(&mut self, id: usize) -> String {
        self.calls[id].credit += 2;
        format!("more {id} 0 - 2\n")
    }

    fn any_frame(&mut self) -> String {
        let (id, nth) = (self.below(self.calls.len()), self.below(self.open.len().max(1)));
        match (self.below(40), self.open.keys().nth(nth).copied()) {
            (0 | 1, _) => self.call(),
            (2, _) => {
                self.calls[id].disturbed = true;
                format!("cancel {id} 0 - \n")
            }
            (3, Some(open)) => {
                self.calls[self.open.remove(&open).unwrap().served].disturbed = true;
                format!("error {open} 0 - {{\"code\":\"X\",\"message\":\"no\"}}\n")
            }
            (4..26, Some(open)) => {
                self.open.remove(&open);
                format!("ok {open} 0 - {{}}\n")
            }
            _ => self.more(id),
        }
    }

    fn dispatch(&mut self, frames: &str) {
        for line in self.guest.dispatch(frames).lines() {
            let fields: Vec<_> = line.splitn(5, ' ').collect();
            let (id, served): (usize, usize) = (fields[1].parse().unwrap(), fields[2].parse().unwrap());
            match fields[0] {
                "call" => {
                    assert!(!self.calls[served].answered, "a host call outlived its handler");
                    assert!(self.open.insert(id, HostCall { served, cancelled: false }).is_none());
                }
                "cancel" => self.open.get_mut(&id).expect("only an open call is cancelled").cancelled = true,
                "item" => {
                    let call = &mut self.calls[id];
                    call.items += 1;
                    assert!(call.items <= call.credit && !call.answered, "an item was not asked for");
                }
                kind => {
                    let call = &mut self.calls[id];
                    assert!(!std::mem::replace(&mut call.answered, true), "a call was answered twice");
                    assert!(if kind == "ok" { call.items == 2 * WORDS } else { call.disturbed }, "{line}");
                }
            }
        }
        let is_orphan = |open: &HostCall| self.calls[open.served].answered && !open.cancelled;
        assert!(!self.open.values().any(is_orphan), "a host call was dropped and not cancelled");
    }
}

#[test]
fn every_call_is_answered_once_in_any_order_of_frames() {
    for seed in 0..200 {
        println!("seed {seed}");
        let guest = Guest::start(Plugin::new("test", setup), "{}").0;
        let mut run = Run { guest, random: seed, calls: Vec::new(), open: BTreeMap::new() };
        let first = run.call();
        run.dispatch(&first);
        for _ in 0..60 {
            let batch: String = (0..run.below(4)).map(|_| run.any_frame()).collect();
            run.dispatch(&batch);
        }
        for _ in 0..4 * WORDS {
            let mut batch: String = (0..run.calls.len()).map(|id| run.more(id)).collect();
            batch.extend(std::mem::take(&mut run.open).keys().map(|id| format!("ok {id} 0 - {{}}\n")));
            run.dispatch(&batch);
        }
        assert!(run.calls.iter().all(|call| call.answered));
    }
}
