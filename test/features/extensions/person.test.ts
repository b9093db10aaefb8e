import { expect, test } from "bun:test";
import { configuredExtensions } from "../../../src/features/extensions/job-plugin.ts";
import { SETTINGS } from "../../../src/features/index.ts";
import { loadSettings } from "../../../src/settings/load.ts";
import { extensionFiles, sdkScript } from "../../support/extensions.ts";
import { project } from "../../support/phi.ts";

test("with a person there, questions, statuses and prompts go to them, before and after a reload", async () => {
  const script = (name) =>
    sdkScript(`commands: { ${name}: { description: "", async run(_, phi) {
      phi.setStatus("${name} on");
      return { submit: "" + await phi.confirm({ title: "Sure?", message: "Go" }) };
    } } }`);
  using user = project(extensionFiles({ a: script("a") }, ".phi/extensions"));
  const seen = [];
  const person = {
    approve: () => "deny",
    confirm: async ({ title }) => seen.push(title) > 0,
    status: (text) => text && seen.push(text),
    submit: (prompt) => seen.push(prompt),
  };
  const environment = { table: SETTINGS, env: user.env, cwd: user.dir, notice() {}, person };
  const settings = await loadSettings({ trust: true }, environment);
  await using extensions = configuredExtensions({ settings, environment, cwd: user.dir, mask: (text) => text });
  await extensions.reload();

  await extensions.runCommand("a", "");
  for (const [path, text] of Object.entries(extensionFiles({ b: script("b") }, ".phi/extensions"))) {
    user.write(path, text);
  }
  await extensions.reload("b");
  await extensions.runCommand("b", "");
  expect(seen).toEqual(["a on", "a: Sure?", "true", "a on · b on", "b: Sure?", "true"]);
});
