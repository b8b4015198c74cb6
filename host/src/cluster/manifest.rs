//! What the manifests of all kinds share.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::{Labels, Owner};

/// Reads null as absent, as the API server does.
pub(crate) fn nullable<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Default + Deserialize<'de>,
{
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// Declares structs for parts of manifests, in which any field may be absent or null.
macro_rules! manifest {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident $(<$lifetime:lifetime>)? {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty,)*
        }
    )*) => {$(
        #[derive(Default, serde::Deserialize)]
        $(#[$attribute])*
        #[serde(default, rename_all = "camelCase", expecting = "an object")]
        $visibility struct $name $(<$lifetime>)? {$(
            $(#[$field_attribute])*
            #[serde(deserialize_with = "crate::cluster::manifest::nullable")]
            $field_visibility $field: $type,
        )*}
    )*};
}
pub(crate) use manifest;

manifest! {
    pub(crate) struct Metadata {
        pub name: String,
        pub namespace: String,
        pub uid: String,
        pub generation: i64,
        pub labels: Labels,
        pub annotations: Labels,
        pub owner_references: Vec<Owner>,
        pub creation_timestamp: Option<Time>,
        pub deletion_timestamp: Option<Time>,
    }

    #[derive(Clone, Debug, Serialize)]
    pub(crate) struct Condition<'a> {
        #[serde(rename = "type", borrow)]
        pub kind: Text<'a>,
        #[serde(borrow)]
        pub status: Text<'a>,
        #[serde(borrow)]
        pub reason: Text<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub last_transition_time: Option<Time>,
    }

    struct Conditions<'a> {
        #[serde(borrow)]
        conditions: Vec<Condition<'a>>,
    }

    struct WithConditions<'a> {
        #[serde(borrow)]
        status: Conditions<'a>,
    }
}

/// The conditions of a pod or node. Few plugins want them, so they are not kept apart.
pub(super) fn conditions(json: &[u8]) -> Vec<Condition<'_>> {
    serde_json::from_slice::<WithConditions>(json).unwrap_or_default().status.conditions
}

/// A string that is borrowed from the JSON unless it has escapes.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(transparent)]
pub(crate) struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl PartialEq<str> for Text<'_> {
    fn eq(&self, other: &str) -> bool {
        self.0 == other
    }
}

/// Reads an object as entries ordered by key. A key that stands twice is refused.
pub(super) fn sorted_entries<'de, D, K, V>(deserializer: D) -> Result<Vec<(K, V)>, D::Error>
where
    D: Deserializer<'de>,
    K: Deserialize<'de> + Ord + fmt::Display,
    V: Deserialize<'de> + Default,
{
    struct Entries<K, V>(PhantomData<(K, V)>);

    impl<'de, K, V> Visitor<'de> for Entries<K, V>
    where
        K: Deserialize<'de> + Ord + fmt::Display,
        V: Deserialize<'de> + Default,
    {
        type Value = Vec<(K, V)>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut entries = Vec::new();
            while let Some((key, value)) = map.next_entry::<K, Option<V>>()? {
                entries.push((key, value.unwrap_or_default()));
            }
            entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
            match entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                Some(pair) => Err(A::Error::custom(format!("duplicate key `{}`", pair[0].0))),
                None => Ok(entries),
            }
        }
    }

    deserializer.deserialize_map(Entries(PhantomData))
}

/// A moment, in milliseconds since 1970. It serializes as that number and displays as RFC 3339.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub(crate) struct Time(pub i64);

impl Time {
    /// The real time in whole seconds, so that a report's statement of it repeats the run.
    pub(crate) fn this_second() -> Self {
        Self::from(SystemTime::now()).whole_second()
    }

    pub(crate) fn whole_second(self) -> Self {
        Self(self.0 / 1000 * 1000)
    }

    pub(crate) fn after(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)))
    }

    /// Zero if `earlier` is not.
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).try_into().unwrap_or_default())
    }

    pub(crate) fn timestamp(self) -> jiff::Timestamp {
        let nearest = if self.0 < 0 { jiff::Timestamp::MIN } else { jiff::Timestamp::MAX };
        jiff::Timestamp::from_millisecond(self.0).unwrap_or(nearest)
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        match time.duration_since(SystemTime::UNIX_EPOCH) {
            Ok(since) => Self(0).after(since),
            Err(before) => Self(-Self(0).after(before.duration()).0),
        }
    }
}

impl From<Time> for SystemTime {
    fn from(time: Time) -> Self {
        time.timestamp().into()
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0}", self.timestamp())
    }
}

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse::<jiff::Timestamp>() {
            Ok(time) => Ok(Self(time.as_millisecond())),
            Err(_) => {
                Err(format!("{text:?} is not a time with a zone, such as 2026-01-31T09:00:00Z"))
            }
        }
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Text::deserialize(deserializer)?.0.parse().map_err(D::Error::custom)
    }
}
