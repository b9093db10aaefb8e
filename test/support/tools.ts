import { crc32, deflateSync } from "node:zlib";
import { textOf } from "../../src/core/messages.ts";
import { localWorkspace } from "../../src/workspace/local.ts";
import { defaultTools } from "../../tools/index.ts";
import { scratch } from "./scratch.ts";

/** A scratch folder as a local workspace, with the built-in tools. Declare it with `await using`. */
export function workbench(files = {}, env = {}) {
  const folder = scratch(files);
  const workspace = localWorkspace({ cwd: folder.dir, env: { PATH: process.env.PATH, HOME: folder.dir, ...env } });

  async function call(name, args = {}, context = {}) {
    const tool = defaultTools().find((each) => each.name === name);
    const { signal } = new AbortController();
    const result = await tool.run(tool.parse(args), { workspace, signal, update() {}, ...context });
    return typeof result === "string" ? { text: result } : { ...result, text: textOf(result) };
  }

  return {
    ...folder,
    workspace,
    call,
    text: async (name, args?) => (await call(name, args)).text,
    async [Symbol.asyncDispose]() {
      await workspace.dispose();
      folder[Symbol.dispose]();
    },
  };
}

/** An RGB PNG, black unless `fill` changes the bytes of its rows. */
export function png(width, height, fill = (_row) => {}) {
  const word = (value) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
  const chunk = (type, data) => {
    const body = Buffer.concat([Buffer.from(type), data]);
    return Buffer.concat([word(data.length), body, word(crc32(body))]);
  };
  const rows = Array.from({ length: height }, () => Buffer.alloc(1 + width * 3));
  for (const row of rows) fill(row.subarray(1));
  return Buffer.concat([
    Buffer.from("89504e470d0a1a0a", "hex"),
    chunk("IHDR", Buffer.concat([word(width), word(height), Buffer.of(8, 2, 0, 0, 0)])),
    chunk("IDAT", deflateSync(Buffer.concat(rows), { level: 1 })),
    chunk("IEND", Buffer.alloc(0)),
  ]);
}
