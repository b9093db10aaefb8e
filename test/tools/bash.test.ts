import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { defaultTools } from "../../tools/index.ts";
import { workbench } from "../support/tools.ts";
import { until } from "../support/wait.ts";

test("a failing command is a result, not an error", async () => {
  await using bench = workbench();
  expect(await bench.call("bash", { command: "printf no; exit 3" })).toMatchObject({
    text: "no\n[Exit code 3]",
    isError: false,
    details: { exitCode: 3 },
  });
});

test("a timeout is an error that says what to do", async () => {
  await using bench = workbench();
  const { text, isError } = await bench.call("bash", { command: "sleep 600", timeout: 0.05 });
  expect(text).toContain("Timed out after 0.05s. Raise timeout");
  expect(isError).toBe(true);
});

test("the default tools take little room in a request", () => {
  const specs = defaultTools().map(({ name, description, parameters }) => ({ name, description, parameters }));
  expect(specs.map(({ name }) => name)).toEqual(["bash", "read", "write", "edit", "ls", "grep"]);
  expect(JSON.stringify(specs).length).toBeLessThan(3200);
});

test.each([
  ["sh -c 'echo no; exit 3' 2>&1 | tail -20", "no\n[Exit code 3, from before the pipe]"],
  ["cd . && (exit 2) | grep -v x | wc -l", "0\n[Exit code 2, from before the pipe]"],
  ["yes | head -1", "y\n[Exit code 0]"],
  ["echo a | grep b", "[Exit code 1]"],
  ["false || echo 'a | tail' # | tail", "a | tail\n[Exit code 0]"],
  ["echo a \\| tail", "a | tail\n[Exit code 0]"],
])("a filter does not hide the exit code: %s", async (command, expected) => {
  await using bench = workbench();
  expect(await bench.text("bash", { command })).toBe(expected);
});

test("what tail was holding back is shown when the command is ended", async () => {
  await using bench = workbench();
  const abort = new AbortController();
  // More than a pipe holds, so that tail is reading by the time the file is there.
  const command = "(seq 100000; echo stuck; touch ready; sleep 600) | tail -n 1";
  const running = bench.call("bash", { command }, { signal: abort.signal });
  await until(() => existsSync(bench.path("ready")));
  abort.abort();
  expect((await running).text).toBe("stuck\n[Cancelled]");
});
