use std::fmt;

use serde::de;

/// What is wrong, and where. It is boxed to keep every `Result` of the derived code small.
#[derive(Debug)]
pub(crate) struct Fault(Box<Located>);

#[derive(Debug)]
struct Located {
    path: String,
    message: String,
}

impl Fault {
    #[inline(never)]
    pub fn new(message: &dyn fmt::Display) -> Self {
        Self(Box::new(Located { path: String::new(), message: message.to_string() }))
    }

    #[inline(never)]
    pub fn under(mut self, step: &str) -> Self {
        let path = &mut self.0.path;
        let dot = if path.is_empty() || path.starts_with('[') { "" } else { "." };
        *path = format!("{step}{dot}{path}");
        self
    }

    #[inline(never)]
    pub fn at(self, index: usize) -> Self {
        self.under(&format!("[{index}]"))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Located { path, message } if path.is_empty() => f.write_str(message),
            Located { path, message } => write!(f, "{path}: {message}"),
        }
    }
}

impl std::error::Error for Fault {}

impl de::Error for Fault {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(&message)
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::new(&error)
    }
}
