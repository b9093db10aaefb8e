import { expect, test } from "bun:test";
import { ReplyBuilder } from "../../providers/wire/reply.ts";

test("deltas stay apart until 64 are waiting; then neighbours of one type are joined", () => {
  const reply = new ReplyBuilder("test", new Headers());
  const [thinking, text] = [reply.open("thinking"), reply.open("text")];
  for (let count = 0; count < 66; count++) reply.append(thinking, "t");
  for (const piece of ["a", "b", "c"]) reply.append(text, piece);
  expect(reply.deltas).toEqual([
    ...Array(63).fill({ type: "thinking", delta: "t" }),
    { type: "thinking", delta: "ttt" },
    { type: "text", delta: "abc" },
  ]);
});
