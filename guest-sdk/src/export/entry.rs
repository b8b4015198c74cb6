//! One plugin of a component, with its type erased.

use std::any::Any;
use std::marker::PhantomData;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::table::Table;
use crate::bindings::exports::plugin::Descriptor;
use crate::{Declarations, Handle, Plugin, Result, json};

type Build = fn(&str, &Handle) -> Result<Box<dyn Any>>;

pub struct Entry {
    pub(super) name: &'static str,
    pub(super) build: Build,
    pub(super) table: Table,
    version: &'static str,
    description: &'static str,
    grants: Vec<&'static str>,
    declarations: Declarations,
    schema: fn(&mut SchemaGenerator) -> Schema,
}

impl Entry {
    #[inline(never)]
    fn new(
        name: &'static str,
        description: &'static str,
        schema: fn(&mut SchemaGenerator) -> Schema,
        build: Build,
    ) -> Self {
        let (table, grants, declarations) = Default::default();
        Self { name, build, table, version: "", description, grants, declarations, schema }
    }

    #[inline(never)]
    pub fn serving(mut self, point: fn(&mut Table)) -> Self {
        point(&mut self.table);
        self
    }

    pub fn name(mut self, name: &'static str) -> Self {
        self.name = name;
        self
    }

    #[inline(never)]
    pub fn version(mut self, version: &'static str) -> Self {
        self.version = version;
        self
    }

    pub fn grants(mut self, grants: impl AsRef<[&'static str]>) -> Self {
        self.grants = grants.as_ref().to_vec();
        self
    }

    #[inline(never)]
    pub fn declares(mut self, declarations: Declarations) -> Self {
        self.declarations = declarations;
        self
    }

    pub(super) fn declare(&self) -> String {
        self.declarations.to_json(self.table.filter_needs.is_some(), &self.table.watches)
    }

    pub(super) fn describe(&self) -> Descriptor {
        let schema = self.args_schema();
        let documented = schema.get("description").and_then(Value::as_str).unwrap_or_default();
        let description = if self.description.is_empty() { documented } else { self.description };
        let first_paragraph: Vec<_> = description.lines().take_while(|l| !l.is_empty()).collect();
        let strings = |words: &[&str]| words.iter().map(|&word| word.into()).collect();
        Descriptor {
            name: self.name.into(),
            version: self.version.into(),
            description: first_paragraph.join(" "),
            points: strings(&self.table.interfaces),
            grants: strings(&self.grants),
            args_schema: schema.as_value().to_string(),
        }
    }

    fn args_schema(&self) -> Schema {
        let settings = SchemaSettings::draft2020_12().with(|s| s.inline_subschemas = true);
        let mut generator = settings.into_generator();
        let mut schema = (self.schema)(&mut generator);
        // A unit struct stands for no args, which are written `{}`.
        if schema.get("type").and_then(Value::as_str) == Some("null") {
            schema.insert("type".into(), "object".into());
            schema.insert("additionalProperties".into(), false.into());
        }
        // Only a recursive type is not inlined.
        let definitions = generator.take_definitions(false);
        if !definitions.is_empty() {
            schema.insert("$defs".into(), definitions.into());
        }
        schema
    }
}

/// Finds how a type is built. An inherent method wins over a trait's, so `entry` is the one below
/// for a [`Plugin`], and that of [`FromOwnArgs`] for any other type.
pub struct Probe<T>(PhantomData<T>);

impl<T> Probe<T> {
    pub const NEW: Self = Self(PhantomData);
}

impl<T: Plugin> Probe<T> {
    pub fn entry(self, name: &'static str) -> Entry {
        Entry::new(name, T::DESCRIPTION, T::Args::json_schema, |args, handle| {
            Ok(Box::new(T::new(json::decode(args)?, handle)?))
        })
    }
}

pub trait FromOwnArgs<T>: Sized {
    fn entry(self, name: &'static str) -> Entry
    where
        T: OwnArgs,
    {
        Entry::new(name, "", T::json_schema, |args, _| Ok(Box::new(json::decode::<T>(args)?)))
    }
}

impl<T> FromOwnArgs<T> for Probe<T> {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be built from a plugin's args",
    note = "derive `Deserialize` and `JsonSchema` for it, or implement `Plugin`"
)]
pub trait OwnArgs: DeserializeOwned + JsonSchema + 'static {}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema + 'static> OwnArgs for T {}
