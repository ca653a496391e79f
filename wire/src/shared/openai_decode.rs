//! What Chat and Responses spell alike. Chat nests a thing's members under its type's name, as in
//! `{"type": "function", "function": {…}}`, where Responses puts them beside the type.

use super::history::History;
use super::node::{Node, Read};
use super::unread::{Paths, if_all_read};
use super::values::{
    built_in_tool, function_tool, in_detail, inline_media, join, linked_media, opaque, reasoning_part,
    text_part, ttl_seconds,
};
use crate::{OutputSchema, Part, Protocol, Reasoning, Settings, Tool, ToolChoice, ToolKind};

/// The values of `prompt_cache_retention`, in seconds.
pub(crate) const RETENTIONS: [(&str, u32); 2] = [("in_memory", 300), ("24h", 86_400)];

fn typed_members<'n, 'a>(node: &'n Node<'a>) -> &'n Node<'a> {
    node.get(node.kind()).or(node.get("function")).or(node)
}

pub(crate) fn read_tools(protocol: Protocol, tools: &Node, history: &mut History) -> Read<()> {
    for definition in tools.items() {
        let members = typed_members(definition.object()?);
        let tool = match definition.kind() {
            "function" | "" => function_tool(members, members.get("parameters"))?,
            "custom" => Tool { kind: ToolKind::Custom, ..function_tool(members, members.get("format"))? },
            kind => built_in_tool(protocol, kind, definition),
        };
        history.add_tool(tool, definition);
    }
    Ok(())
}

/// What [`read_block`] reads.
pub(crate) fn read_of_block(block: &Node) -> Option<Paths> {
    Some(match block.kind() {
        "text" | "input_text" | "output_text" | "refusal" => &["type", "text", "refusal"],
        "image_url" | "input_image" => &["type", "image_url.url", "image_url.detail", "detail", "file_id"],
        "input_audio" => &["type", "input_audio.format", "input_audio.data"],
        "file" => &["type", "file.file_data", "file.file_url", "file.file_id"],
        "input_file" => &["type", "file_data", "file_url", "file_id"],
        _ => return None,
    })
}

/// A block of a message's content.
pub(crate) fn read_block(protocol: Protocol, block: &Node) -> Read<Option<Part>> {
    if block.as_str().is_some() {
        return Ok(block.nonempty().map(Part::Text));
    }
    let members = typed_members(block.object()?);
    Ok(match block.kind() {
        "text" | "input_text" | "output_text" => block.get("text").nonempty().map(Part::Text),
        "refusal" => text_part(block.get("refusal").str()),
        // Mistral's reasoning.
        "thinking" => {
            let texts = members.items().iter().map(|piece| piece.get("text").or(piece).str());
            reasoning_part(Reasoning { text: join(texts, "").into(), ..Reasoning::default() })
        }
        "image_url" | "input_image" => {
            let url = block.get("image_url");
            let image = linked_media("image", url.get("url").or(url).or(block.get("file_id")).str());
            Some(in_detail(image, url.get("detail").or(block.get("detail"))))
        }
        "input_audio" => {
            Some(inline_media(&format!("audio/{}", members.get("format").str()), members.get("data").str()))
        }
        "file" | "input_file" => {
            let source = members.get("file_data").or(members.get("file_url")).or(members.get("file_id"));
            Some(linked_media("application", source.str()))
        }
        kind => Some(opaque(protocol, kind, block)),
    })
}

/// The settings that both protocols keep under the same names.
pub(crate) fn read_settings(body: &Node, format: &Node) -> Settings {
    let cache = body.get("prompt_cache_options");
    Settings {
        tool_choice: tool_choice(body.get("tool_choice").or(body.get("function_call"))),
        parallel_tool_calls: body.get("parallel_tool_calls").as_bool(),
        output_schema: output_schema(format),
        reasoning: body.get("reasoning_effort").or(body.get("reasoning").get("effort")).nonempty(),
        cache_key: body.get("prompt_cache_key").nonempty(),
        cache_ttl_seconds: ttl_seconds(cache.get("ttl")).or_else(|| retention_seconds(body)),
        cache_marks_only: cache.get("mode").str() == "explicit",
        ..Settings::default()
    }
}

fn retention_seconds(body: &Node) -> Option<u32> {
    let asked = body.get("prompt_cache_retention").as_str()?.replace('-', "_");
    RETENTIONS.into_iter().find(|(name, _)| *name == asked).map(|(_, seconds)| seconds)
}

/// The members that [`read_settings`] and [`History`] read, and the protocol's `own`. One with a value that
/// they do not know is not among them.
pub(crate) fn read_of_body(
    body: &Node,
    format_path: &'static str,
    format: &Node,
    own: Paths,
) -> Vec<&'static str> {
    const CHOICE: Paths = &["type", "name", "function.name", "custom.name"];
    const FORMAT: Paths = &[
        "type",
        "name",
        "description",
        "schema",
        "strict",
        "json_schema.name",
        "json_schema.description",
        "json_schema.schema",
        "json_schema.strict",
    ];
    let (choice, cache) = (body.get("tool_choice"), body.get("prompt_cache_options"));
    let is_known_choice = matches!(choice.str(), "" | "auto" | "none" | "required" | "any");
    let whole = [
        retention_seconds(body).map(|_| "prompt_cache_retention"),
        ttl_seconds(cache.get("ttl")).map(|_| "prompt_cache_options.ttl"),
        matches!(cache.get("mode").str(), "" | "implicit" | "explicit")
            .then_some("prompt_cache_options.mode"),
        if_all_read("tool_choice", choice, CHOICE).filter(|_| is_known_choice),
        if_all_read(format_path, format, FORMAT),
    ];
    READ.iter().chain(own).copied().chain(whole.into_iter().flatten()).collect()
}

const READ: [&str; 8] = [
    "model",
    "tools",
    "stream",
    "stream_options.include_usage",
    "parallel_tool_calls",
    "reasoning.effort",
    "cache_control",
    "prompt_cache_key",
];

fn tool_choice(choice: &Node) -> ToolChoice {
    let members = typed_members(choice);
    match members.get("mode").or(choice).str() {
        "none" => ToolChoice::None,
        "required" | "any" => ToolChoice::Required,
        "" if choice.is_object() => ToolChoice::Tool(members.get("name").or(choice.get("type")).text()),
        _ => ToolChoice::Auto,
    }
}

fn output_schema(format: &Node) -> Option<OutputSchema> {
    let members = typed_members(format);
    matches!(format.kind(), "json_schema" | "json_object").then(|| OutputSchema {
        name: members.get("name").text(),
        description: members.get("description").text(),
        schema: members.get("schema").json(),
        strict: members.get("strict").is_true(),
    })
}
