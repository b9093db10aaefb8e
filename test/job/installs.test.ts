import { expect, test } from "bun:test";
import { isInstall } from "../../src/job/work/installs.ts";

test.each([
  ["cd web && npm install zod@4 2>&1 | tail -5", true],
  ["echo 'six==1.17' >> requirements.txt && .venv/bin/pip install -r requirements.txt && pytest -q", true],
  ["sed -i 's/3.0/4.0/' web/package.json && pnpm install >/dev/null && pnpm exec vitest run; git status", true],
  ["rm -rf node_modules packages/*/node_modules/.vite* package-lock.json; npm install", true],
  ["rm -rf .venv && python3 -m venv .venv && . .venv/bin/activate && pip install -e .", true],
  ["npm install && rm node_modules/ms/index.js", false],
  ["npm test", false],
  ["npm install && sed -i 's/a/b/' node_modules/ms/index.js", false],
  ["npm install && echo '{}' > node_modules/ms/package.json", false],
  ["npm install && node patch-modules.js", false],
])("whether what %j does to ignored files belongs to the start: %p", (command, expected) => {
  expect(isInstall(command, [])).toBe(expected);
});
