// The tool loop of test_clients.py, on the npm client. Prints a row for each reply.
const { OpenAI } = require("openai");

const { api, url, key, model, stream, system, tool, user } = JSON.parse(process.argv[2]);
const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: key });
const weather = (args) => JSON.stringify({ celsius: { Zürich: 11, 東京: 19 }[JSON.parse(args).city] });

async function chat(rows) {
  const messages = [{ role: "system", content: system }, user];
  const request = { model, messages, tools: [{ type: "function", function: tool }] };
  const streamed = { ...request, stream_options: { include_usage: true } };
  for (;;) {
    const { completions } = client.chat;
    const reply = await (stream ? completions.stream(streamed).finalChatCompletion() : completions.create(request));
    const { choices: [{ message }], usage } = reply;
    const cached = usage.prompt_tokens_details.cached_tokens;
    rows.push([message.content, usage.prompt_tokens, cached, usage.completion_tokens]);
    if (!message.tool_calls?.length) return rows;
    const result = (call) => ({ role: "tool", tool_call_id: call.id, content: weather(call.function.arguments) });
    messages.push(message, ...message.tool_calls.map(result));
  }
}

async function responses(rows) {
  const input = [user];
  const request = { model, instructions: system, input, tools: [{ type: "function", ...tool, strict: false }] };
  for (;;) {
    const { responses } = client;
    const { output, usage } = await (stream ? responses.stream(request).finalResponse() : responses.create(request));
    const cached = usage.input_tokens_details.cached_tokens;
    rows.push([output[0].content[0].text, usage.input_tokens, cached, usage.output_tokens]);
    const calls = output.filter((item) => item.type === "function_call");
    if (!calls.length) return rows;
    const result = (call) => ({ type: "function_call_output", call_id: call.call_id, output: weather(call.arguments) });
    input.push(...output, ...calls.map(result));
  }
}

({ chat, responses })[api]([]).then((rows) => console.log(JSON.stringify(rows)));
