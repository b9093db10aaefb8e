import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { SETTINGS } from "../../../src/features/index.ts";
import { refuseWidening, settingsFor } from "../../../src/fronts/batch/task-settings.ts";
import { fileNameOf, fingerprint, parseTask, writtenTask } from "../../../src/fronts/batch/task.ts";
import { withDefaults } from "../../../src/settings/setting.ts";

const task = (fields) => parseTask({ id: "a", prompt: "x", ...fields });
const batch = (flags = {}) => ({ ...withDefaults(SETTINGS, flags), cwd: "/", project: { dir: "/" }, configFiles: [] });

test("an id's file name is its own, and names nothing outside a folder", () => {
  const id = fc.string({ unit: fc.constantFrom(..."a./\\%2F"), minLength: 1 });
  const property = fc.property(id, (given) => {
    expect(fileNameOf(given)).not.toMatch(/[/\\]|^\./);
    expect(decodeURIComponent(fileNameOf(given))).toBe(given);
  });
  return fc.assert(property, { seed: 1 });
});

test("a task is the same after its way through a queue", () => {
  const sent = task({ timeout: "90s", maxCost: 0.5, maxTokens: "2M", tools: "read,ls", deny: "bash", meta: { n: 1 } });
  const received = parseTask(JSON.parse(JSON.stringify(writtenTask(sent))));
  expect(received).toEqual(sent);
  expect(fingerprint(received)).toBe(fingerprint(sent));
});

test.each([
  [{ addDirs: ["/"] }, "for the whole batch"],
  [{ baseUrl: "http://127.0.0.1:1" }, "for the whole batch"],
  [{ id: "/etc/x" }, "may not start"],
  [{ id: "x".repeat(241) }, "longer than"],
  [{ prompt: " " }, "empty"],
  [{ repo: "r", cwd: "../x" }, "a folder of that repository"],
  [{ ref: "--upload-pack=x" }, "expected a branch"],
  [{ deny: ["no rule"] }, "is not a rule"],
  [{ schema: { default: JSON.parse("[".repeat(5000) + "]".repeat(5000)) } }, "nested"],
])("a bad field is refused (%#)", (fields, reason) => {
  expect(() => task(fields)).toThrow(reason);
});

test.each([
  [{}, { mode: "full" }, { mode: "workspace" }],
  [{}, { network: true }, { network: false }],
  [{ allow: ["bash(ls)"] }, { allow: ["bash(ls)", "bash"] }, { allow: ["bash(ls)"] }],
  [{}, { allowPorts: [22] }, { allowPorts: [] }],
  [{}, { passEnv: "NPM_TOKEN" }, { passEnv: [] }],
  [{ protect: ["test/**"] }, { protect: "!test/a.js" }, { protect: ["test/**"] }],
  [{ tools: ["read"] }, { tools: "default" }, { tools: ["read"] }],
  [{ tools: ["none"] }, { tools: "bash" }, { tools: [] }],
])("under %j, a task that asks for %j is refused, and could only get %j", (flags, fields, given) => {
  expect(() => refuseWidening(batch(flags), task(fields))).toThrow("can only narrow");
  expect(settingsFor(batch(flags), task(fields))).toMatchObject(given);
});

test("a task can narrow, and adds to what is denied and protected", () => {
  const settings = batch({ mode: "full", network: true, allow: ["a", "b"], deny: ["c"], protect: ["test/**"] });
  const narrow = task({ mode: "read-only", network: false, allow: ["b"], deny: ["d"], protect: [], tools: "none" });
  refuseWidening(settings, narrow);
  const given = settingsFor(settings, narrow);
  expect(given).toMatchObject({ mode: "read-only", network: false, allow: ["b"], deny: ["c", "d"], tools: [] });
  expect(given.protect).toEqual(["test/**"]);
  expect(given.project).toBe(settings.project);
});
