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
    const result = await tool.run(tool.parse(args), {
      workspace,
      signal,
      run: { history: [] },
      update() {},
      ...context,
    });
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

/** A PDF with one line of text on each page. Readers find its objects without a cross-reference table. */
export function pdf(...pages) {
  const font = "/Resources << /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>";
  const objects = [
    "<< /Type /Catalog /Pages 2 0 R >>",
    `<< /Type /Pages /Count ${pages.length} /Kids [${pages.map((_, i) => `${3 + 2 * i} 0 R`).join(" ")}] >>`,
    ...pages.flatMap((text, i) => {
      const stream = `BT /F 12 Tf 20 100 Td (${text}) Tj ET`;
      return [
        `<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 200] /Contents ${4 + 2 * i} 0 R ${font} >>`,
        `<< /Length ${stream.length} >>\nstream\n${stream}\nendstream`,
      ];
    }),
  ];
  const body = objects.map((object, i) => `${i + 1} 0 obj\n${object}\nendobj\n`).join("");
  return `%PDF-1.4\n${body}trailer\n<< /Root 1 0 R >>\n%%EOF\n`;
}
