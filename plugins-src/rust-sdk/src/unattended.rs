//! Work with no calling agent: long-lived tasks, and sessions of the plugin's own.

use std::{collections::VecDeque, pin::pin};

use futures::future::{Either, select};

use crate::{
    Context, Registry, Result,
    api::{self, Empty, hooks, methods},
};

impl Registry {
    /// Keeps `run` going while `dsh serve` is up, and starts it again after a failure. It should wait only
    /// through [`Context::until_stopped`], since it is dropped 3 s after it has been told to stop.
    pub fn task(&mut self, name: &str, run: impl AsyncFn(Context) -> Result<()> + 'static) {
        let task = api::Task { name: name.into() };
        self.on(hooks::TasksRun, task, async move |cx, _| run(cx).await.map(|()| Empty {}));
    }
}

impl Context {
    /// Awaits `work` in a task, unless the task has to make way for a new version or dsh stops. It then drops
    /// the work and returns `None`.
    pub async fn until_stopped<T>(&self, work: impl Future<Output = Result<T>>) -> Result<Option<T>> {
        match select(pin!(self.call(methods::TasksStopping, Empty {})), pin!(work)).await {
            Either::Left((stopping, _)) => stopping.map(|_| None),
            Either::Right((done, _)) => done.map(Some),
        }
    }

    /// Prompts a session of the plugin's own, which it creates if need be, and waits for the work to end.
    pub async fn run_session(&self, session: api::NewSession, prompt: &str) -> Result<api::SessionOutcome> {
        let session = self.call(methods::SessionsCreate, session).await?.id;
        let prompt = api::Prompt { session: session.clone(), text: prompt.into(), ..Default::default() };
        let from = self.call(methods::SessionsPrompt, prompt).await?;
        self.call(methods::SessionsWait, api::SessionCursor { session, from: Some(from) }).await
    }

    /// Gives the events that a session has logged so far.
    pub fn events(&self, query: api::LogQuery) -> Events {
        Events { context: self.clone(), query, page: VecDeque::new(), more: true, follows: false }
    }

    /// Gives the events that a session has logged, and goes on with new ones.
    pub fn follow(&self, query: api::LogQuery) -> Events {
        Events { follows: true, ..self.events(query) }
    }
}

/// Reads a session's log page by page.
pub struct Events {
    context: Context,
    query: api::LogQuery,
    page: VecDeque<api::LogEntry>,
    more: bool,
    follows: bool,
}

impl Events {
    /// Waits for the next event, and returns `None` after the last. No event is lost if the wait is dropped.
    pub async fn next(&mut self) -> Result<Option<api::LogEntry>> {
        while self.page.is_empty() && self.more {
            let page = if self.follows {
                self.context.call(methods::SessionsFollow, self.query.clone()).await?
            } else {
                self.context.call(methods::SessionsEvents, self.query.clone()).await?
            };
            self.query.from = Some(page.next);
            self.more = self.follows || page.more == Some(true);
            self.page = page.events.into();
        }
        Ok(self.page.pop_front())
    }
}
