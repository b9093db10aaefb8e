import { join } from "node:path";
import { createGenerator, type Schema } from "ts-json-schema-generator";

const ROOT = join(import.meta.dir, "../..");

/**
 * The schemas of what `--json` prints, made from the types and their comments. They refuse unknown fields, which suits
 * a test of this version.
 */
export function exactSchemas(): { event: Schema; result: Schema } {
  const generator = createGenerator({
    path: join(ROOT, "src/{core/events,job/result}.ts"),
    tsconfig: join(ROOT, "tsconfig.json"),
    skipTypeCheck: true,
  });
  return { event: generator.createSchema("AgentEvent"), result: generator.createSchema("JobResult") };
}

/** As published, so that a field added by a later version breaks nobody's check. */
export function allowingMoreFields(schema: Schema): string {
  return JSON.stringify(schema, (key, value: unknown) =>
    key === "additionalProperties" && !value ? undefined : value,
  );
}
