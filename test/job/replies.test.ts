import { expect, test } from "bun:test";
import { call, modelServer, PROTOCOL_NAMES, reply, say } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";

test.concurrent.each(PROTOCOL_NAMES)(
  "over %s, a model that falls silent half-way is asked to go on",
  async (protocol) => {
    const silence = reply({});
    await using server = modelServer([call("ls", {}), silence, call("ls", {}), silence, say("Two findings.")]);
    using box = project({}, server.env(protocol));
    expect(await box.phi(["run", "go"])).toMatchObject({ exitCode: 0, stdout: "Two findings.\n" });
    expect(server.requests[2].messages.at(-1).text).toContain("Your reply was empty");
  },
);

test("a call that is written as text runs, and only the answer is printed", async () => {
  const written = "<function=bash><parameter=command>echo hi > made</parameter></function>";
  await using server = modelServer([say(written), say("<think>It worked.</think>Done")]);
  using box = project({}, server.env());
  expect(await box.phi(["run", "go"])).toMatchObject({ exitCode: 0, stdout: "Done\n" });
  expect(box.read("made")).toBe("hi\n");
});

test("Unicode's other line breaks are escaped in events and in the result file", async () => {
  const text = "a\u2028b\u2029c\u0085d";
  await using server = modelServer([say(text)]);
  using box = project({}, server.env());
  const { stdout, result } = await box.phi(["run", "--json", "--result", "result.json", "go"]);
  expect(result.text).toBe(text);
  expect(stdout + box.read("result.json")).not.toMatch(/[\u2028\u2029\u0085]/);
});

test("300 searches in one reply all run within a limit of 256 open files", async () => {
  const searches = Array.from({ length: 300 }, (_, i) => ({ name: "grep", args: { pattern: `needle|${i}` } }));
  await using server = modelServer([reply({ calls: searches }), say("Done")]);
  using box = project({ "a.txt": "needle\n" }, server.env());
  expect(await box.shell("ulimit -n 256; phi run go")).toMatchObject({ exitCode: 0 });
  const results = server.requests[1].messages.filter(({ role }) => role === "tool");
  expect(results.map(({ text }) => text)).toEqual(searches.map(() => "a.txt\n1:needle"));
});

test("a call under another name is answered under that name, by which Gemini pairs the two", async () => {
  await using server = modelServer([call("read_file", { file_path: "a.txt" }), say("Done")]);
  using box = project({ "a.txt": "apricot" }, server.env("google-generative-ai"));
  expect(await box.phi(["run", "go"])).toMatchObject({ exitCode: 0 });
  expect(server.requests[1].lastResult).toContain("apricot");
  expect(server.requests[1].raw).toMatch(/"functionResponse":\{[^}]*"name":"read_file"/);
});
