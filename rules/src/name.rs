//! Names of nodes, cameras, lines and zones, each of which becomes one level of an MQTT topic; and
//! the ids that last when a name changes.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::fmt;
use std::ops::Deref;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Invalid;

const MAX_CHARACTERS: usize = 64;

#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String")]
#[schemars(inline, extend("minLength" = 1, "maxLength" = MAX_CHARACTERS))]
pub struct Name(String);

impl Name {
    /// A name that the program itself chooses.
    pub fn fixed(name: &'static str) -> Self {
        Self(name.to_owned())
    }
}

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        // Brokers drop a client whose topic has a control character or a Unicode non-character.
        let refused = |c: char| {
            matches!(c, '/' | '+' | '#' | '\u{fdd0}'..='\u{fdef}')
                || c.is_control()
                || u32::from(c) & 0xfffe == 0xfffe
        };
        if name.trim().is_empty() || name.chars().count() > MAX_CHARACTERS {
            Err(format!(
                "the name \"{name:.70}\" must have 1 to {MAX_CHARACTERS} characters"
            ))
        } else if let Some(found) = name.chars().find(|&c| refused(c)) {
            Err(format!(
                "the name {name:?} has {found:?}; a name is part of an MQTT topic, so it may have \
                 anything but /, +, # and control characters"
            ))
        } else {
            Ok(Self(name))
        }
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// What a camera, a line or a zone is to its events, counts and totals. Its name is only a label.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
#[schemars(inline, description = "")]
pub struct Id(String);

impl Id {
    /// Without an `id` key, the name is the id.
    pub fn of(key: &Option<Self>, name: &str) -> Self {
        key.clone().unwrap_or_else(|| name.into())
    }
}

impl From<&str> for Id {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl Deref for Id {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Id {
    fn borrow(&self) -> &str {
        &self.0
    }
}

/// Refuses an id that could not be a name, and one that two entries of a table share.
pub fn check_ids(table: &str, entries: Vec<(Id, &Name)>) -> Result<(), Invalid> {
    let mut seen = HashMap::new();
    for (id, name) in entries {
        let key = format!("{table}.{name}.id");
        Name::try_from(id.0.clone()).map_err(|reason| Invalid::new(&key, reason))?;
        if let Some(twin) = seen.insert(id.clone(), name) {
            let reason = format!(
                "\"{twin}\" has the id {:?} too; give one of them another",
                id.0
            );
            return Err(Invalid::new(key, reason));
        }
    }
    Ok(())
}

/// The form in which environment variables match keys and names.
pub fn fold(name: &str) -> String {
    name.to_lowercase().replace('_', "-")
}

/// Refuses two names that an environment variable could not tell apart.
pub fn check_distinct<'a>(key: &str, names: impl Iterator<Item = &'a Name>) -> Result<(), Invalid> {
    let mut seen = HashMap::new();
    for name in names {
        if let Some(twin) = seen.insert(fold(name), name) {
            return Err(Invalid::new(
                key,
                format!(
                    "the names \"{twin}\" and \"{name}\" differ only in case or in - and _; rename one"
                ),
            ));
        }
    }
    Ok(())
}
