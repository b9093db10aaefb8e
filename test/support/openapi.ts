import { textOf } from "../../src/core/messages.ts";
import { parseToolInput } from "../../src/loop/resolve-call.ts";
import { openApiTools } from "../../src/features/openapi/library.ts";

/** A loopback API that records what it is sent. Declare it with `using`. */
export function apiServer(respond: (request) => Response | Promise<Response> | undefined = () => undefined) {
  const requests = [];
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(raw) {
      const { pathname, search } = new URL(raw.url);
      const request = {
        method: raw.method,
        target: pathname + search,
        headers: raw.headers.toJSON(),
        body: await raw.text(),
      };
      requests.push(request);
      return (await respond(request)) ?? new Response("ok");
    },
  });
  return { url: server.url.origin, requests, [Symbol.dispose]: () => void server.stop(true) };
}

export function spec(paths, rest = {}) {
  return { openapi: "3.0.3", info: { title: "Pets", version: "1" }, paths, ...rest };
}

export function jsonBody(schema) {
  return { required: true, content: { "application/json": { schema } } };
}

/** The tools of a spec that is given as an object. With no `baseUrl` of its own, a test must not call them. */
export function toolsOf(document, options = {}) {
  return openApiTools({
    spec: { text: JSON.stringify(document) },
    baseUrl: "http://127.0.0.1:1",
    cacheDir: false,
    ...options,
  });
}

/** Checks the arguments and runs the tool, as the loop would. */
export async function call(tool, args = {}, signal = new AbortController().signal) {
  const result = await tool.run(await parseToolInput(tool, args), { signal });
  return { text: textOf(result), isError: result.isError };
}
