import { expect, test } from "bun:test";
import { symlinkSync } from "node:fs";
import { choose, startAcp } from "../../support/acp.ts";
import { call, modelServer, say } from "../../support/model-server/index.ts";
import { project } from "../../support/phi.ts";

/** An editor that has `buffers` open, by absolute path. */
function editorOn(work, buffers, flags = []) {
  const answers = {
    "fs/read_text_file": ({ path }) => ({ content: buffers[path].toString() }),
    "fs/write_text_file": ({ path, content }) => void (buffers[path] = content),
    "session/request_permission": choose("allow_once"),
  };
  return startAcp(work, { flags, answers, capabilities: { fs: { readTextFile: true, writeTextFile: true } } });
}

test.each(["workspace", "read-only"])("in %s mode, an edit keeps what the person has not saved", async (mode) => {
  await using model = modelServer([
    call("read", { path: "a.txt" }),
    call("edit", { path: "a.txt", old_text: "one", new_text: "1" }),
    call("edit", { path: "closed.txt", old_text: "old", new_text: "new" }),
    say("done"),
  ]);
  using work = project({ "a.txt": "\ufeffone\r\n", "closed.txt": "old" }, model.env());
  const buffers = { [work.path("a.txt")]: "one\nunsaved\n" };
  await (await (await editorOn(work, buffers, ["--mode", mode])).newSession()).prompt("go");
  expect(model.requests[1].lastResult).toContain("unsaved");
  expect([work.read("a.txt"), work.read("closed.txt")]).toEqual(["\ufeff1\r\nunsaved\r\n", "new"]);
  expect(buffers).toEqual({ [work.path("a.txt")]: "1\r\nunsaved\r\n" });
});

test("the editor is no way around the rules or the masking", async () => {
  const key = "dummy-secret-4f9a7c21d8";
  await using model = modelServer([
    call("read", { path: "private.txt" }),
    call("read", { path: "link" }),
    call("edit", { path: "open.txt", old_text: "a =", new_text: "b =" }),
    say("done"),
  ]);
  using work = project({ "private.txt": "", "open.txt": "" }, { ...model.env(), SERVICE_TOKEN: key });
  symlinkSync("private.txt", work.path("link"));
  const buffers = { [work.path("private.txt")]: "hidden", [work.path("open.txt")]: `a = ${key}` };
  const acp = await editorOn(work, buffers, ["--deny", "read(private.txt)"]);
  const session = await acp.newSession();
  await session.prompt("go");
  expect(new Set(acp.asked("fs/read_text_file").map(({ path }) => path))).toEqual(new Set([work.path("open.txt")]));
  expect(work.read("open.txt")).toBe(`b = ${key}`);
  expect(JSON.stringify([session.updates(), model.requests.at(-1).raw])).not.toContain(key);
});
