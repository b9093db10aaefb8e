import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { call, modelServer, say } from "../../support/model-server/index.ts";
import { project } from "../../support/phi.ts";

function withHooks(model, afterEdit, files = {}) {
  const work = project(files, model.env());
  work.home.write(".phi/config.yaml", JSON.stringify({ hooks: { afterEdit } }));
  return work;
}

test("hooks run in order after each change, and the model hears of a failure and of a rewrite", async () => {
  await using model = modelServer([
    call("write", { path: "a.txt", content: "FINE\n" }),
    call("edit", { path: "a.txt", old_text: "missing", new_text: "x" }),
    call("edit", { path: "a.txt", old_text: "FINE", new_text: "todo" }),
    say("done"),
  ]);
  using work = withHooks(model, [
    'text=$(tr a-z A-Z <"$PHI_FILE"); echo "$text" >"$PHI_FILE"; echo "${PHI_FILE##*/}" >>log',
    '! grep -n TODO "$PHI_FILE"',
  ]);
  expect((await work.phi(["run", "go"])).exitCode).toBe(0);
  expect([work.read("a.txt"), work.read("log")]).toEqual(["TODO\n", "a.txt\na.txt\n"]);
  expect(model.requests[1].lastResult).not.toContain("hook");
  expect(model.requests[3].lastResult).toMatch(
    /failed with exit code 1\. .*\n1:TODO\n\nAn afterEdit hook changed a\.txt/,
  );
});

test("a file's name stays text, and a hook stays in the sandbox", async () => {
  using outside = project();
  const path = "-it's $(touch ran) `touch ran`.txt";
  await using model = modelServer([call("write", { path, content: "x" }), say("done")]);
  using work = withHooks(model, `cp "$PHI_FILE" copy; touch ${outside.path("escaped")}`);
  await work.phi(["run", "go"]);
  expect([work.read("copy"), existsSync(work.path("ran")), existsSync(outside.path("escaped"))]).toEqual([
    "x",
    false,
    false,
  ]);
});

test("a hook of an unknown kind is bad usage", async () => {
  using work = project({ "config.yaml": "hooks: { afteredit: [x] }" });
  const run = await work.phi(["run", "go", "--config", "config.yaml"]);
  expect(run).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("afteredit") });
});
