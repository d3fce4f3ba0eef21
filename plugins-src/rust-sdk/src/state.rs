//! A plugin's state, which outlives swaps and restarts.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use crate::{
    Context, Result,
    api::{
        kind::Method,
        methods::{StateGet, StateSet},
    },
    frame::decode,
};

/// This keeps the expected value's own text, which is what dsh compares.
#[derive(Serialize)]
struct Change<'a, T> {
    key: &'a str,
    value: &'a T,
    #[serde(skip_serializing_if = "Option::is_none")]
    expect: Option<&'a RawValue>,
}

impl Context {
    /// Returns what the plugin's state holds under a key.
    pub async fn load<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.call_as(StateGet::NAME, &key).await
    }

    /// Sets a key of the plugin's state. A value that is null in JSON, such as `()`, removes it.
    pub async fn store(&self, key: &str, value: impl Serialize) -> Result<()> {
        self.call_as::<bool>(StateSet::NAME, &Change { key, value: &value, expect: None }).await.map(drop)
    }

    /// Changes a key of the plugin's state, and returns the new value. If another call or another dsh gets in
    /// between, `change` runs again.
    pub async fn update<T>(&self, key: &str, mut change: impl FnMut(&mut T)) -> Result<T>
    where
        T: Default + Serialize + DeserializeOwned,
    {
        loop {
            let old: Box<RawValue> = self.call_as(StateGet::NAME, &key).await?;
            let mut value = decode::<Option<T>>(old.get())?.unwrap_or_default();
            change(&mut value);
            if self.call_as(StateSet::NAME, &Change { key, value: &value, expect: Some(&old) }).await? {
                return Ok(value);
            }
        }
    }
}
