import { describe, expect, test } from "bun:test";
import { parseFlags } from "../../../src/fronts/cli/flags.ts";
import { flatten, groupFlags, outline } from "../../../src/fronts/cli/outline.ts";
import { ROOT } from "../../../src/fronts/cli/root.ts";
import { project } from "../../support/phi.ts";

const pages = flatten(await outline(ROOT, "phi"));

/** The words that bash would hand to each `phi` in a script. Nothing else in the script runs. */
async function callsIn(script, box) {
  const unredirected = script.replace(/ [<>] *\S+/g, "");
  const stubs = `PATH=/nonexistent; command_not_found_handle() { :; }; exec 3>&1; phi() { printf '%s\\0' phi "$@" $'\\n' >&3; }`;
  const { stdout } = await box.shell(`${stubs}\n${unredirected}`);
  return stdout
    .split("\0\n\0")
    .slice(0, -1)
    .map((line) => line.split("\0"));
}

test.each(pages.map((page) => [page.path, page]))("%s --help has an example that parses", async (path, page) => {
  using box = project();
  const { stdout, exitCode } = await box.phi([...path.split(" ").slice(1), "--help"]);
  expect(exitCode).toBe(0);
  expect(page.command.meta.description).not.toBe("");

  const [text, examples] = stdout.split("\nEXAMPLES\n");
  expect(text.split("\n").filter((line) => line.length > 100)).toEqual([]);
  const calls = await callsIn(examples.split("\n\n")[0], box);
  const shown = calls.map((words) => {
    const target = pages.findLast(({ path }) => `${words.join(" ")} `.startsWith(`${path} `));
    const { flags = {} } = target.command;
    const expected = Object.values(target.command.args ?? {});
    const { args, problem } = parseFlags(words.slice(target.path.split(" ").length), flags);
    expect(problem).toBeUndefined();
    expect(target.command).toHaveProperty("run");
    expect(args.length).toBeGreaterThanOrEqual(expected.filter(({ required }) => required).length);
    expect(args.length).toBeLessThanOrEqual(expected.at(-1)?.variadic ? Infinity : expected.length);
    return target.command;
  });
  expect(flatten(page).some(({ command }) => shown.includes(command))).toBe(true);
});

describe("phi run --help", () => {
  test("has every flag in a named group", () => {
    const { flags } = pages.find(({ path }) => path === "phi run");
    expect(groupFlags(flags).map(([title]) => title)).toEqual([
      "Input",
      "Model",
      "Output",
      "Done means",
      "Limits",
      "Safety",
      "Tools",
      "Session",
      "Config",
    ]);
  });

  test("fits the terminal, and is coloured only there", async () => {
    using box = project();
    let screen = "";
    const closed = Promise.withResolvers();
    const terminal = {
      cols: 80,
      data: (_terminal, data) => (screen += Buffer.from(data).toString()),
      exit: closed.resolve,
    };
    await box.start(["run", "--help"], { terminal, stdin: undefined, stdout: undefined, stderr: undefined }).child
      .exited;
    await closed.promise;
    expect(screen).toContain("\x1b[1mEXAMPLES");
    expect(screen.split("\r\n").filter((line) => Bun.stringWidth(line) > 80)).toEqual([]);
    expect((await box.phi(["run", "--help"])).stdout).not.toContain("\x1b");
  });
});
