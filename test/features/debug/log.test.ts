import { expect, test } from "bun:test";
import { statSync } from "node:fs";
import { API_KEY, call, fail, modelServer, PROTOCOL_NAMES, say } from "../../support/model-server/index.ts";
import { jsonLines, project } from "../../support/phi.ts";

const SECRET = "dummy-secret-4f9a7c21d8";

test.each(PROTOCOL_NAMES)(
  "each request and reply of %s is logged as it was sent, but for secrets",
  async (protocol) => {
    const busy = fail(503, { message: "Come back later", headers: { "retry-after": "0" } });
    await using model = modelServer([busy, call("ls"), say(`It is ${SECRET}`, { chunkSize: 5 })]);
    using work = project({}, { ...model.env(protocol), SERVICE_TOKEN: SECRET });
    const flags = ["--debug-file", "logs/debug.jsonl", "--header", "X-Team: unknown-credential"];
    expect((await work.phi(["run", "go", ...flags])).exitCode).toBe(0);

    const text = work.read("logs/debug.jsonl");
    const records = jsonLines(text);
    expect(records.map(({ attempt, type }) => `${attempt} ${type}`).join()).toBe(
      "1 request,1 response,1 error,2 request,2 response,2 reply,3 request,3 response,3 reply",
    );
    expect(records[6].body).toEqual(model.requests[2].body);
    expect([records[1].status, JSON.stringify(records[1].body)]).toEqual([
      503,
      expect.stringContaining("Come back later"),
    ]);
    expect(records[8].content[0]).toMatchObject({ text: "It is [masked:SERVICE_TOKEN]" });
    for (const secret of [SECRET, API_KEY, "unknown-credential"]) expect(text).not.toContain(secret);
    expect(statSync(work.path("logs/debug.jsonl")).mode & 0o777).toBe(0o600);
  },
);

test("a debug file in the checkout is no part of the job's changes", async () => {
  await using model = modelServer([call("write", { path: "a.txt", content: "a" }), say("done")]);
  using work = project({}, model.env());
  work.commit();
  const { result } = await work.phi(["run", "go", "--json", "--debug-file", "debug.jsonl", "--patch", "out.patch"]);
  expect(result.changed).toEqual(["a.txt"]);
});
