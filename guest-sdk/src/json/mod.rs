//! The one deserializer behind args, values and objects.
//!
//! It reads as Kubernetes' Go does (a null field is absent, `3.0` is an integer) and names the
//! path of a fault. serde_json splits the text one level at a time, so what a narrow struct
//! ignores is only scanned, and each `Deserialize` is compiled against this type alone.
//! `docs/performance.md` has what that saves.

mod fault;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::{fmt, vec};

use serde::de::value::CowStrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Visitor};
use serde_json::value::RawValue;

pub(crate) use self::fault::Fault;

/// Decodes one JSON value.
pub(crate) fn decode<T: DeserializeOwned>(text: &str) -> Result<T> {
    T::deserialize(Json(text.trim()))
}

type Result<T> = std::result::Result<T, Fault>;

/// The text of one value, with no space around it.
#[derive(Clone, Copy)]
struct Json<'a>(&'a str);

enum Shape<'a> {
    Null,
    Bool(bool),
    Unsigned(u64),
    Signed(i64),
    Float(f64),
    Text(Cow<'a, str>),
    List(Items<'a>),
    Object(Members<'a>),
}

impl<'a> Json<'a> {
    #[inline(never)]
    fn shape(self) -> Result<Shape<'a>> {
        Ok(match self.0.as_bytes() {
            b"null" => Shape::Null,
            b"true" => Shape::Bool(true),
            b"false" => Shape::Bool(false),
            [b'"', ..] => Shape::Text(self.text(&"a string")?),
            [b'[', ..] => Shape::List(self.items(&"a list")?),
            [b'{', ..] => Shape::Object(self.members(&"an object")?),
            _ => self.number()?,
        })
    }

    fn number(self) -> Result<Shape<'a>> {
        /// Up to here a float holds every integer.
        const EXACT: f64 = (1u64 << 53) as f64;
        if let Ok(number) = self.0.parse() {
            return Ok(Shape::Unsigned(number));
        }
        if let Ok(number) = self.0.parse() {
            return Ok(Shape::Signed(number));
        }
        let number: f64 = serde_json::from_str(self.0)?;
        let whole = number.fract() == 0.0 && number.abs() <= EXACT;
        Ok(if whole { Shape::Signed(number as i64) } else { Shape::Float(number) })
    }

    #[inline(never)]
    fn text(self, expected: &dyn de::Expected) -> Result<Cow<'a, str>> {
        match self.0.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(inner) if inner.as_bytes().contains(&b'\\') => {
                Ok(Cow::Owned(serde_json::from_str(self.0)?))
            }
            Some(inner) => Ok(Cow::Borrowed(inner)),
            None => Err(self.mismatch(expected)),
        }
    }

    #[inline(never)]
    fn items(self, expected: &dyn de::Expected) -> Result<Items<'a>> {
        if !self.0.starts_with('[') {
            return Err(self.mismatch(expected));
        }
        let items: Vec<&RawValue> = serde_json::from_str(self.0)?;
        Ok(Items { rest: items.into_iter(), index: 0 })
    }

    #[inline(never)]
    fn members(self, expected: &dyn de::Expected) -> Result<Members<'a>> {
        if !self.0.starts_with('{') {
            return Err(self.mismatch(expected));
        }
        let members = serde_json::Deserializer::from_str(self.0).deserialize_map(Split)?;
        Ok(Members { rest: members.into_iter(), current: (self, self), nulls: Nulls::Kept })
    }

    #[inline(never)]
    fn mismatch(self, expected: &dyn de::Expected) -> Fault {
        let found = match self.0.as_bytes() {
            [b'[', ..] => "a list",
            [b'{', ..] => "an object",
            _ => self.0,
        };
        Fault::new(&format_args!("expected {expected}, found {found}"))
    }

    fn unquoted(self) -> &'a str {
        self.0.trim_matches('"')
    }
}

/// Splits an object into keys and values that are still text.
struct Split;

impl<'a> Visitor<'a> for Split {
    type Value = Vec<(Json<'a>, Json<'a>)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: de::MapAccess<'a>>(
        self,
        mut map: A,
    ) -> std::result::Result<Self::Value, A::Error> {
        let mut members = Vec::with_capacity(8);
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            members.push((Json(key.get()), Json(value.get())));
        }
        Ok(members)
    }
}

struct Items<'a> {
    rest: vec::IntoIter<&'a RawValue>,
    index: usize,
}

impl<'a> de::SeqAccess<'a> for Items<'a> {
    type Error = Fault;

    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(item) = self.rest.next() else { return Ok(None) };
        self.index += 1;
        seed.deserialize(Json(item.get())).map(Some).map_err(|fault| fault.at(self.index - 1))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.rest.len())
    }
}

struct Members<'a> {
    rest: vec::IntoIter<(Json<'a>, Json<'a>)>,
    current: (Json<'a>, Json<'a>),
    nulls: Nulls,
}

