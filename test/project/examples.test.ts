import { expect, test } from "bun:test";
import { join } from "node:path";
import { call, modelServer, say } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";

const run = (box, name) =>
  box.shell(`"${process.execPath}" "${join(import.meta.dir, "../../docs/examples", name)}.ts"`);

test("basic", async () => {
  await using server = modelServer([call("read", { path: "README.md" }), (request) => say(request.lastResult)]);
  using box = project(
    { "README.md": "Sells lamps." },
    { ANTHROPIC_API_KEY: "dummy-key", ANTHROPIC_BASE_URL: server.url },
  );
  expect(await run(box, "basic")).toMatchObject({ exitCode: 0, stderr: expect.stringContaining("Sells lamps.") });
});

test.each([
  ["custom-tool", "Counting lamps\nstock: 12 lamps\nThere are 12.\n"],
  ["callbacks", "Calling bash\nstop after 3 turns\nDone. I did not push.\n"],
  ["sub-agent", expect.stringMatching(/^\[researcher\] ✓ ls .*README[^]*\nIt has a README\.\nDone after/)],
  ["structured-output", "Rejected: No tests\nbug\n"],
  ["low-level-loop", "Paused with 3 messages\nOne file.\n"],
])("%s", async (name, stdout) => {
  using box = project({ "README.md": "" });
  expect(await run(box, name)).toMatchObject({ exitCode: 0, stdout, stderr: "" });
});

test("persistence", async () => {
  using box = project();
  await run(box, "persistence");
  expect((await run(box, "persistence")).stdout).toBe("Messages so far: 3\nCopied: 4\n");
});
