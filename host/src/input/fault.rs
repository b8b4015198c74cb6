//! A fault in a configuration or workload, found by code that does not know which file it came
//! from.

use std::fmt::{self, Display};

use super::Document;
use crate::InputError;

#[derive(Debug)]
pub(crate) struct Fault {
    /// Such as `plugins.score.enabled[1].name`.
    path: String,
    message: String,
    profile: Option<String>,
    help: Option<String>,
}

impl Fault {
    pub fn new(path: impl Display, message: impl Display) -> Self {
        Self { path: path.to_string(), message: message.to_string(), profile: None, help: None }
    }

    pub fn help(self, help: impl Display) -> Self {
        Self { help: Some(help.to_string()), ..self }
    }

    /// Puts the way to the value that was being checked before the path.
    pub fn within(self, outer: impl Display) -> Self {
        let outer = outer.to_string();
        let dot = if self.path.is_empty() || self.path.starts_with('[') || outer.is_empty() {
            ""
        } else {
            "."
        };
        Self { path: format!("{outer}{dot}{}", self.path), ..self }
    }

    /// For an object that is no longer known by its file, such as `Pod shop/web`.
    pub fn in_object(&self, object: impl Display) -> String {
        format!("{object}: {}: {}", self.path, self.message)
    }

    pub fn in_profile(self, index: usize, name: &str) -> Self {
        Self { profile: Some(name.to_owned()), ..self.within(format_args!("profiles[{index}]")) }
    }

    pub fn in_extender(self, index: usize) -> Self {
        self.within(format_args!("extenders[{index}]"))
    }

    /// For something that was built in code, and so has no lines.
    pub fn in_file(self, name: &str) -> InputError {
        let error = InputError::new(name, &self.message).at(&self.path);
        self.complete(error)
    }

    pub fn in_document(self, document: &Document) -> InputError {
        let steps = self.path.split(['.', '[']).filter(|step| !step.is_empty());
        let place = steps.fold(document.clone(), |place, step| {
            match step.strip_suffix(']').map(str::parse) {
                Some(Ok(index)) => place.index(index),
                _ => place.get(step),
            }
        });
        let error = place.error(&self.message);
        self.complete(error)
    }

    fn complete(self, mut error: InputError) -> InputError {
        if let Some(profile) = self.profile {
            error = error.at(format_args!("profile \"{profile}\""));
        }
        self.help.into_iter().fold(error, InputError::help)
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
