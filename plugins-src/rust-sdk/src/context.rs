use std::{rc::Rc, time::Duration};

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Items, Result,
    api::{
        ServiceCall,
        kind::{Method, Streaming},
        methods,
    },
    frame::{decode, encode},
    link::{HostCall, SharedLink},
};

/// The call that a handler serves. Host calls made through it act for that call's agent, and end with it.
#[derive(Clone)]
pub struct Context {
    pub(crate) link: SharedLink,
    pub(crate) served: u64,
    pub(crate) session: Option<Rc<str>>,
}

impl Context {
    pub(crate) fn new(link: SharedLink, served: u64) -> Self {
        Self { link, served, session: None }
    }

    /// Returns the id of the agent that made the tool call being served, if one did.
    pub fn session(&self) -> Option<&str> {
        self.session.as_deref()
    }

    /// Calls one of the [`methods`], and waits for its reply.
    pub async fn call<M: Method>(&self, _method: M, request: M::Request) -> Result<M::Reply> {
        self.call_as(M::NAME, &request).await
    }

    /// Calls one of the [`methods`] that send items before their reply.
    pub fn stream<M: Method + Streaming>(&self, _method: M, request: M::Request) -> Result<Items<M>> {
        Ok(Items::new(self.start(M::NAME, &request)?))
    }

    /// Calls another plugin's method, such as `plugin:notes/add`. This plugin must inject `plugin:notes`.
    pub async fn call_plugin<R: DeserializeOwned>(&self, name: &str, request: impl Serialize) -> Result<R> {
        let call = ServiceCall { name: name.into(), request: Some(serde_json::to_value(request)?) };
        self.call_as(methods::ServicesCall::NAME, &call).await
    }

    /// Runs the rest of the waterfall whose listener is being served.
    pub async fn next<R: DeserializeOwned>(&self) -> Result<R> {
        self.call_as(methods::EventsNext::NAME, &crate::api::Empty {}).await
    }

    /// Waits without holding up the plugin's other calls.
    pub async fn sleep(&self, time: Duration) -> Result<()> {
        self.call(methods::Sleep, time.as_millis().try_into()?).await.map(drop)
    }

    /// Calls a method with other types than its declared ones.
    pub(crate) async fn call_as<R: DeserializeOwned>(&self, method: &str, request: &impl Serialize) -> Result<R> {
        decode(&self.start(method, request)?.finish().await?)
    }

    fn start(&self, method: &str, request: &impl Serialize) -> Result<HostCall> {
        Ok(HostCall::start(&self.link, self.served, method, &encode(request)?))
    }
}
