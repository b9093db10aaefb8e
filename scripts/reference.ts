import { join } from "node:path";
import { $ } from "bun";
import { jsonSchemaOf } from "../src/core/tool.ts";
import { BUILT_IN_INPUTS } from "../tools/built-in.ts";
import "../tools/give-up.ts";
import "../tools/index.ts";
import { configSchema } from "./reference/config-schema.ts";
import { referencePage } from "./reference/page.ts";
import { allowingMoreFields, exactSchemas } from "./reference/type-schemas.ts";

// Writes the reference and the schemas. With --check it writes nothing, and fails if one is out of date.

const ROOT = join(import.meta.dir, "..");

const { event, result } = exactSchemas();
const files = {
  "docs/reference.md": await referencePage(event),
  "schemas/config.schema.json": JSON.stringify(configSchema()),
  "schemas/event.schema.json": allowingMoreFields(event),
  "schemas/result.schema.json": allowingMoreFields(result),
  "tools/parameters.json": JSON.stringify(
    Object.fromEntries(Array.from(BUILT_IN_INPUTS, ([name, input]) => [name, jsonSchemaOf(input())])),
  ),
};

for (const [path, content] of Object.entries(files)) {
  const formatted = await $`${process.execPath} fmt --stdin-filepath=${path} < ${new Blob([content])}`.cwd(ROOT).text();
  const file = Bun.file(join(ROOT, path));
  if (!process.argv.includes("--check")) await Bun.write(file, formatted);
  else if (!(await file.exists()) || (await file.text()) !== formatted) {
    console.error(`${path} is out of date. Run: bun run reference`);
    process.exitCode = 1;
  }
}
