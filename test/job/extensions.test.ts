import { expect, test } from "bun:test";
import { openJob } from "../../src/job/job.ts";
import { loadSettings } from "../../src/job/settings/load.ts";
import { extensionFiles, sdkScript } from "../support/extensions.ts";
import { modelServer } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";

test("with a person there, questions, statuses and prompts go to them, before and after a reload", async () => {
  const script = (name) =>
    sdkScript(`commands: { ${name}: { description: "", async run(_, phi) {
      phi.setStatus("${name} on");
      return { submit: "" + await phi.confirm({ title: "Sure?", message: "Go" }) };
    } } }`);
  await using server = modelServer([]);
  using user = project(extensionFiles({ a: script("a") }, ".phi/extensions"), server.env());
  const seen = [];
  const person = {
    approve: () => "deny",
    confirm: async ({ title }) => seen.push(title) > 0,
    status: (text) => text && seen.push(text),
    submit: (prompt) => seen.push(prompt),
  };
  const host = { env: user.env, cwd: user.dir, notice() {}, person };
  await using job = await openJob(await loadSettings({ trust: true }, host), host);

  await job.extensions.runCommand("a", "");
  for (const [path, text] of Object.entries(extensionFiles({ b: script("b") }, ".phi/extensions")))
    user.write(path, text);
  await job.extensions.reload("b");
  await job.extensions.runCommand("b", "");
  expect(seen).toEqual(["a on", "a: Sure?", "true", "a on · b on", "b: Sure?", "true"]);
});
