//! The code tool's definition, with its catalog of the tools that a program may call.

use serde_json::{Value, json};
use toolfare_wire::{Json, Protocol, Text, Tool};

use crate::scenario::CODE_TOOL;

const DESCRIPTION: &str = "Runs one JavaScript program that can call other tools and returns only what the \
    program computes. Choose it whenever a task takes many tool calls, or when the tools return bulky data that \
    you would only filter, join or add up. The description of the code parameter gives the rules and lists \
    the tools that any such program may call.";

const PREAMBLE: &str = "JavaScript source, run as the body of an async function in a clean context, so await \
    works at the top level and nothing is kept from an earlier program.\n\
    Call a tool with await callTool(name, args). Every call must be awaited before you read it. It gives the parsed JSON that \
    the tool returned, or plain text if that is not JSON, and throws if the tool fails. Only the tools \
    listed below can be called.\n\
    Assign your answer to the variable result. A string comes back as it is and any other value as JSON. \
    Keep it small, because it is all that you will see of the data the program read.\n\
    There is no SQL, network, file system, module or import. What you print with console.log comes back \
    only if the program throws or leaves result unset, so use it for debugging and never for the answer \
    itself.\n\
    These are the tools that the program may call, each with the names of its arguments and one line on what \
    the tool does:\n";

/// The preamble and the catalog share one Oracle string.
const MAX_CATALOG_BYTES: usize = 32_767 - PREAMBLE.len();

pub(crate) struct Definition {
    pub(crate) tool: Tool,
    /// The tools whose lines did not fit in the catalog. A program can still call them.
    pub(crate) left_out: Vec<Text>,
}

pub(crate) fn definition(callable: &[Tool], protocol: Protocol) -> Definition {
    let mut catalog = String::new();
    let mut left_out = Vec::new();
    for tool in callable {
        let line = catalog_line(tool);
        if catalog.len() + line.len() <= MAX_CATALOG_BYTES {
            catalog.push_str(&line);
        } else {
            left_out.push(tool.name.clone());
        }
    }
    let mut schema = json!({
        "type": "object",
        "properties": { "code": { "type": "string", "description": format!("{PREAMBLE}{catalog}") } },
        "required": ["code"],
    });
    if protocol != Protocol::Gemini {
        schema["additionalProperties"] = false.into();
    }
    let tool = Tool {
        name: CODE_TOOL.into(),
        description: DESCRIPTION.into(),
        parameters: Some(schema.into()),
        ..Tool::default()
    };
    Definition { tool, left_out }
}

fn catalog_line(tool: &Tool) -> String {
    let schema = tool.parameters.as_ref().map(Json::to_value).unwrap_or_default();
    let properties = schema.get("properties").and_then(Value::as_object);
    let names: Vec<&str> = properties.into_iter().flatten().map(|(name, _)| name.as_str()).collect();
    let description = tool.description.replace(['\r', '\n', '\t'], " ");
    format!("  await callTool(\"{}\", {{ {} }}); // {description}\n", tool.name, names.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tool(name: &str, parameters: &[&str], description_bytes: usize) -> Tool {
        let properties: Value = parameters.iter().map(|&name| (name, json!({}))).collect();
        Tool {
            name: name.into(),
            description: "d".repeat(description_bytes).into(),
            parameters: Some(json!({ "properties": properties }).into()),
            ..Tool::default()
        }
    }

    fn anthropic_bytes(callable: &[Tool]) -> usize {
        let Tool { name, description, parameters, .. } = definition(callable, Protocol::Anthropic).tool;
        json!({ "name": name, "description": description, "input_schema": parameters }).to_string().len()
    }

    #[test]
    fn the_definition_is_as_large_as_uc_ais() {
        assert_eq!((DESCRIPTION.len(), PREAMBLE.len(), anthropic_bytes(&[])), (332, 912, 1_431));
        let cold_chain = [
            tool("CC_LIST_SHIPMENTS", &["product_class"], 117),
            tool("CC_GET_READINGS", &["shipment_id"], 63),
            tool("CC_GET_LIMITS", &[], 70),
        ];
        assert_eq!(anthropic_bytes(&cold_chain), 1_855);
    }

    #[test]
    fn a_tool_takes_one_line() {
        let tool = Tool { description: "one\ntwo\tthree".into(), ..tool("T", &["b", "a"], 0) };
        assert_eq!(catalog_line(&tool), "  await callTool(\"T\", { b, a }); // one two three\n");
    }

    #[test]
    fn a_line_past_the_cap_is_skipped_and_later_ones_are_tried() {
        // Each line takes 33 bytes besides its description, and the cap is 31,855.
        let tools = [tool("A", &[], 31_700), tool("B", &[], 90), tool("C", &[], 89), tool("D", &[], 0)];
        assert_eq!(definition(&tools, Protocol::Anthropic).left_out, ["B", "D"]);
    }

    #[test]
    fn gemini_gets_no_additional_properties() {
        let schema = definition(&[], Protocol::Gemini).tool.parameters.unwrap().to_value();
        assert_eq!(schema.get("additionalProperties"), None);
    }
}
