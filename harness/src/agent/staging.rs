//! What a what-if asks of the agent that a trace cannot hold.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::{Map, json};
use toolfare_wire::{Text, ToolCall};

#[derive(Clone, Debug, Default)]
pub(crate) struct Staging {
    /// Whether a tool is offered, whatever its tags.
    pub offered: HashMap<Text, bool>,
    /// Tools that only programs may call.
    pub hidden: HashSet<Text>,
    /// By the id of a call of the code tool.
    pub stand_ins: HashMap<Text, StandIn>,
    /// The work takes more inner calls than one program may make.
    pub is_split: bool,
    /// The programs now get other data than their author saw, so the answer holds only if they succeed.
    pub doubts_programs: bool,
    /// What earlier conversations left in the memory store.
    pub memory_files: BTreeMap<String, String>,
}

/// A program that nobody wrote. Its call and result in the trace have the assumed sizes; this is what it does.
#[derive(Clone, Debug)]
pub(crate) struct StandIn {
    pub calls: Vec<ToolCall>,
    pub fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    /// It runs in the engine, which measures its heap.
    Run,
    /// Its calls are checked and counted without the engine, since nobody reads its heap.
    Counted,
    /// Counted, and then assumed to fail.
    Failed,
}

impl StandIn {
    /// The arguments of a program that makes the calls and holds all their results at once.
    pub(super) fn program(&self) -> String {
        let arguments =
            |call: &ToolCall| serde_json::from_str::<Map<_, _>>(&call.arguments).unwrap_or_default();
        let calls: Vec<_> = self.calls.iter().map(|call| json!([call.name, arguments(call)])).collect();
        let code = format!(
            "const results = await Promise.allSettled({}.map(([tool, args]) => callTool(tool, args)));\n\
             result = results.length;",
            json!(calls)
        );
        json!({ "code": code }).to_string()
    }
}
