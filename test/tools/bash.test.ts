import { expect, test } from "bun:test";
import { defaultTools } from "../../tools/index.ts";
import { workbench } from "../support/tools.ts";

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
