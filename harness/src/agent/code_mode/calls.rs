//! The checks that a program's call passes on its way to a tool, in UC AI's order.

use serde_json::{Map, Value};
use toolfare_wire::Text;

use super::Host;

/// Later calls are rejected. Rejected calls count too.
pub(crate) const MAX_CALLS: u32 = 100;
/// A program that catches its rejections and goes on calling is stopped here.
const MAX_ATTEMPTS: u32 = 1_000;

pub(super) struct Calls<'a> {
    host: &'a mut dyn Host,
    context: &'a Map<String, Value>,
    attempts: u32,
    pub(super) served: u32,
}

impl<'a> Calls<'a> {
    pub(super) fn new(host: &'a mut dyn Host, context: &'a Map<String, Value>) -> Self {
        Self { host, context, attempts: 0, served: 0 }
    }

    pub(super) fn are_past_cap(&self) -> bool {
        self.attempts > MAX_CALLS
    }

    pub(super) fn are_spent(&self) -> bool {
        self.attempts >= MAX_ATTEMPTS
    }

    /// The tool's result, or the message that the call is rejected with.
    pub(super) fn serve(&mut self, tool: &str, arguments: &str) -> Result<Text, String> {
        self.attempts += 1;
        if self.attempts > MAX_CALLS {
            return Err(format!("ORA-20503: one program may make at most {MAX_CALLS} tool calls"));
        }
        if !self.host.allows(tool) {
            return Err(format!("ORA-20504: {tool} is not a tool that a program may call"));
        }
        if let Err(reason) = self.host.before_call(tool) {
            return Err(format!("ORA-20503: the call to {tool} was vetoed: {reason}"));
        }
        let mut arguments: Map<String, Value> = serde_json::from_str(arguments)
            .map_err(|_| format!("the arguments of {tool} must be a JSON object"))?;
        arguments.insert("_ctx".to_owned(), self.context.clone().into());
        self.served += 1;
        self.host.call(tool, &arguments)
    }
}
