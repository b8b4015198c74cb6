//! Why a run could not take place. A plugin's failure during a run is part of its report instead.

use std::fmt;

use crate::failure::Failure;
use crate::text::Plain;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a run could not take place.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A dump, policy, configuration or component cannot be used as it is.
    #[error(transparent)]
    Input(#[from] InputError),

    /// A component failed while it was being loaded, before it had named its plugins.
    #[error(transparent)]
    Plugin(Box<Failure>),

    /// The cluster has no object of this name.
    #[error("there is no {kind} named \"{}\" in the cluster", Plain(name))]
    #[non_exhaustive]
    NotFound {
        /// The object's kind, such as `Pod`.
        kind: &'static str,
        /// Its name, after its namespace and a slash if it has one.
        name: String,
    },

    /// An argument is malformed or out of range.
    #[error("{}", Plain(.0))]
    Invalid(String),

    /// The machine could not provide something, such as a thread or the wasm engine.
    #[error("{0}")]
    System(String),
}

// A test that returns this error prints it with `Debug`.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A fault in something that the user supplied: the file, the place in it and the way out.
#[derive(Clone, Debug, thiserror::Error)]
pub struct InputError {
    file: String,
    place: Option<String>,
    message: String,
    help: Option<String>,
}

impl InputError {
    pub(crate) fn new(file: impl fmt::Display, message: impl fmt::Display) -> Self {
        Self { file: file.to_string(), place: None, message: message.to_string(), help: None }
    }

    /// Adds a place, such as `line 3` or `profile "main"`, after those given so far.
    pub(crate) fn at(mut self, place: impl fmt::Display) -> Self {
        self.place = Some(match self.place {
            Some(outer) => format!("{outer}, {place}"),
            None => place.to_string(),
        });
        self
    }

    pub(crate) fn help(mut self, help: impl fmt::Display) -> Self {
        self.help = Some(help.to_string());
        self
    }

    /// The file's name, or a description such as `standard input`.
    pub fn file(&self) -> &str {
        &self.file
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", Plain(&self.file))?;
        if let Some(place) = &self.place {
            write!(f, "{}: ", Plain(place))?;
        }
        write!(f, "{}", Plain(&self.message))?;
        match &self.help {
            Some(help) => write!(f, "\n  help: {}", Plain(help)),
            None => Ok(()),
        }
    }
}
