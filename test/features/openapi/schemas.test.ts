import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { compileJsonSchema } from "../../../src/util/validation.ts";
import { jsonBody, spec, toolsOf } from "../../support/openapi.ts";

const ref = (name) => ({ $ref: `#/components/schemas/${name}` });
const object = (properties, rest = {}) => ({ type: "object", properties, ...rest });
const string = { type: "string" };

async function converted(schema, schemas = {}) {
  const [tool] = await toolsOf(
    spec({ "/x": { post: { requestBody: jsonBody(schema) } } }, { components: { schemas } }),
  );
  return (tool.parameters as { properties: { body } }).properties.body;
}

test.each([
  ["nullable", { ...string, nullable: true, enum: ["a"] }, { type: ["string", "null"], enum: ["a", null] }],
  ["x-nullable", { ...string, "x-nullable": true }, { type: ["string", "null"] }],
  ["a nullable choice", { nullable: true, oneOf: [string] }, { anyOf: [string, { type: "null" }] }],
  ["a nullable allOf", { nullable: true, allOf: [string] }, { type: ["string", "null"] }],
  [
    "boolean bounds",
    { minimum: 1, exclusiveMinimum: true, maximum: 5, exclusiveMaximum: false },
    { exclusiveMinimum: 1, maximum: 5 },
  ],
  ["numeric bounds", { exclusiveMinimum: 1 }, { exclusiveMinimum: 1 }],
  ["a file", { type: "file" }, string],
  ["a tuple", { items: [string] }, { prefixItems: [string] }],
  ["numbers in a string enum", { ...string, enum: [1, "2"] }, { ...string, enum: ["1", "2"] }],
  ["a pattern from another language", { ...string, pattern: "\\A\\p{Alpha}++" }, string],
  ["what is no JSON Schema", { ...string, xml: {}, example: "a", "x-a": 1, required: true, minLength: "1" }, string],
  ["properties named as keywords", object({ type: string, $ref: string }), object({ type: string, $ref: string })],
])("%s", async (_, written, expected) => {
  expect(await converted(written)).toEqual(expected);
});

test("allOf is merged, and read-only properties go wherever they are required", async () => {
  const schemas = { Id: { ...string, readOnly: true }, Base: object({ id: ref("Id"), name: string }) };
  const pet = { allOf: [ref("Base"), { properties: { name: { minLength: 1 } }, required: ["id", "name"] }] };
  expect(await converted(pet, schemas)).toEqual(object({ name: { ...string, minLength: 1 } }, { required: ["name"] }));
});

test("cycles are cut, and a schema used twice is not a cycle", async () => {
  const schemas = {
    Comment: object({ parent: ref("Comment"), a: ref("A"), again: ref("A") }),
    A: object({ b: ref("B") }),
    B: object({ c: ref("C") }),
    C: object({ a: ref("A") }),
  };
  const a = object({ b: object({ c: object({ a: {} }) }) });
  expect(await converted(ref("Comment"), schemas)).toEqual(object({ parent: {}, a, again: a }));
});

test("subtypes that take in their parent are listed once", async () => {
  const subtype = (key) => ({ allOf: [ref("Pet"), object({ [key]: string })] });
  const schemas = { Pet: { oneOf: [ref("Cat"), ref("Dog")] }, Cat: subtype("purr"), Dog: subtype("bark") };
  expect(await converted(ref("Pet"), schemas)).toEqual({ anyOf: [object({ purr: string }), object({ bark: string })] });
});

test("a schema that multiplies at each level stays small and keeps its top", async () => {
  const level = (n) => object(Object.fromEntries([..."abcdefghij"].map((key) => [key, ref(`L${n + 1}`)])));
  const schemas = Object.fromEntries(Array.from({ length: 40 }, (_, n) => [`L${n}`, n < 39 ? level(n) : string]));
  const schema = await converted(ref("L0"), schemas);
  expect(JSON.stringify(schema).length).toBeLessThan(40_000);
  expect(schema.properties.j.properties.j.type).toBe("object");
});

test("any tangle of references gives a schema that the validator can use", async () => {
  const { schema } = fc.letrec((tie) => ({
    schema: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(ref("A"), ref("B"), string, true, null, 3),
      fc.record(
        {
          type: fc.constantFrom("object", "array", "nonsense", ["string", "null"]),
          properties: fc.dictionary(fc.constantFrom("a", "b", "__proto__"), tie("schema")),
          items: tie("schema"),
          additionalProperties: tie("schema"),
          allOf: fc.array(tie("schema"), { maxLength: 2 }),
          oneOf: fc.array(tie("schema"), { maxLength: 2 }),
          required: fc.jsonValue({ maxDepth: 1 }),
          enum: fc.jsonValue({ maxDepth: 1 }),
          pattern: fc.string(),
        },
        { requiredKeys: [] },
      ),
    ),
  }));
  const usable = async (A, B, value) => {
    const result = await converted(ref("A"), { A: { allOf: [A] }, B: { allOf: [B] } });
    expect(JSON.stringify(result)).not.toContain("#/components");
    (await compileJsonSchema(result))(value);
  };
  await fc.assert(fc.asyncProperty(schema, schema, fc.jsonValue({ maxDepth: 2 }), usable), { seed: 1 });
});
