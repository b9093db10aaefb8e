import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { jsonNestsWithin, nestsWithin } from "../../src/util/nesting.ts";

test("JSON text nests as deep as its value, whatever its strings hold", async () => {
  const stringUnit = fc.constantFrom('"', "\\", "[", "]", "{", "}", "a");
  const agrees = fc.property(fc.jsonValue({ stringUnit }), fc.nat(4), (value, depth) => {
    expect(jsonNestsWithin(JSON.stringify(value), depth)).toBe(nestsWithin(value, depth));
  });
  await fc.assert(agrees, { seed: 1, numRuns: 2000 });
});
