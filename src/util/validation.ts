import type { OutputUnit } from "@cfworker/json-schema";
import { closest, distance } from "fastest-levenshtein";
import type * as z from "zod";
import { isLongInteger, type JsonSchema } from "./types.ts";

const MAX_REASONS = 8;

function joinReasons(reasons: readonly string[]): string {
  const more = reasons.length > MAX_REASONS ? `; and ${reasons.length - MAX_REASONS} more` : "";
  return reasons.slice(0, MAX_REASONS).join("; ") + more;
}

/** One line that names each bad field. */
export function describeIssues(error: z.core.$ZodError): string {
  return joinReasons(
    error.issues.map(({ path, message }) => (path.length ? `${path.join(".")}: ${message}` : message)),
  );
}

/** Gives the reasons why a value does not fit, or undefined if it does. */
export type SchemaCheck = (value: unknown) => string | undefined;

function draftOf({ $schema }: JsonSchema): "4" | "7" | "2020-12" {
  if (typeof $schema !== "string" || !$schema.includes("draft-0")) return "2020-12";
  return $schema.includes("draft-04") ? "4" : "7";
}

const TOO_LONG = "This number has too many digits to be kept exactly. Give it as a string";

/** Parsing has changed the last digits of these, so that a long id would name something else. */
function* roundedIntegers(value: unknown, where: string): Generator<string> {
  if (typeof value === "object" && value !== null) {
    for (const [key, child] of Object.entries(value)) yield* roundedIntegers(child, `${where}/${key}`);
  } else if (
    typeof value === "number" &&
    Math.abs(value) > Number.MAX_SAFE_INTEGER &&
    Number(value.toPrecision(15)) !== value
  ) {
    yield `${where}: ${TOO_LONG}`;
  }
}

/** For schemas that come from outside: tools of other programs, and `--schema`. */
export async function compileJsonSchema(schema: JsonSchema): Promise<SchemaCheck> {
  const { Validator } = await import("@cfworker/json-schema");
  // The validator writes into the schema that it is given.
  const validator = new Validator(structuredClone(schema), draftOf(schema), false);
  return (value) => {
    // A raw number is judged by the nearest one that JavaScript has.
    const { valid, errors } = validator.validate(JSON.parse(JSON.stringify(value ?? null)));
    if (valid) return joinReasons([...roundedIntegers(value, "#")]) || undefined;
    // A failure is also reported by each schema around it; the innermost ones say what is wrong.
    const innermost = errors.filter(
      (outer, i) => !errors[i + 1]?.keywordLocation.startsWith(`${outer.keywordLocation}/`),
    );
    // The model wrote a number there, which was kept as text.
    const isLongNumber = ({ keyword, instanceLocation }: OutputUnit): boolean => {
      const found = instanceLocation
        .split("/")
        .slice(1)
        .reduce((sum, key) => Reflect.get(Object(sum), key) as unknown, value);
      return keyword === "type" && typeof found === "string" && isLongInteger(found);
    };
    return joinReasons(
      innermost.map((each) => `${each.instanceLocation}: ${isLongNumber(each) ? TOO_LONG : each.error}`),
    );
  };
}

/** ` Did you mean X?` for the nearest valid name, or nothing if none is near. */
export function didYouMean(name: string, candidates: readonly string[]): string {
  if (candidates.length === 0) return "";
  const nearest = candidates.find((other) => other.toLowerCase() === name.toLowerCase()) ?? closest(name, candidates);
  const near = distance(name.toLowerCase(), nearest.toLowerCase()) <= Math.max(2, name.length / 2);
  return near ? ` Did you mean ${nearest}?` : "";
}
