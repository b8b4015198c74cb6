//! Kubernetes' CEL functions for quantities and semantic versions.

use std::cmp::Ordering;
use std::sync::Arc;

use cel::extractors::{Arguments, This};
use cel::objects::Opaque;
use cel::{Context, DeclarationError, ExecutionError, Value};
use kubetrial_guest::Quantity;
use semver::{BuildMetadata, Version};

type Outcome<T = Value> = Result<T, ExecutionError>;
type Unary = fn(&Value) -> Outcome;
type Binary = fn(&Value, &Value) -> Outcome;

/// In thousandths.
#[derive(Debug, PartialEq, Eq)]
struct Amount(i128);

impl Opaque for Amount {
    fn runtime_type_name(&self) -> &str {
        "kubernetes.Quantity"
    }
}

#[derive(Debug, PartialEq, Eq)]
struct Semver(Version);

impl Opaque for Semver {
    fn runtime_type_name(&self) -> &str {
        "kubernetes.Semver"
    }
}

pub fn quantity(amount: Quantity) -> Value {
    Value::Opaque(Arc::new(Amount(amount.milli())))
}

/// What follows a `+` has no part in any comparison.
pub fn version(text: &str) -> Option<Value> {
    let version = Version { build: BuildMetadata::EMPTY, ..text.parse().ok()? };
    Some(Value::Opaque(Arc::new(Semver(version))))
}

/// The arguments of `semver`. A second one of `true` allows a version such as `v1.02`.
fn version_from(arguments: &[Value]) -> Option<Value> {
    match arguments {
        [Value::String(text)] | [Value::String(text), Value::Bool(false)] => version(text),
        [Value::String(text), Value::Bool(true)] => {
            let text = text.strip_prefix('v').unwrap_or(text);
            let (numbers, rest) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
            let numbers: Vec<u64> =
                numbers.split('.').map(|it| it.parse().ok()).collect::<Option<_>>()?;
            let [major, minor, patch] = [0, 1, 2].map(|place| numbers.get(place).unwrap_or(&0));
            let is_whole = numbers.len() == 3 || numbers.len() < 3 && rest.is_empty();
            version(&format!("{major}.{minor}.{patch}{rest}")).filter(|_| is_whole)
        }
        _ => None,
    }
}

fn inner<T: Opaque>(value: &Value) -> Outcome<&T> {
    let inner = if let Value::Opaque(opaque) = value { opaque.downcast_ref() } else { None };
    inner.ok_or_else(|| ExecutionError::unsupported_target_type(value.clone()))
}

fn compare(one: &Value, other: &Value) -> Outcome<Ordering> {
    match inner::<Amount>(one) {
        Ok(amount) => Ok(amount.0.cmp(&inner::<Amount>(other)?.0)),
        Err(_) => Ok(inner::<Semver>(one)?.0.cmp(&inner::<Semver>(other)?.0)),
    }
}

fn whole(amount: &Value) -> Outcome<Option<i64>> {
    let milli = inner::<Amount>(amount)?.0;
    Ok(i64::try_from(milli / 1000).ok().filter(|_| milli % 1000 == 0))
}

fn or_fail(function: &str, why: &str, value: Option<Value>) -> Outcome {
    value.ok_or_else(|| ExecutionError::function_error(function, why))
}

pub fn add_to(context: &mut Context) -> Result<(), DeclarationError> {
    context.add_function("quantity", |text: Arc<String>| {
        or_fail("quantity", "not a quantity", text.parse().ok().map(quantity))
    })?;
    context.add_function("isQuantity", |text: Arc<String>| text.parse::<Quantity>().is_ok())?;
    context.add_function("semver", |Arguments(all): Arguments| {
        or_fail("semver", "not a semantic version", version_from(&all))
    })?;
    context.add_function("isSemver", |Arguments(all): Arguments| version_from(&all).is_some())?;

    let of_two: [(&str, Binary); 5] = [
        ("compareTo", |one, other| Ok(Value::Int(compare(one, other)? as i64))),
        ("isGreaterThan", |one, other| Ok(Value::Bool(compare(one, other)?.is_gt()))),
        ("isLessThan", |one, other| Ok(Value::Bool(compare(one, other)?.is_lt()))),
        ("add", |one, other| combine(one, other, i128::saturating_add)),
        ("sub", |one, other| combine(one, other, i128::saturating_sub)),
    ];
    for (name, method) in of_two {
        context
            .add_function(name, move |This(one): This<Value>, other: Value| method(&one, &other))?;
    }
    let of_one: [(&str, Unary); 7] = [
        ("sign", |it| Ok(Value::Int(inner::<Amount>(it)?.0.signum() as i64))),
        ("isInteger", |it| Ok(Value::Bool(whole(it)?.is_some()))),
        ("asInteger", |it| or_fail("asInteger", "not an integer", whole(it)?.map(Value::Int))),
        ("asApproximateFloat", |it| Ok(Value::Float(inner::<Amount>(it)?.0 as f64 / 1000.0))),
        ("major", |it| Ok(Value::Int(inner::<Semver>(it)?.0.major as i64))),
        ("minor", |it| Ok(Value::Int(inner::<Semver>(it)?.0.minor as i64))),
        ("patch", |it| Ok(Value::Int(inner::<Semver>(it)?.0.patch as i64))),
    ];
    of_one.into_iter().try_for_each(|(name, method)| {
        context.add_function(name, move |This(it): This<Value>| method(&it))
    })
}

fn combine(one: &Value, other: &Value, how: fn(i128, i128) -> i128) -> Outcome {
    let other = match other {
        Value::Int(units) => i128::from(*units) * 1000,
        other => inner::<Amount>(other)?.0,
    };
    Ok(Value::Opaque(Arc::new(Amount(how(inner::<Amount>(one)?.0, other)))))
}
