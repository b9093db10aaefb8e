import { expect, test } from "bun:test";
import { randomFillSync } from "node:crypto";
import * as fc from "fast-check";
import { MAX_RESULT_BYTES } from "../../src/util/text.ts";
import { png, workbench } from "../support/tools.ts";

test.each([
  ["a\n\tb\n", {}, "[2 lines]\n   1 | a\n   2 | \tb"],
  ["\ufeffa\r\n\r\nb", {}, "[3 lines]\n   1 | a\n   2 | \n   3 | b"],
  ["", {}, "[0 lines]"],
  ["BMW makes cars\n", {}, "[1 line]\n   1 | BMW makes cars"],
  ["a\nb\nc", { offset: 2, limit: 1 }, "[Lines 2-2 of 3]\n   2 | b\n[Continue with offset=3]"],
  ["a\nb\nc", { offset: 3, limit: 9 }, "[Lines 3-3 of 3]\n   3 | c"],
])("%j with %j", async (file, args, expected) => {
  await using bench = workbench({ file });
  expect(await bench.text("read", { path: "file", ...args })).toBe(expected);
});

test.each(
  [
    ["a\n", { offset: 2 }, "has 1 line; offset 2 is past its end"],
    [Buffer.of(1, 0, 2), {}, "is binary"],
    [png(50, 50).subarray(0, 50), {}, "Cannot use the image"],
    [Buffer.concat([png(1, 1), Buffer.alloc(21 << 20)]), {}, "larger than 20 MiB"],
  ].map(([file, args, message]) => [message, file, args]),
)("refuses: %s", async (message, file, args) => {
  await using bench = workbench({ file });
  await expect(bench.call("read", { path: "file", ...args })).rejects.toThrow(message);
});

test("following the offsets gives every line once", async () => {
  await using bench = workbench();
  const property = fc.asyncProperty(
    fc.integer({ min: 1, max: 8000 }),
    fc.nat(99),
    fc.boolean(),
    async (count, width, ended) => {
      const lines = Array.from({ length: count }, (_, i) => i + "語".repeat((i * 7) % (width + 1)));
      bench.write("file", lines.join("\n") + (ended ? "\n" : ""));
      const seen = [];
      for (let offset = 1; offset;) {
        const page = await bench.text("read", { path: "file", offset });
        expect(Buffer.byteLength(page)).toBeLessThanOrEqual(MAX_RESULT_BYTES);
        seen.push(...Array.from(page.matchAll(/^ *\d+ \| (.*)$/gm), ([, line]) => line));
        offset = Number(/offset=(\d+)/.exec(page)?.[1]);
      }
      expect(seen).toEqual(lines);
    },
  );
  await fc.assert(property, { seed: 5, numRuns: 20 });
});

test("a huge line is cut between characters, and the next is shown", async () => {
  await using bench = workbench({ file: `x${"😀".repeat(1_000_000)}\nnext\n` });
  expect(await bench.text("read", { path: "file" })).toMatch(
    /^\[2 lines\]\n {3}1 \| x😀+\[.* 4000001 bytes.*\]\n {3}2 \| next$/u,
  );
});

async function imageIn(file) {
  await using bench = workbench({ "no-extension": file });
  const { data, mimeType } = (await bench.call("read", { path: "no-extension" })).content.at(-1);
  return { data, mimeType, ...(await new Bun.Image(Buffer.from(data, "base64")).metadata()) };
}

test("a small image is sent as it is", async () => {
  expect(await imageIn(png(30, 20))).toMatchObject({ mimeType: "image/png", data: png(30, 20).toBase64() });
});

test("a wide image is scaled down, however thin", async () => {
  expect(await imageIn(png(4000, 100))).toMatchObject({ width: 2000, height: 50 });
  expect(await imageIn(png(9000, 1))).toMatchObject({ width: 2000, height: 1 });
});

test("a heavy image and a GIF are converted", async () => {
  const heavy = await imageIn(png(1300, 1300, randomFillSync));
  expect(heavy).toMatchObject({ mimeType: "image/jpeg", format: "jpeg", width: 1300 });
  expect(heavy.data.length).toBeLessThanOrEqual(5_000_000);
  const gif = Buffer.from("47494638396101000100800000000000ffffff2c00000000010001000002024401003b", "hex");
  expect(await imageIn(gif)).toMatchObject({ mimeType: "image/png", format: "png" });
});
