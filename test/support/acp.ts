import { until } from "./wait.ts";

/**
 * Starts `phi acp` in a `project` and speaks raw JSON-RPC to it, so that a test can break the rules. `answers` maps the
 * agent's requests to functions of their params.
 */
export async function startAcp(work, { flags = [], capabilities = {}, answers = {}, ...options } = {}) {
  const { child } = work.start(["acp", ...flags], { stdin: "pipe", ...options });
  const received = [];
  let lastId = 0;

  const write = (line) => void child.stdin.write(`${line}\n`);
  const send = (message) => write(JSON.stringify({ jsonrpc: "2.0", ...message }));

  async function answer({ id, method, params }) {
    try {
      send({ id, result: (await answers[method](params)) ?? {} });
    } catch (error) {
      send({ id, error: { code: -32603, message: error.message } });
    }
  }

  async function listen() {
    let rest = "";
    for await (const text of child.stdout.pipeThrough(new TextDecoderStream())) {
      const lines = (rest + text).split("\n");
      rest = lines.pop();
      for (const message of lines.map((line) => JSON.parse(line))) {
        received.push(message);
        if (message.method && "id" in message) void answer(message);
      }
    }
  }

  /** Gives the result, or `{ error }`. */
  async function request(method, params) {
    const id = ++lastId;
    send({ id, method, params });
    const { result, error } = await until(() => received.find((each) => each.id === id && !each.method), 50_000);
    return error ? { error } : result;
  }

  async function open(method, params = {}) {
    const opened = await request(method, { cwd: work.dir, mcpServers: [], ...params });
    const sessionId = opened.sessionId ?? params.sessionId;
    const updates = (kind?) =>
      received
        .filter((each) => each.method === "session/update" && each.params.sessionId === sessionId)
        .map((each) => each.params.update)
        .filter(({ sessionUpdate }) => !kind || sessionUpdate === kind);
    return {
      ...opened,
      sessionId,
      updates,
      text: (kind = "agent_message_chunk") =>
        updates(kind)
          .map(({ content }) => content.text)
          .join(""),
      request: (name, more = {}) => request(name, { sessionId, ...more }),
      prompt: (prompt) =>
        request("session/prompt", {
          sessionId,
          prompt: typeof prompt === "string" ? [{ type: "text", text: prompt }] : prompt,
        }),
      cancel: () => send({ method: "session/cancel", params: { sessionId } }),
    };
  }

  void listen();
  return {
    child,
    received,
    write,
    request,
    about: await request("initialize", { protocolVersion: 1, clientCapabilities: capabilities }),
    newSession: (params?) => open("session/new", params),
    loadSession: (sessionId) => open("session/load", { sessionId }),
    asked: (method) => received.filter((each) => each.method === method).map(({ params }) => params),
    /** Goes away, and gives phi's exit code. */
    async leave() {
      await child.stdin.end();
      return child.exited;
    },
  };
}

/** An answer to `session/request_permission`. */
export const choose = (optionId) => () => ({ outcome: { outcome: "selected", optionId } });
