import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { UsageError } from "../../../util/errors.ts";
import type { PluginStore } from "./store.ts";

function manifestText(name: string): string {
  return `name: ${name}
version: 0.1.0
description: Greets people.
exec: main.ts
`;
}

function scriptText(name: string): string {
  return `import { serve, tool, z } from "phi/extension";

await serve({
  name: "${name}",
  tools: [
    tool({
      name: "${name.replaceAll("-", "_")}_greet",
      description: "Greet someone by name.",
      input: z.object({ name: z.string() }),
      readOnly: true,
      run: ({ name }) => \`Hello, \${name}!\`,
    }),
  ],
  commands: {
    "${name}": {
      description: "Say hello",
      run: (args, phi) => phi.notify(\`Hello, \${args || "world"}!\`),
    },
  },
  intercept: {
    tool_call({ toolName, input }) {
      if (toolName === "bash" && String(input.command).includes("git push --force")) {
        return { block: true, reason: "Force pushes are not allowed." };
      }
    },
  },
});
`;
}

/** Writes a working TypeScript extension among the user's own, and returns the path of its script. */
export function scaffold(name: string, store: PluginStore): string {
  if (!/^[a-z][\w-]{0,47}$/i.test(name)) {
    throw new UsageError("An extension's name is a letter and then up to 47 letters, digits, hyphens or underscores.");
  }
  const dir = store.vacancy(name);
  const script = join(dir, "main.ts");
  mkdirSync(dir, { recursive: true });
  writeFileSync(script, scriptText(name));
  writeFileSync(join(dir, "phi.yaml"), manifestText(name));
  return script;
}
