import { expect, test } from "bun:test";
import { readTasks } from "../../../src/fronts/batch/task-file.ts";
import { byId, taskLines } from "../../support/batch.ts";
import { modelServer, say } from "../../support/model-server/index.ts";
import { project } from "../../support/phi.ts";

const read = (content, more = {}) =>
  readTasks({ name: "tasks", bytes: Buffer.from(content), cwd: "/", runsEach: 1, check() {}, ...more });

const TASKS = [
  { id: 1, prompt: 'Fix "café", then;\nstop', maxTurns: 3, protect: ["a/**", "*.{js,ts}"], meta: { team: "web" } },
  { id: "b", prompt: "Look", network: false, schema: { type: "object" } },
];
const ROWS = [
  ["id", "prompt", "maxTurns", "protect", "meta.team", "network", "schema"],
  ["1", '"Fix ""café"", then;\nstop"', "3", '"a/**\n*.{js,ts}"', "web", "", ""],
  ["b", "Look", "", "", "", "FALSE", '"{""type"": ""object""}"'],
];
const csv = (rows, delimiter = ",") => rows.map((row) => `${row.join(delimiter)}\n`).join("");

test.each([
  ["commas", csv(ROWS)],
  ["a BOM and CRLF", `\ufeff${csv(ROWS).replaceAll("\n", "\r\n")}`],
  ["CR alone", csv(ROWS).replaceAll("\n", "\r")],
  ["semicolons", csv(ROWS, ";")],
  ["Excel's sep line", `sep=;\n${csv(ROWS, ";")}`],
  ["tabs", csv(ROWS, "\t")],
  ["UTF-16, as Excel's Unicode Text", Buffer.from(`\ufeff${csv(ROWS, "\t")}`, "utf16le")],
  ["spaces after commas", csv(ROWS, ", ")],
  ["a title and empty rows", `Spring "clean,,\n\n${csv([ROWS[0], ["", "", ""], ...ROWS.slice(1), [""], ["", ""]])}`],
  ["empty columns", csv(ROWS.map((row) => ["", ...row, "", ""]))],
  [
    "headings as people type them",
    csv(ROWS.with(0, ['"ID"', "Prompt ", "Max turns", "PROTECT", "Meta.team", "network", "schema"])),
  ],
])("a CSV with %s gives the same tasks as JSON Lines", async (_name, content) => {
  expect(await read(content)).toEqual(await read(taskLines(TASKS)));
});

test.each([
  ["id,prompt,verfy\na,b,c", "tasks:1: Unknown field verfy. Did you mean verify?"],
  ["id,prompt,Assignee\na,b,c", "name it meta.Assignee"],
  ["id,prompt,Prompt\na,b,c", "prompt is there twice"],
  ["prompt,verify\nb,c", "no column id"],
  ["name,text\na,b", "neither JSON Lines nor CSV"],
  ['id,prompt\na,"one\ntwo"\nb,fix this, and that', "tasks:3: Cell 3 has no heading"],
  ['id,prompt\na,"never closed\nb,c', "not valid CSV"],
  ["id;prompt;maxCost\na;b;0,50", 'not "0,50"'],
  ["id,prompt\n", "no tasks"],
  [Buffer.from("id,prompt\na,café", "latin1"), "CSV UTF-8"],
  [Buffer.from("id,prompt\na,b", "utf16le"), "UTF-16"],
])("%j is refused with its cause", async (content, cause) => {
  await expect(read(content)).rejects.toThrow(cause);
});

test.each([
  ["JSON Lines", '{"id": 1}\n'.repeat(1_000_001), 1, "more than 1000000 tasks"],
  ["CSV", `id,prompt\n${"1,a\n".repeat(1_000_001)}`, 1, "more than 1000000 tasks"],
  ["runs to compare", '{"id": 1}\n'.repeat(11), 100_000, "more than 10 tasks, which at 100000 runs each"],
])("too many %s are refused before any is checked", async (_name, content, runsEach, cause) => {
  await expect(read(content, { runsEach })).rejects.toThrow(cause);
});

test("a row counts once, however many lines it has", async () => {
  expect(await read('id,prompt\na,"1\n2\n3"\n,\nb,x\n', { runsEach: 500_000 })).toHaveLength(2);
});

test("phi batch runs a CSV, and a task field finds its file", async () => {
  await using server = modelServer((request) => say(JSON.stringify({ asked: request.messages[0].text })));
  using box = project(
    {
      "tasks.csv": "id,task,prompt,thinking\r\na,greet Ann,,\r\nb,jobs/ask.md,Why?,\r\nc,,Plain,\r\n",
      ".phi/tasks/greet.md": "---\nmaxTurns: 1\nschema: {type: object}\n---\nGreet $1.",
      "jobs/ask.md": "---\nsystem: From the file\nappendSystem: Be brief\n---\nAnswer: $ARGUMENTS",
    },
    server.env(),
  );
  const batch = () => box.phi(["batch", "tasks.csv", "--out", "out", "--tools", "none", "--system", "From the flag"]);
  expect((await batch()).exitCode).toBe(0);
  expect(byId(box).a.output).toEqual({ asked: "Greet Ann." });
  expect(byId(box).b.text).toContain("Answer: Why?");
  expect(server.requests.find(({ raw }) => raw.includes("Why?")).raw).toMatch(/From the flag.*Be brief/);

  box.write(".phi/tasks/greet.md", "Welcome $1.");
  expect((await batch()).stderr).toContain("Running 1 task (edited: 1)");
  box.write("jobs/ask.md", "---\nmode: full\n---\nAnswer");
  box.write("tasks.csv", "id,task\na,gret Ann\nb,jobs/ask.md\nc,greet\n");
  const { exitCode, stderr } = await batch();
  expect(exitCode).toBe(2);
  expect(stderr).toMatch(/:2: .*Did you mean greet\?\n.*:3: .*can only narrow.*\n.*:4: greet needs 1 argument/);
});
