import { readFileSync } from "node:fs";
import { join } from "node:path";

const SOURCES = [
  "{src,providers,tools,skills}/**",
  "{package.json,bun.lock,tsconfig.json}",
  "scripts/build.ts",
  "scripts/release/start.order",
];

/** Changes with anything that the binary is made from. Contents count and times do not, which a checkout resets. */
export function sourceHash(root: string): string {
  const hash = new Bun.SHA256().update(`${Bun.revision} ${process.platform} ${process.arch}`);
  for (const file of SOURCES.flatMap((pattern) => [...new Bun.Glob(pattern).scanSync(root)]).sort()) {
    hash.update(`\0${file}\0`).update(readFileSync(join(root, file)));
  }
  return hash.digest("hex");
}
