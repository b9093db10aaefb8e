import { orUndefined } from "../util/errors.ts";
import { listPaths } from "../util/paths.ts";
import {
  isLongInteger,
  isObject,
  isRawJson,
  type JsonObject,
  type JsonSchema,
  parseExactJson,
  rawJson,
} from "../util/types.ts";

const MAX_DEPTH = 16;
const NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?$/;
/** Keys under which models wrap all the arguments once more. */
const WRAPPERS = ["arguments", "args", "input", "parameters", "params", "properties"];

/** Changes one value to fit the schemas that it may follow, or returns it as it is. */
type Convert = (value: unknown, options: readonly JsonSchema[], depth: number) => unknown;

/** The alternatives that a schema allows, with local references followed. */
function optionsOf(schema: unknown, root: JsonSchema, depth: number = 0): JsonSchema[] {
  if (!isObject(schema) || depth > MAX_DEPTH) return [{}];
  const { $ref, anyOf, oneOf, allOf } = schema;
  if (typeof $ref === "string") {
    const keys = $ref.split("/").slice(1);
    const target = keys.reduce<unknown>((node, key) => (isObject(node) ? node[key] : undefined), root);
    return optionsOf(target, root, depth + 1);
  }
  const members = anyOf ?? oneOf ?? (Array.isArray(allOf) && allOf.length === 1 ? allOf : undefined);
  const isUnion = Array.isArray(members) && !schema.properties && !schema.type;
  return isUnion ? members.flatMap((member) => optionsOf(member, root, depth + 1)) : [schema];
}

function typeOf(value: unknown): string {
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
}

function wants(options: readonly JsonSchema[], ...types: string[]): boolean {
  return options.some(({ type }) => [type].flat().some((each) => types.includes(String(each))));
}

function allows(options: readonly JsonSchema[], value: unknown): boolean {
  const type = typeOf(value);
  const isOpen = (option: JsonSchema): boolean => option.type === undefined || (value === null && !!option.nullable);
  return options.some(isOpen) || wants(options, type, type === "number" ? "integer" : type);
}

/** Where there are several, which one the value was meant for would be a guess. */
function only(options: readonly JsonSchema[], type: string): JsonSchema | undefined {
  const fitting = options.filter((option) => wants([option], type) || (type === "object" && option.properties));
  return fitting.length === 1 ? fitting[0] : undefined;
}

function propertiesOf(schema: JsonSchema | undefined): JsonObject {
  return isObject(schema?.properties) ? schema.properties : {};
}

/** A copy of the arguments with `convert` applied to each value, outermost first. */
function mapBySchema(args: JsonObject, root: JsonSchema, convert: Convert): JsonObject {
  const visit = (given: unknown, schema: unknown, depth: number): unknown => {
    const options = optionsOf(schema, root);
    const value = convert(given, options, depth);
    if (Array.isArray(value)) return value.map((item) => visit(item, only(options, "array")?.items, depth + 1));
    if (!isObject(value) || isRawJson(value)) return value;
    const object = only(options, "object");
    const properties = propertiesOf(object);
    const schemaOf = (key: string): unknown =>
      Object.hasOwn(properties, key) ? properties[key] : object?.additionalProperties;
    return Object.fromEntries(
      Object.entries(value).map(([key, member]) => [key, visit(member, schemaOf(key), depth + 1)]),
    );
  };
  return visit(args, root, 0) as JsonObject;
}

/** A copy in which an integer that had to be kept as text is a JSON number again, with all its digits. */
export function withExactIntegers(args: JsonObject, schema: JsonSchema): JsonObject {
  return mapBySchema(args, schema, (value, options) =>
    typeof value === "string" && isLongInteger(value) && !allows(options, value) && wants(options, "integer", "number")
      ? rawJson(value)
      : value,
  );
}

