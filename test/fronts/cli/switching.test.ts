import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { SETTINGS } from "../../../src/features/index.ts";
import { parseFlags } from "../../../src/fronts/cli/flags.ts";
import { project } from "../../support/phi.ts";

test.each([
  [["-p", "go"], 'Unknown flag -p. In phi, use phi run "PROMPT".'],
  [["exec", "go"], 'To run a prompt, use: phi run "PROMPT"'],
  [["run", "go", "--max-budget-usd=1"], "Unknown flag --max-budget-usd. In phi, use --max-cost USD."],
  [["sessions", "list", "-s"], "Unknown flag -s. See --help."],
])("phi %j says what to do", async (args, message) => {
  using box = project();
  expect(await box.phi(args)).toMatchObject({ exitCode: 2, stderr: `error: ${message}\n` });
});

test("each flag in the page's table is phi's own, or has a hint", () => {
  const page = readFileSync(join(import.meta.dir, "../../../docs/switching.md"), "utf8");
  const flags = page.match(/^\|.*/gm).flatMap((row) => row.match(/(?<=[` ])--?[a-z][\w-]*/gi) ?? []);
  const unexplained = flags.filter((flag) =>
    /^Unknown flag(?!.* In phi)/.test(parseFlags([flag], SETTINGS).problem?.message),
  );
  expect(flags.length).toBeGreaterThan(40);
  expect(unexplained).toEqual([]);
});
