import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import * as fc from "fast-check";
import pLimit from "p-limit";
import { modelServer, reply, say } from "../support/model-server/index.ts";
import { jsonLines, project } from "../support/phi.ts";

const RUNS = Number(process.env.PHI_KILLED_RUNS ?? 40);

/** A kill comes some time after a request (0 is the start), so every phase is hit however loaded the machine is. */
const MOMENTS = await fc.sample(fc.record({ afterRequest: fc.nat(4), delayMs: fc.noBias(fc.nat(30)) }), {
  seed: 6,
  numRuns: RUNS,
});

async function killAndResume({ afterRequest, delayMs }) {
  const due = Promise.withResolvers();
  let resuming = false;
  // Each call leaves a line that no other call does. The model never stops by itself.
  await using server = modelServer((_request, index) => {
    if (index + 1 === afterRequest) due.resolve();
    const mark = (name) => ({ name: "bash", args: { command: `echo ${name}${index} >> marks` } });
    return resuming ? say("Resumed") : reply({ text: `Turn ${index}`, calls: [mark("a"), mark("b")] });
  });
  using box = project({}, server.env());
  const flags = ["run", "--json", "--session", "s", "--mode", "full"];
  const { child, finished } = box.start([...flags, "Work"]);
  const killed = finished();
  if (afterRequest > 0) await due.promise;
  await Bun.sleep(delayMs);
  child.kill("SIGKILL");
  const { stdout } = await killed;
  expect(child.signalCode).toBe("SIGKILL");

  resuming = true;
  expect((await box.phi([...flags, "Go on"])).result).toMatchObject({ exitCode: 0, text: "Resumed" });
  const isResumed = ({ messages }) => messages.at(-1).text.endsWith("Go on");
  const resumed = server.requests.find(isResumed).messages;
  const earlier = server.requests.filter((request) => !isResumed(request));

  // A turn was finished if the model was sent its results, or if its end was reported.
  const sent = earlier.at(-1)?.messages.slice(1) ?? [];
  expect(resumed.slice(1, 1 + sent.length)).toEqual(sent);
  const turnEnds = jsonLines(stdout.slice(0, stdout.lastIndexOf("\n") + 1)).filter(({ type }) => type === "turn_end");
  const answered = resumed.filter(({ role, isError }) => role === "tool" && !isError).map(({ callId }) => callId);
  expect(answered).toContainValues(
    turnEnds.flatMap(({ toolResults }) => toolResults.map(({ toolCallId }) => toolCallId)),
  );

  const marks = existsSync(box.path("marks")) ? box.read("marks").split("\n").filter(Boolean) : [];
  const commands = resumed.flatMap(({ calls }) => calls.map(({ args }) => args.command));
  expect(marks).toEqual([...new Set(marks)]);
  expect(commands).toContainValues(marks.map((mark) => `echo ${mark} >> marks`));

  const { turns } = JSON.parse(box.home.read(".phi/sessions/s/session_metrics.json"));
  expect(turns.length).toBeGreaterThanOrEqual(earlier.length);
  expect(turns.map(({ turn_number }) => turn_number)).toEqual(turns.map((_, index) => index + 1));
  return resumed.some(({ isError }) => isError);
}

test(`${RUNS} killed runs resume with every finished turn, and no tool runs twice`, async () => {
  const interruptedCalls = await pLimit(3).map(MOMENTS, killAndResume);
  expect(interruptedCalls).toContain(true);
}, 600_000);
