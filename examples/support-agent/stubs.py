"""Answers tool calls from the recording, so that a replay refunds nothing."""

import asyncio
import json
import os
from dataclasses import replace
from urllib.request import urlopen

from agents import FunctionTool
from agents.tool_context import ToolContext


def recorded_result(name: str, arguments: str) -> str:
    call = json.dumps({"name": name, "arguments": arguments}).encode()
    with urlopen(os.environ["TOOLFARE_TOOLS_URL"], call) as response:
        return str(response.read(), "utf-8")


def stubbed(tool: FunctionTool) -> FunctionTool:
    """The same name, description and schema, so the same tokens."""

    async def invoke(_: ToolContext, arguments: str) -> str:
        return await asyncio.to_thread(recorded_result, tool.name, arguments)

    return replace(tool, on_invoke_tool=invoke)
