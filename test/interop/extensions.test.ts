import { beforeAll, describe, expect, test } from "bun:test";
import { join, resolve } from "node:path";
import { extensionModel } from "../../src/features/extensions/models.ts";
import { agentOn, modelAt, startHost } from "../support/extensions.ts";
import { call, modelServer, say } from "../support/model-server/index.ts";

const TARGET = resolve(import.meta.dir, "../../.cache/cargo");

beforeAll(async () => {
  await Bun.$`cargo build --locked --quiet --target-dir ${TARGET}`.cwd(join(import.meta.dir, "extensions-rust"));
}, 600_000);

function start(binary, { files, ...options } = {}) {
  const manifest = { "extensions/probe/phi.yaml": `exec: ${join(TARGET, "debug", binary)}` };
  return startHost({}, { files: { ...manifest, ...files }, ...options });
}

describe.each([
  ["0.4.0", "early"],
  ["0.7.1", "recent"],
])("an extension built with phi-ext %s", (_version, binary) => {
  test("runs a tool, blocks a call, rewrites another and stops the run", async () => {
    await using server = modelServer(["hi", "forbidden", "colour", "halt"].map((text) => call("shout", { text })));
    await using rig = await start(binary);
    await using agent = agentOn(rig, { model: modelAt(server) });
    expect((await agent.prompt("go").result).stopReason).toBe("requestedByTool");
    const results = server.requests.slice(1).map(({ lastResult }) => lastResult);
    expect(results).toEqual(['{"TEXT":"HI"}', "Not that one.", '{"TEXT":"COLOR"}']);
    expect(agent.events.find(({ type }) => type === "tool_execution_start").detail).toBe("13 bytes");
    expect(rig.notices).toEqual([]);
  });

  test("asks for another turn", async () => {
    await using server = modelServer([say("done"), say("sure")]);
    await using rig = await start(binary, { files: { "extensions/probe/insist": "" } });
    await using agent = agentOn(rig, { model: modelAt(server) });
    expect((await agent.prompt("go").result).text).toBe("sure");
    expect(server.requests[1].messages.at(-1).text).toBe("Are you sure?");
  });

  test("confirms in a command, and loses no call that comes meanwhile", async () => {
    let meanwhile;
    const confirm = ({ title, message }) => {
      meanwhile = rig.callTool("shout", { text: "a" });
      return Bun.sleep(50).then(() => title === "Deploy?" && message === "prod");
    };
    await using rig = await start(binary, { confirm });
    await rig.host.runCommand("deploy", "prod");
    expect(rig).toMatchObject({
      submitted: ["deploy prod: true"],
      notices: ["warning: probe: asked"],
      statuses: { probe: "asking" },
    });
    expect((await meanwhile).content[0].text).toBe('{"TEXT":"A"}');
  });

  test("hears the session start and end", async () => {
    await using rig = await start(binary);
    await rig.host[Symbol.asyncDispose]();
    expect(rig.log("probe")).toEqual(["startup first", "quit first"]);
  });
});

test("a model served by phi-ext 0.7.1 calls a tool and answers", async () => {
  await using rig = await start("recent");
  const { config, thinking } = extensionModel(rig.host, "parrot");
  await using agent = agentOn(rig, { model: config, thinking });
  expect(await agent.prompt("polly").result).toMatchObject({
    text: '{"TEXT":"POLLY"} (think: high)',
    usage: { input: 7, output: 3 },
  });
});
