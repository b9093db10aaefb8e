import { AsyncLocalStorage } from "node:async_hooks";
import { appendFileSync, closeSync, constants, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import type { Hooks } from "../../core/hooks.ts";
import { modelName } from "../../core/provider.ts";
import type { JobContext, JobPlugin } from "../../job/feature.ts";
import { inertJson } from "../../render/escape.ts";
import { errorInfo, fileProblem, onUserPath } from "../../util/errors.ts";
import { httpFetch, readUpTo } from "../../util/http.ts";
import { decodeText } from "../../util/text.ts";
import { type JsonObject, parseObject } from "../../util/types.ts";

const MAX_ERROR_BYTES = 64 * 1024;
/** Any other header of a request may be a credential, or a signature made with one, that phi has never been told of. */
const SHOWN_HEADERS = /^(accept|content-type|user-agent|(anthropic|openai)-(beta|version))$/i;

type Log = (type: string, fields: JsonObject) => void;

/** Runs and sub-agents share a model's config, so each attempt brings its own log. */
const attemptLog = new AsyncLocalStorage<Log>();

function bodyOf(text: string): unknown {
  return parseObject(text) ?? text;
}

async function loggedFetch(url: string, init: RequestInit): Promise<Response> {
  const log = attemptLog.getStore();
  const sent = [...new Headers(init.headers)].map(([name, value]) => [
    name,
    SHOWN_HEADERS.test(name) ? value : "[masked]",
  ]);
  log?.("request", { url, headers: Object.fromEntries(sent), body: bodyOf(await new Response(init.body).text()) });
  const response = await httpFetch(url, init);
  const headers = Object.fromEntries([...response.headers].filter(([name]) => name !== "set-cookie"));
  const body = response.ok ? undefined : await readUpTo(response, MAX_ERROR_BYTES).catch(() => Buffer.alloc(0));
  log?.("response", { status: response.status, headers, body: body && bodyOf(decodeText(body)) });
  return body ? new Response(body, response) : response;
}

function openLog(path: string): number {
  const { O_APPEND, O_CREAT, O_NOFOLLOW, O_WRONLY } = constants;
  return onUserPath(`write ${path}`, () => {
    mkdirSync(dirname(path), { recursive: true });
    // In the workspace, an earlier job's command may have put a link in its place.
    return openSync(path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW, 0o600);
  });
}

/** One JSON object a line. A reply is logged whole: in the pieces of a stream, a secret could be split and go unmasked. */
export function debugPlugin(path: string, { resources, safety }: JobContext): JobPlugin {
  let file: number | undefined = resources.adopt(openLog(path), closeSync);
  resources.defer(() => (file = undefined));
  let attempts = 0;

  const aroundAttempt: Hooks["aroundAttempt"] = async ({ request, send }, run) => {
    const stamp = { loopId: run.loopId, attempt: ++attempts, model: modelName(request.model) };
    const log: Log = (type, fields) => {
      const record = safety.maskData({ type, timestamp: Date.now(), ...stamp, ...fields });
      try {
        if (file !== undefined) appendFileSync(file, `${inertJson(record)}\n`);
      } catch (error) {
        file = undefined;
        run.notice("warning", `Nothing more is written to ${path}: ${fileProblem(error)}.`);
      }
    };
    request.model.fetch ??= loggedFetch;
    try {
      const reply = await attemptLog.run(log, send);
      log("reply", { ...reply });
      return reply;
    } catch (error) {
      log("error", { ...errorInfo(error) });
      throw error;
    }
  };
  return { agent: { hooks: [{ subAgents: true, aroundAttempt }] } };
}
