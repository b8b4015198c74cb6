//! What `inspect` and `plugins` show.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

use super::layout::{CELL_BYTES, heading, rest, table};
use crate::Point;
use crate::sandbox::{Component, Descriptor, Grant};
use crate::scheduler::extender::check_servable;
use crate::text::{Plain, count, shorten};

const ARG_ROWS: usize = 100;

/// A component, without a cluster.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ComponentReport<'a> {
    file: &'a str,
    digest: &'a str,
    size_bytes: usize,
    plugins: Vec<PluginReport<'a>>,
    imports: &'a [String],
}

/// One plugin in full.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PluginReport<'a> {
    #[serde(flatten)]
    descriptor: &'a Descriptor,
    /// Unlike the points' names, these tell the two filter points apart.
    interfaces: Vec<&'static str>,
    servable: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    not_servable_because: Option<String>,
}

/// Plugins, a line each.
#[derive(Serialize)]
pub(crate) struct PluginList<'a> {
    pub plugins: Vec<PluginReport<'a>>,
}

impl<'a> ComponentReport<'a> {
    pub(crate) fn new(component: &'a Component, size_bytes: usize) -> Self {
        Self {
            file: component.file(),
            digest: component.digest(),
            size_bytes,
            plugins: component.plugins().iter().map(PluginReport::new).collect(),
            imports: component.imports(),
        }
    }
}

impl<'a> PluginReport<'a> {
    pub(crate) fn new(descriptor: &'a Descriptor) -> Self {
        let not_servable_because = check_servable(descriptor).err();
        Self {
            descriptor,
            interfaces: descriptor.points.iter().map(|point| point.interface()).collect(),
            servable: not_servable_because.is_none(),
            not_servable_because,
        }
    }

    /// What an operator should know before running it.
    fn cautions(&self) -> impl Iterator<Item = String> {
        let Descriptor { grants, declarations, .. } = self.descriptor;
        let writes =
            grants.iter().filter(|grant| grant.is_write() || **grant == Grant::BIND_CLAIMS);
        let writes =
            writes.map(|grant| format!("it writes to the cluster if given --allow {grant}"));
        let preempts = "it preempts pods whatever their priority";
        writes.chain(declarations.ignores_priority.then(|| preempts.into()))
    }

    fn points(&self, framework: Framework) -> String {
        self.descriptor.points.iter().filter(|point| Framework::of(**point) == framework).join(", ")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Framework {
    Descheduler,
    Scheduler,
}

impl Framework {
    const ALL: [Self; 2] = [Self::Descheduler, Self::Scheduler];

    fn of(point: Point) -> Self {
        if point.is_descheduler() { Self::Descheduler } else { Self::Scheduler }
    }
}

impl Display for ComponentReport<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (plugins, size) = (count(self.plugins.len(), "plugin"), count(self.size_bytes, "byte"));
        writeln!(f, "{}: {plugins}, {size}\n{}", Plain(self.file), self.digest)?;
        self.plugins.iter().try_for_each(|plugin| write!(f, "\n{plugin}"))?;
        if self.imports.is_empty() {
            return Ok(());
        }
        heading(f, "Imports")?;
        let split = self.imports.iter().map(|import| {
            let (path, version) = import.split_once('@').unwrap_or((import, ""));
            let (package, interface) = path.split_once('/').unwrap_or((path, ""));
            (format!("{package} {version}"), interface)
        });
        let packages = split.into_group_map().into_iter().sorted();
        table(f, packages.map(|(package, interfaces)| [package, interfaces.join(", ")]))?;
        let reaches_out = |import: &String| {
            ["wasi:filesystem/", "wasi:sockets/", "wasi:http/"]
                .iter()
                .any(|it| import.starts_with(it))
        };
        if self.imports.iter().any(reaches_out) {
            writeln!(f, "  Files and the network are refused, whatever a plugin imports.")?;
        }
        Ok(())
    }
}

impl Display for PluginReport<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Descriptor { name, version, description, grants, args_schema, .. } = self.descriptor;
        writeln!(f, "{name} {}", Plain(version))?;
        if !description.is_empty() {
            writeln!(f, "  {}", Plain(description))?;
        }
        let points = Framework::ALL.map(|it| [format!("{it:?} points"), self.points(it)]);
        let serve = (!points[1][1].is_empty()).then(|| match &self.not_servable_because {
            Some(why) => format!("cannot be served: {why}"),
            None => "can run as an extender, with `kubetrial serve`".into(),
        });
        let grants = if grants.is_empty() { "none".into() } else { grants.iter().join(", ") };
        let args = arg_rows(args_schema, "");
        let facts = (points.into_iter().filter(|[_, points]| !points.is_empty()))
            .chain([["Wanted grants".into(), grants]])
            .chain(self.cautions().map(|caution| ["Caution".into(), caution]))
            .chain(serve.map(|serve| ["Live".into(), serve]))
            .chain([["Args".into(), if args.is_empty() { "none described" } else { "" }.into()]]);
        table(f, facts)?;
        if args.is_empty() {
            return Ok(());
        }
        let shown = args.iter().take(ARG_ROWS).cloned();
        table(f, shown.map(|[key, kind, words]| [format!("  {key}"), kind, words]))?;
        rest(f, args.len(), ARG_ROWS)
    }
}

impl Display for PluginList<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for framework in Framework::ALL {
            writeln!(f, "{framework:?} plugins")?;
            let plugins = self.plugins.iter().filter(|it| !it.points(framework).is_empty());
            table(
                f,
                plugins.map(|it| [it.descriptor.name.clone(), it.descriptor.description.clone()]),
            )?;
            writeln!(f)?;
        }
        writeln!(f, "`kubetrial plugins NAME` shows a plugin's points and args.")
    }
}

/// The path, type and first sentence of each key in a JSON Schema, nested ones included.
fn arg_rows(schema: &Value, outer: &str) -> Vec<[String; 3]> {
    let mut rows = Vec::new();
    for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
        let path = shorten(format!("{outer}{key}"), CELL_BYTES);
        let is_required =
            schema["required"].as_array().is_some_and(|all| all.iter().any(|it| it == key));
        let kind = match &inner["default"] {
            _ if is_required => format!("{}, required", type_of(inner)),
            Value::Null => type_of(inner),
            default => format!("{}, default {default}", type_of(inner)),
        };
        let paragraph = inner["description"].as_str().unwrap_or_default().split("\n\n").next();
        let words = paragraph.unwrap_or_default().split_whitespace().join(" ");
        rows.push([path.clone(), shorten(kind, CELL_BYTES), shorten(words, CELL_BYTES)]);
        rows.extend(arg_rows(inner, &format!("{path}.")));
        if inner["items"].is_object() {
            rows.extend(arg_rows(&inner["items"], &format!("{path}[].")));
        }
    }
    rows
}

fn type_of(schema: &Value) -> String {
    let word = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let choices = |key: &str, show: &dyn Fn(&Value) -> String| {
        let shown = schema[key].as_array()?.iter().map(show);
        Some(shown.filter(|choice| choice != "null").unique().join(" | "))
    };
    (choices("enum", &word))
        .or_else(|| schema.get("const").map(word))
        .or_else(|| choices("anyOf", &type_of))
        .or_else(|| choices("oneOf", &type_of))
        .or_else(|| schema.get("items").map(|items| format!("list of {}", type_of(items))))
        .or_else(|| choices("type", &word))
        .or_else(|| schema.get("type").map(word))
        .unwrap_or_else(|| "any".into())
}