function fromText(text: string, options: readonly JsonSchema[]): unknown {
  const word = text.trim();
  if (wants(options, "integer", "number") && NUMBER.test(word)) return isLongInteger(word) ? word : Number(word);
  if (wants(options, "boolean") && /^(?:true|false)$/i.test(word)) return word.toLowerCase() === "true";
  const parsed = orUndefined(() => parseExactJson(word));
  if (typeof parsed === "object" && parsed !== null && wants(options, typeOf(parsed))) return parsed;
  // "a, b" may be one item or two.
  return wants(options, "array") && /^[^,[{\n]+$/.test(word) && word !== "null" ? [text] : text;
}

function retyped(value: unknown, options: readonly JsonSchema[]): unknown {
  if (typeof value === "string" && allows(options, value)) {
    const choices = options.flatMap((option): unknown[] => (Array.isArray(option.enum) ? option.enum : [value]));
    const alike = choices.filter(
      (choice) => typeof choice === "string" && choice.toLowerCase() === value.toLowerCase(),
    );
    return alike.length === 1 ? alike[0] : value;
  }
  if (value === null || allows(options, value)) return value;
  if (typeof value === "string") return fromText(value, options);
  // Not a fraction: 1.10 has become 1.1 by now.
  if (wants(options, "string") && (Number.isSafeInteger(value) || typeof value === "boolean")) {
    return JSON.stringify(value);
  }
  return wants(options, "array") ? [value] : value;
}

/** `ignore_case`, `ignoreCase` and `--ignore-case` are one name. */
export function bareName(name: string): string {
  return name.toLowerCase().replace(/[-_]/g, "");
}

/** Gives keys the spelling of the schema. Where that one is taken too, the stray key stays, to be refused. */
function renamed(value: JsonObject, schema: JsonSchema | undefined): JsonObject {
  const names = Object.keys(propertiesOf(schema));
  if (schema?.additionalProperties || schema?.patternProperties) return value;
  const taken = new Set(Object.keys(value));
  const entries = Object.entries(value).map(([key, member]) => {
    const [meant, ...others] = names.includes(key) ? [] : names.filter((name) => bareName(name) === bareName(key));
    if (meant === undefined || others.length > 0 || taken.has(meant)) return [key, member];
    taken.add(meant);
    return [meant, member];
  });
  return Object.fromEntries(entries) as JsonObject;
}

/** Models send null for an argument that they mean to leave out. */
function withoutNulls(value: JsonObject, schema: JsonSchema | undefined, root: JsonSchema): JsonObject {
  const properties = propertiesOf(schema);
  const isUnset = ([key, member]: [string, unknown]): boolean =>
    member === null &&
    (Object.hasOwn(properties, key) ? !allows(optionsOf(properties[key], root), null) : isClosed(schema));
  return Object.fromEntries(Object.entries(value).filter((entry) => !isUnset(entry)));
}

/** Takes the arguments out of `{ "arguments": { … } }`, unless the tool has an argument of that name. */
export function unwrapped(args: JsonObject, schema: JsonSchema): JsonObject {
  const [[key = "", value] = [], ...others] = Object.entries(args);
  if (others.length > 0 || !WRAPPERS.includes(key) || Object.hasOwn(propertiesOf(schema), key)) return args;
  const inner = typeof value === "string" ? orUndefined(() => parseExactJson(value)) : value;
  return isObject(inner) ? inner : args;
}

/**
 * The arguments as the schema wants them, where only their spelling or type was off. No value is lost but for nulls,
 * which are left out of the objects that lie less than `nullDepth` deep.
 */
export function repaired(args: JsonObject, schema: JsonSchema, nullDepth: number): JsonObject {
  return mapBySchema(args, schema, (given, options, depth) => {
    const value = depth < MAX_DEPTH ? retyped(given, options) : given;
    if (!isObject(value)) return value;
    const object = only(options, "object");
    const named = renamed(value, object);
    return depth < nullDepth ? withoutNulls(named, object, schema) : named;
  });
}

/** Whether a schema lists all its properties. One that is silent on others means that too: they would be ignored. */
function isClosed(schema: JsonSchema | undefined): boolean {
  if (!schema || schema.additionalProperties) return false;
  const open = [
    "patternProperties",
    "unevaluatedProperties",
    "dependentSchemas",
    "dependencies",
    "$ref",
    "allOf",
    "anyOf",
    "oneOf",
    "if",
  ];
  if (open.some((keyword) => keyword in schema)) return false;
  return schema.additionalProperties === false || Object.keys(propertiesOf(schema)).length > 0;
}

/** Why arguments that the tool does not have are refused, or nothing if there are none. */
export function unknownArguments(args: JsonObject, schema: JsonSchema): string | undefined {
  const required = Array.isArray(schema.required) ? schema.required.map(String) : [];
  const names = [...new Set([...Object.keys(propertiesOf(schema)), ...required])];
  const unknown = isClosed(schema) ? Object.keys(args).filter((key) => !names.includes(key)) : [];
  if (unknown.length === 0) return undefined;
  const takes = names.length > 0 ? `It takes ${listPaths(names, 30)}.` : "It takes none.";
  return `It has no argument ${listPaths(unknown)}, so nothing was run. ${takes}`;
}
