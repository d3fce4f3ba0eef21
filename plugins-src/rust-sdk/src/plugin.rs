//! What a plugin says of itself, and what it registers.

use std::rc::Rc;

use futures::future::LocalBoxFuture;
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    Context, Result, Sender,
    api::{
        self, Empty, hooks,
        kind::{Hook, Streaming},
    },
    frame::{decode, encode},
};

/// It takes a request and gives a reply, both as JSON.
pub(crate) type Handler = Box<dyn Fn(Context, String) -> LocalBoxFuture<'static, Result<String>>>;

type Setup = Box<dyn FnOnce(&mut Registry, &str) -> Result<()>>;

/// A plugin, for [`export!`](crate::export).
pub struct Plugin {
    manifest: Value,
    setup: Setup,
}

impl Plugin {
    /// Returns a plugin whose row's config is a `C`. `setup` runs for each new instance, cannot call the host,
    /// and must register the same things whenever the config is the same.
    pub fn new<C>(name: &str, setup: impl FnOnce(&mut Registry, C) -> Result<()> + 'static) -> Self
    where
        C: DeserializeOwned + JsonSchema,
    {
        Self {
            manifest: json!({"abi": 1, "name": name, "config": schema_of::<C>(SchemaSettings::default())}),
            setup: Box::new(|registry, config| setup(registry, decode(config)?)),
        }
    }

    /// Names the services whose methods the plugin uses. It runs while they all exist.
    pub fn inject(self, services: &[&str]) -> Self {
        self.with("inject", services)
    }

    /// Gives the plugin's own version, as in `env!("CARGO_PKG_VERSION")`.
    pub fn version(self, version: &str) -> Self {
        self.with("version", version)
    }

    /// Says in one line what the plugin is for.
    pub fn description(self, description: &str) -> Self {
        self.with("description", description)
    }

    /// Names the earliest release of dsh that can run the plugin, such as `0.4.0`.
    pub fn min_dsh(self, release: &str) -> Self {
        self.with("minDsh", release)
    }

    fn with(mut self, field: &str, value: impl Serialize) -> Self {
        self.manifest[field] = json!(value);
        self
    }

    /// Returns the manifest, and the handler of each of its registrations.
    pub(crate) fn describe(self, config: &str) -> (String, Vec<Option<Handler>>) {
        let Self { mut manifest, setup } = self;
        let mut registry = Registry::default();
        if let Err(error) = setup(&mut registry, config) {
            manifest["error"] = json!(error.message);
        }
        if registry.provides {
            registry.add(hooks::ServicesProvide, Empty {});
        }
        manifest["registrations"] = registry.registrations.into();
        (manifest.to_string(), registry.handlers)
    }
}

/// Collects what a plugin adds.
#[derive(Default)]
pub struct Registry {
    registrations: Vec<Value>,
    handlers: Vec<Option<Handler>>,
    provides: bool,
}

/// This is [`api::ToolCall`] with arguments of the tool's own type.
#[derive(Deserialize)]
struct ToolCall<A> {
    session: Option<String>,
    args: A,
}

#[derive(Serialize)]
struct ToolOutput<V> {
    value: V,
}

impl Registry {
    /// Adds a tool whose schemas come from `A` and `V`. It needs the service `tools`.
    pub fn tool<A, V>(&mut self, name: &str, description: &str, run: impl AsyncFn(Context, A) -> Result<V> + 'static)
    where
        A: DeserializeOwned + JsonSchema,
        V: Serialize + JsonSchema,
    {
        self.tool_with(api::Tool { name: name.into(), description: description.into(), ..Default::default() }, run);
    }

    /// Is [`tool`](Self::tool) with more to say. Schemas that are left out come from `A` and `V`.
    pub fn tool_with<A, V>(&mut self, mut tool: api::Tool, run: impl AsyncFn(Context, A) -> Result<V> + 'static)
    where
        A: DeserializeOwned + JsonSchema,
        V: Serialize + JsonSchema,
    {
        if tool.parameters.is_null() {
            tool.parameters = schema_of::<A>(SchemaSettings::default());
        }
        tool.output.get_or_insert_with(|| schema_of::<V>(SchemaSettings::default().for_serialize()));
        let serve = async move |cx: Context, call: ToolCall<A>| {
            let cx = Context { session: call.session.map(Rc::from), ..cx };
            Ok(ToolOutput { value: run(cx, call.args).await? })
        };
        self.push(hooks::ToolsRegister, tool, Some(handler(serve)));
    }

    /// Uses one of the [`hooks`], whose calls go to `serve`.
    pub fn on<H: Hook>(
        &mut self,
        hook: H,
        spec: H::Spec,
        serve: impl AsyncFn(Context, H::Request) -> Result<H::Reply> + 'static,
    ) {
        self.push(hook, spec, Some(handler(serve)));
    }

    /// Uses one of the [`hooks`] that send items before their reply.
    pub fn on_stream<H: Hook + Streaming>(
        &mut self,
        hook: H,
        spec: H::Spec,
        serve: impl AsyncFn(Context, H::Request, Sender<H::Item>) -> Result<H::Reply> + 'static,
    ) {
        self.on(hook, spec, async move |cx, request| serve(cx.clone(), request, Sender::new(cx)).await);
    }

    /// Uses one of the [`hooks`] that are never called.
    pub fn add<H: Hook>(&mut self, hook: H, spec: H::Spec) {
        self.push(hook, spec, None);
    }

    /// Asks for a grant, such as `http:example.com`, which `dsh plugin add` then offers to give.
    /// Those that registrations need are asked for anyway.
    pub fn want(&mut self, grant: impl Into<String>) {
        self.add(hooks::GrantsWant, grant.into());
    }

    /// Adds a method, named as in `plugin:notes/add`, to the plugin's own service.
    /// Others use [`Context::call_plugin`].
    pub fn provide<A, R>(&mut self, name: &str, serve: impl AsyncFn(Context, A) -> Result<R> + 'static)
    where
        A: DeserializeOwned,
        R: Serialize,
    {
        self.provides = true;
        self.push(hooks::ServicesMethod, api::Named { name: name.into() }, Some(handler(serve)));
    }

    fn push<H: Hook>(&mut self, _hook: H, spec: H::Spec, handler: Option<Handler>) {
        self.registrations.push(json!({"method": H::NAME, "payload": spec}));
        self.handlers.push(handler);
    }
}

fn handler<A: DeserializeOwned, R: Serialize>(serve: impl AsyncFn(Context, A) -> Result<R> + 'static) -> Handler {
    let serve = Rc::new(serve);
    Box::new(move |cx, request| {
        let serve = serve.clone();
        Box::pin(async move { encode(&serve(cx, decode(&request)?).await?) })
    })
}

/// A schema goes to the model with each request, so this leaves out what says nothing to it.
fn schema_of<T: JsonSchema>(mut settings: SchemaSettings) -> Value {
    settings.meta_schema = None;
    settings.inline_subschemas = true;
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.into()
}
