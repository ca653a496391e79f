// Gives a program `callTool`, `console` and `result`, and evaluates to the handle that sandbox.rs drives.
(() => {
  const MAX_CONSOLE_LINES = 50;
  const MAX_LINE_LENGTH = 2000;
  const { parse, stringify } = JSON;
  const AsyncFunction = (async () => {}).constructor;
  const waiting = [];
  const lines = [];
  let ending;

  function attempt(action, fallback) {
    try {
      return action();
    } catch {
      return fallback;
    }
  }

  const asText = (value) => (typeof value === "string" ? value : stringify(value));
  const show = (value) => attempt(() => asText(value)) ?? attempt(() => String(value), "");
  const messageOf = (error) => show(error instanceof Error ? error.message : error);

  const logger = (prefix) => (...values) => {
    if (lines.length < MAX_CONSOLE_LINES) {
      lines.push((prefix + values.map(show).join(" ")).slice(0, MAX_LINE_LENGTH));
    }
  };
  const log = logger("");
  globalThis.console = { log, info: log, debug: log, warn: logger("[warn] "), error: logger("[error] ") };

  // Reading a field of a promise gives `undefined`, which would pass for an empty result.
  const mustBeAwaited = {
    get(promise, key) {
      if (key === "constructor") return Promise;
      if (key === "then" || key === "catch" || key === "finally") return promise[key].bind(promise);
      throw new TypeError("callTool returns a promise and must be awaited");
    },
  };

  globalThis.callTool = (tool, args) => {
    const promise = new Promise((resolve, reject) => {
      waiting.push({
        tool: String(tool),
        json: stringify(args ?? {}),
        answer: (text) => resolve(attempt(() => parse(text), text)),
        refuse: (message) => reject(new Error(message)),
      });
    });
    return new Proxy(promise, mustBeAwaited);
  };
  globalThis.result = undefined;

  // The closure reads `result` whether the program declares it or only assigns it.
  const compile = (code) => new AsyncFunction("$expose", `$expose(() => result);${code}`);

  function compileEither(repaired, original) {
    try {
      return attempt(() => compile(repaired)) ?? compile(original);
    } catch (error) {
      throw new Error(`syntax error: ${messageOf(error)}`);
    }
  }

  async function run(repaired, original) {
    let readResult;
    try {
      const returned = await compileEither(repaired, original)((read) => (readResult = read));
      const value = returned ?? attempt(readResult);
      ending = { output: value === null || value === "" ? undefined : asText(value) };
    } catch (error) {
      ending = { thrown: messageOf(error) };
    }
  }

  return {
    start: (repaired, original) => void run(repaired, original),
    nextCall: () => waiting.shift(),
    ending: () => ending && { ...ending, console: lines.length > 0 ? lines.join("\n") : undefined },
  };
})();