/// What becomes of members that are null.
enum Nulls {
    Kept,
    Dropped,
    /// A null under any other key stays, so that a misspelt key is still refused.
    DroppedUnder(&'static [&'static str]),
}

impl<'a> Members<'a> {
    #[inline(never)]
    fn advance(&mut self) -> Result<Option<Cow<'a, str>>> {
        for (key, value) in self.rest.by_ref() {
            let dropped = value.0 == "null"
                && match self.nulls {
                    Nulls::Kept => false,
                    Nulls::Dropped => true,
                    Nulls::DroppedUnder(fields) => fields.contains(&key.unquoted()),
                };
            if !dropped {
                self.current = (key, value);
                return key.text(&"a key").map(Some);
            }
        }
        Ok(None)
    }

    #[inline(never)]
    fn blame(&self, fault: Fault) -> Fault {
        fault.under(self.current.0.unquoted())
    }
}

impl<'a> de::MapAccess<'a> for Members<'a> {
    type Error = Fault;

    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        match self.advance()? {
            Some(key) => seed.deserialize(CowStrDeserializer::new(key)).map(Some),
            None => Ok(None),
        }
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(self.current.1).map_err(|fault| self.blame(fault))
    }
}

/// A variant, written as its name or as `{name: content}`.
struct Variant<'a> {
    name: Cow<'a, str>,
    content: Json<'a>,
}

impl<'a> Variant<'a> {
    #[inline(never)]
    fn of(json: Json<'a>) -> Result<Self> {
        if !json.0.starts_with('{') {
            return Ok(Self { name: json.text(&"a string")?, content: Json("null") });
        }
        let mut members = json.members(&"an object")?;
        match members.advance()? {
            Some(name) if members.rest.len() == 0 => Ok(Self { name, content: members.current.1 }),
            _ => Err(json.mismatch(&"a string, or an object with one key")),
        }
    }
}

impl<'a> de::EnumAccess<'a> for Variant<'a> {
    type Error = Fault;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Result<(S::Value, Self)> {
        let variant = seed.deserialize(de::value::StrDeserializer::<Fault>::new(&self.name))?;
        Ok((variant, self))
    }
}

impl<'a> de::VariantAccess<'a> for Variant<'a> {
    type Error = Fault;

    fn unit_variant(self) -> Result<()> {
        de::Deserialize::deserialize(self.content)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self.content).map_err(|fault| fault.under(&self.name))
    }

    fn tuple_variant<V: Visitor<'a>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.content.deserialize_seq(visitor).map_err(|fault| fault.under(&self.name))
    }

    fn struct_variant<V: Visitor<'a>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.content.deserialize_struct("", fields, visitor).map_err(|f| f.under(&self.name))
    }
}

macro_rules! numbers {
    ($expected:literal: $($method:ident)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
            match self.shape()? {
                Shape::Unsigned(number) => visitor.visit_u64(number),
                Shape::Signed(number) => visitor.visit_i64(number),
                Shape::Float(number) if $expected == "a number" => visitor.visit_f64(number),
                _ => Err(self.mismatch(&$expected)),
            }
        }
    )*};
}

impl<'a> Deserializer<'a> for Json<'a> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.shape()? {
            Shape::Null => visitor.visit_unit(),
            Shape::Bool(value) => visitor.visit_bool(value),
            Shape::Unsigned(number) => visitor.visit_u64(number),
            Shape::Signed(number) => visitor.visit_i64(number),
            Shape::Float(number) => visitor.visit_f64(number),
            Shape::Text(text) => visitor.visit_str(&text),
            Shape::List(items) => visitor.visit_seq(items),
            Shape::Object(members) => visitor.visit_map(members),
        }
    }

    numbers!("a whole number": deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64);
    numbers!("a whole number": deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);
    numbers!("a number": deserialize_f32 deserialize_f64);

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.0 {
            "true" | "false" => visitor.visit_bool(self.0 == "true"),
            _ => Err(self.mismatch(&"true or false")),
        }
    }

    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_str(&self.text(&"a string")?)
    }

    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        if self.0 == "null" { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    /// `{}` counts too: it is the args of a plugin that has none.
    fn deserialize_unit<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        if self.0 != "null"
            && let Some(key) = self.members(&"nothing")?.advance()?
        {
            return Err(de::Error::unknown_field(&key, &[]));
        }
        visitor.visit_unit()
    }

    fn deserialize_unit_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Result<V::Value> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(self.items(&"a list")?)
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_map(Members { nulls: Nulls::Dropped, ..self.members(&"an object")? })
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let nulls = Nulls::DroppedUnder(fields);
        visitor.visit_map(Members { nulls, ..self.members(&"an object")? })
    }

    fn deserialize_enum<V: Visitor<'a>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        visitor.visit_enum(Variant::of(self)?)
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>> i128 u128 char bytes byte_buf tuple tuple_struct identifier
    }
}
