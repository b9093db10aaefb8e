import { promptOf } from "./batch.ts";
import { call, say } from "./model-server/index.ts";

/** What each model charges for a try, in cents. */
const CENTS = { small: 1, large: 100 };

export const CHECK = ["--verify", "grep -q right fix.txt", "--verify-attempts", "1"];
export const LADDER = ["--model", "own/small", "--escalate", "own/large", ...CHECK];

/** The small model solves the tasks that are called easy, and the large one all that are not impossible. */
export function byDifficulty(request) {
  const [prompt, { model }] = [promptOf(request), request.body];
  const solves = model === "large" ? !prompt.includes("impossible") : prompt.includes("easy");
  if (request.lastResult !== undefined) return say("Done.", { usage: { input: 0, output: CENTS[model] } });
  const content = `${solves ? "right" : "wrong"} by ${model}\n`;
  return call("write", { path: "fix.txt", content }, { usage: { input: 0, output: 0 } });
}

/** Makes `server` the backend `own` of a project's user, at a cent a token. */
export function useBackend(box, server) {
  const own = { baseUrl: `${server.url}/v1`, cost: { input: 0, output: 10_000 } };
  box.home.write(".phi/config.yaml", JSON.stringify({ providers: { own, unpriced: { baseUrl: own.baseUrl } } }));
  box.commit();
}
