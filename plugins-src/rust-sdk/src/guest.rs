use futures::{
    executor::LocalPool,
    future::{Aborted, abortable, ready},
    task::LocalSpawnExt,
};

use crate::{
    Context, Error, Plugin,
    frame::{Frame, answer_line},
    link::{Served, SharedLink},
    plugin::Handler,
};

/// One instance of a plugin, as dsh sees it. Only [`export!`](crate::export) and test hosts need it.
pub struct Guest {
    handlers: Vec<Option<Handler>>,
    link: SharedLink,
    pool: LocalPool,
}

impl Guest {
    /// Sets a plugin up for a config, and also returns its manifest. Both are JSON.
    pub fn start(plugin: Plugin, config: &str) -> (Self, String) {
        let (manifest, handlers) = plugin.describe(config);
        (Self { handlers, link: SharedLink::default(), pool: LocalPool::new() }, manifest)
    }

    /// Takes frames from dsh, lets every handler go as far as it can, and returns the frames for dsh.
    pub fn dispatch(&mut self, frames: &str) -> String {
        for line in frames.lines() {
            match Frame::parse(line).expect("dsh sent a malformed frame") {
                call if call.kind == "call" => self.serve(call),
                frame => self.link.borrow_mut().receive(frame),
            }
        }
        self.pool.run_until_stalled();
        std::mem::take(&mut self.link.borrow_mut().outbox)
    }

    fn serve(&mut self, call: Frame) {
        let (id, link) = (call.id, self.link.clone());
        let (work, abort) = abortable(match self.handlers.get(call.reference as usize) {
            Some(Some(handler)) => handler(Context::new(link.clone(), id), call.body.into()),
            _ => Box::pin(ready(Err(Error::new("PLUGIN_BAD_MESSAGE", format!("nothing handles {}", call.name))))),
        });
        link.borrow_mut().serving.insert(id, Served { abort, credit: 1, senders: Vec::new() });
        let answer = async move {
            let answer = work.await.unwrap_or_else(|Aborted| Err(Error::new("ABORTED", "the call was cancelled")));
            let mut link = link.borrow_mut();
            link.outbox += &answer_line(id, answer);
            let served = link.serving.remove(&id);
            served.into_iter().flat_map(|served| served.senders).for_each(|sender| sender.wake());
        };
        self.pool.spawner().spawn_local(answer).expect("the pool lasts as long as the guest");
    }
}
