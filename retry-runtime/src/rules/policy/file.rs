//! A policy's serde form. Written by hand, so that every error names its setting in any format.

use std::{fmt, panic::catch_unwind, time::Duration};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, MapAccess, Visitor},
    ser::SerializeMap,
};

use super::builder::{Jitter, Policy};

/// Lists each setting once, for both directions.
macro_rules! settings {
    ($($name:ident),*) => {
        const NAMES: &[&str] = &[$(stringify!($name)),*];

        fn written(policy: &Policy) -> Vec<(&'static str, Value)> {
            [$(policy.$name.map(|value| (stringify!($name), value.write()))),*].into_iter().flatten().collect()
        }

        fn read(policy: &mut Policy, name: &str, value: &Value) -> Result<(), String> {
            $(if name == stringify!($name) {
                policy.$name = Some(Setting::read(value)?);
            })*
            Ok(())
        }
    };
}
settings!(
    transient,
    repairable,
    max_attempts,
    base_delay,
    factor,
    max_delay,
    jitter,
    max_retry_after,
    retry_for,
    timeout,
    deadline
);

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a number or a string")]
enum Value {
    Integer(i64),
    Float(f64),
    Text(String),
}

impl Value {
    /// The value as clean text, so that `3` and `" 3"`, or `"5s"` and `"5S"`, read the same.
    fn text(&self) -> String {
        match self {
            Self::Integer(number) => number.to_string(),
            Self::Float(number) => number.to_string(),
            Self::Text(text) => text.trim().to_lowercase(),
        }
    }

    fn is_not(&self, expected: &str) -> String {
        format!("expected {expected}, found {:?}", self.text())
    }
}

trait Setting: Sized {
    fn write(self) -> Value;
    fn read(value: &Value) -> Result<Self, String>;
}

impl Setting for u32 {
    fn write(self) -> Value {
        Value::Integer(self.into())
    }

    fn read(value: &Value) -> Result<Self, String> {
        value.text().parse().map_err(|_| value.is_not("a whole number from 0 to 4294967295"))
    }
}

impl Setting for f64 {
    fn write(self) -> Value {
        // serde_json can misread the last digit of a long number, so that one goes as text.
        let is_short = self < 1e9 && (self * 1e6).round() / 1e6 == self;
        if is_short { Value::Float(self) } else { Value::Text(format!("{self:?}")) }
    }

    fn read(value: &Value) -> Result<Self, String> {
        value.text().parse().map_err(|_| value.is_not("a number such as 2 or 1.5"))
    }
}

impl Setting for Duration {
    fn write(self) -> Value {
        Value::Text(humantime::format_duration(self).to_string())
    }

    fn read(value: &Value) -> Result<Self, String> {
        // humantime panics on a sum that passes `Duration::MAX` by exactly one nanosecond.
        catch_unwind(|| humantime::parse_duration(&value.text()).ok())
            .unwrap_or_default()
            .ok_or_else(|| value.is_not(r#"a duration with a unit, such as "250ms" or "1m 30s""#))
    }
}

impl Setting for Jitter {
    fn write(self) -> Value {
        Value::Text(format!("{self:?}").to_lowercase())
    }

    fn read(value: &Value) -> Result<Self, String> {
        let found = [Self::Full, Self::Equal, Self::None]
            .into_iter()
            .find(|jitter| jitter.write().text() == value.text());
        found.ok_or_else(|| value.is_not(r#""full", "equal" or "none""#))
    }
}

impl Serialize for Policy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let settings = written(self);
        let mut map = serializer.serialize_map(Some(settings.len()))?;
        settings.iter().try_for_each(|(name, value)| map.serialize_entry(name, value))?;
        map.end()
    }
}

impl<'de> Deserialize<'de> for Policy {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(PolicyVisitor)
    }
}

struct PolicyVisitor;

impl<'de> Visitor<'de> for PolicyVisitor {
    type Value = Policy;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table of retry settings")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Policy, M::Error> {
        let mut policy = Policy::new();
        let mut seen = Vec::new();
        while let Some(spelling) = map.next_key::<String>()? {
            let name = NAMES.iter().copied().find(|name| letters(name).eq(letters(&spelling)));
            let name = name.ok_or_else(|| {
                de::Error::unknown_field(&spelling.escape_debug().to_string(), NAMES)
            })?;
            if seen.contains(&name) {
                return Err(de::Error::duplicate_field(name));
            }
            seen.push(name);
            let named =
                |fault: &dyn fmt::Display| de::Error::custom(format_args!("`{name}`: {fault}"));
            let value = map.next_value::<Option<Value>>().map_err(|fault| named(&fault))?;
            // A blank is how an environment says that a setting is not there.
            if let Some(value) = value.filter(|value| !value.text().is_empty()) {
                read(&mut policy, name, &value).map_err(|fault| named(&fault))?;
            }
        }
        policy.valid().map_err(de::Error::custom)
    }
}

/// What `base_delay`, `base-delay`, `baseDelay` and `BASE_DELAY` have in common.
fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars()
        .filter(|letter| !matches!(letter, '_' | '-' | ' '))
        .map(|letter| letter.to_ascii_lowercase())
}
