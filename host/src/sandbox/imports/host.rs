//! The WIT's `host`.

use wasmtime::Result;

use crate::sandbox::LogLevel;
use crate::sandbox::bindings::wit::host::{Host, Level};
use crate::sandbox::state::State;

impl Host for State {
    fn now(&mut self) -> Result<i64> {
        self.enter()?;
        Ok(State::now(self).0)
    }

    fn kubernetes_minor_version(&mut self) -> Result<u32> {
        self.enter()?;
        Ok(self.cluster().kubernetes_version().minor())
    }

    fn random(&mut self) -> Result<u64> {
        self.enter()?;
        self.context.account.borrow_mut().uses_randomness = true;
        Ok(State::random(self).u64(..))
    }

    fn log(&mut self, level: Level, message: String) -> Result<()> {
        self.enter()?;
        let level = match level {
            Level::Debug => LogLevel::Debug,
            Level::Info => LogLevel::Info,
            Level::Warn => LogLevel::Warn,
            Level::Error => LogLevel::Error,
        };
        self.context.log(level, &message);
        Ok(())
    }

    fn instance_id(&mut self) -> Result<String> {
        self.enter()?;
        Ok(self.context.instance_id.clone())
    }
}
