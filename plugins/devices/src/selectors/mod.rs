//! The CEL expressions that select devices. Each is compiled once, and run once for a device.

mod functions;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use cel::{Context, Env, ExecutionError, Program, RuntimeOptions, Value, extensions};
use kubetrial_guest::Result;

use crate::inventory::{DeviceId, Inventory};
use crate::objects::{Attribute, DeviceSpec, qualified};
use crate::search::Unknown;

/// The API server's limit.
const MOST_BYTES: usize = 10 << 10;
/// A device has at most 32 attributes, so only loops within loops within loops come near.
const MOST_ITERATIONS: u64 = 10_000;
const MOST_UNKNOWN_DOMAINS: usize = 16;

#[derive(Clone, Copy)]
pub struct SelectorId(usize);

struct Compiled {
    program: Result<Program, String>,
    /// By device.
    answers: Vec<Option<bool>>,
}

pub struct Selectors {
    env: Arc<Env>,
    context: Context<'static, 'static>,
    by_text: BTreeMap<String, SelectorId>,
    compiled: Vec<Compiled>,
}

impl Selectors {
    pub fn new() -> Result<Self> {
        let mut env = Env::stdlib().with_optional_support(true);
        env.add_extension(extensions::bindings)?;
        env.add_extension(extensions::lists)?;
        env.add_extension(extensions::sets)?;
        env.add_extension(extensions::strings)?;
        env.add_extension(extensions::two_var_comprehensions)?;
        env.set_options(RuntimeOptions::default().with_max_iterations(MOST_ITERATIONS));
        let env = Arc::new(env);
        let mut context = Context::with_env(Arc::clone(&env));
        functions::add_to(&mut context)?;
        Ok(Self { env, context, by_text: BTreeMap::new(), compiled: Vec::new() })
    }

    /// A fault in it shows when it is first run.
    pub fn add(&mut self, text: &str) -> SelectorId {
        *self.by_text.entry(text.into()).or_insert_with(|| {
            let program = match text.len() {
                ..=MOST_BYTES => self.env.compile(text).map_err(|_| "it is not valid CEL".into()),
                _ => Err(format!("it has more than {MOST_BYTES} bytes")),
            };
            self.compiled.push(Compiled { program, answers: Vec::new() });
            SelectorId(self.compiled.len() - 1)
        })
    }

    pub fn has_refused(&self, selector: SelectorId, id: DeviceId) -> bool {
        self.compiled[selector.0].answers.get(id) == Some(&Some(false))
    }

    pub fn matches(
        &mut self,
        selector: SelectorId,
        inventory: &Inventory,
        id: DeviceId,
    ) -> Result<bool, Unknown> {
        let Compiled { program, answers } = &mut self.compiled[selector.0];
        answers.resize(inventory.devices.len(), None);
        if let Some(known) = answers[id] {
            return Ok(known);
        }
        let device = &inventory.devices[id];
        let driver = &inventory.pools[device.pool].driver;
        let answer = (program.as_ref().map_err(String::clone))
            .and_then(|program| evaluate(&self.context, program, driver, &device.spec))
            .map_err(|why| Unknown(format!("a device selector that cannot be evaluated: {why}")))?;
        Ok(*answers[id].insert(answer))
    }
}

/// Kubernetes gives an empty map for any unknown domain. Such domains are added as they are missed.
fn evaluate(
    root: &Context,
    program: &Program,
    driver: &str,
    device: &DeviceSpec,
) -> Result<bool, String> {
    let mut missed = Vec::new();
    loop {
        let mut context = root.new_inner_scope();
        context.add_variable_from_value("device", variable(driver, device, &missed));
        match program.execute(&context) {
            Ok(Value::Bool(answer)) => return Ok(answer),
            Ok(other) => return Err(format!("it gives a value of type {}", other.type_of())),
            Err(ExecutionError::NoSuchKey(key))
                if !missed.contains(&key) && missed.len() < MOST_UNKNOWN_DOMAINS =>
            {
                missed.push(key);
            }
            Err(error) => return Err(error.to_string()),
        }
    }
}

fn variable(driver: &str, device: &DeviceSpec, more_domains: &[Arc<String>]) -> Value {
    let by_domain = |entries: &mut dyn Iterator<Item = (&String, Value)>| {
        let mut domains: HashMap<&str, HashMap<&str, Value>> =
            more_domains.iter().map(|domain| (domain.as_str(), HashMap::new())).collect();
        for (name, value) in entries {
            let (domain, name) = qualified(driver, name);
            domains.entry(domain).or_default().insert(name, value);
        }
        Value::from(domains)
    };
    let mut attributes = device.attributes.iter().filter_map(|it| Some((it.0, value_of(it.1)?)));
    let mut capacity = device.capacity.iter().map(|it| (it.0, functions::quantity(it.1.value)));
    Value::from(HashMap::from([
        ("driver", driver.into()),
        ("attributes", by_domain(&mut attributes)),
        ("capacity", by_domain(&mut capacity)),
        ("allowMultipleAllocations", Value::Bool(device.allow_multiple_allocations)),
    ]))
}

fn value_of(Attribute { int, bool, string, version }: &Attribute) -> Option<Value> {
    (int.map(Value::Int))
        .or(bool.map(Value::Bool))
        .or_else(|| Some(string.as_deref()?.into()))
        .or_else(|| functions::version(version.as_ref()?))
}
