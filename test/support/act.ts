import { expect } from "bun:test";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { PHI } from "./phi.ts";

export const ROOT = join(import.meta.dir, "../..");
export const recipe = (file) => readFileSync(join(ROOT, "docs/recipes", file), "utf8");

/** Shows all of the output if it failed. */
export function expectSuccess({ exitCode, stdout, stderr }) {
  expect(exitCode === 0 ? "" : stdout + stderr).toBe("");
}

/** GitHub's own actions need its services, so each has a stand-in: its inputs with their defaults, and a script. */
const STAND_INS = {
  "actions/checkout@v5": [
    { "fetch-depth": "1", "persist-credentials": "", ref: "" },
    'ref=${{ inputs.ref }}; git init -q; git remote add origin "$REMOTE"; git fetch -q --depth ${{ inputs.fetch-depth }} origin "${ref:-$GITHUB_REF}"; git checkout -q FETCH_HEAD',
  ],
  "actions/upload-artifact@v7": [
    { name: "", path: "", overwrite: "" },
    'cp -r "${{ inputs.path }}" "$STORE/${{ inputs.name }}"',
  ],
  "actions/download-artifact@v8": [{ name: "", path: "" }, 'cp "$STORE/${{ inputs.name }}"/* "${{ inputs.path }}"'],
  "actions/cache@v5/save": [{ key: "", path: "" }, 'cp -r "${{ inputs.path }}" "$STORE/${{ inputs.key }}"'],
  "actions/cache@v5/restore": [
    { key: "", path: "" },
    'if cp -r "$STORE/${{ inputs.key }}" "${{ inputs.path }}"; then echo cache-hit=true >> "$GITHUB_OUTPUT"; fi',
  ],
};

/** Stands for the binary, which is too large to copy for each job. It notes each command's environment. */
const LAUNCHER = `#!/bin/sh\n[ -z "$STORE" ] || env > "$STORE/env-$1"\nexec ${PHI} "$@"\n`;

/** Serves a release of phi under any path, as a forge does under `releases/download/TAG`. */
export function releaseServer({ tampered = false } = {}) {
  const name = `phi-linux-${process.arch}`;
  const files = {
    [name]: LAUNCHER + (tampered ? "#" : ""),
    SHA256SUMS: `${Bun.SHA256.hash(LAUNCHER, "hex")}  ${name}\n`,
  };
  const paths = [];
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    fetch({ url }) {
      paths.push(new URL(url).pathname);
      return new Response(files[url.split("/").at(-1)]);
    },
  });
  return { url: server.url.origin, paths, [Symbol.asyncDispose]: () => server.stop(true) };
}

/**
 * Runs a workflow with act, on this machine and with no Docker. `OWNER/phi@main` in it becomes this checkout's action at
 * `ref`. Its build is a stand-in too, which only says that it ran. Artifacts and caches go to `~/store`.
 */
export function act(box, workflow, { event, payload, env, token, ref = "v1.0.0" }) {
  const { home } = box;
  for (const path of ["action.yml", "scripts/action", "scripts/install"]) {
    cpSync(join(ROOT, path), home.path("phi", path), { recursive: true });
  }
  for (const path of ["providers/a", "skills/a", "src/a", "tools/a"]) home.write(`phi/${path}`, "");
  home.write("phi/tsconfig.json", "{}");
  home.write("phi/src/package.json", '{"name": "part"}');
  home.write(
    "phi/package.json",
    JSON.stringify({ packageManager: `bun@${Bun.version}`, workspaces: ["src"] }, undefined, 2),
  );
  Bun.spawnSync([process.execPath, "install", "--lockfile-only"], { cwd: home.path("phi"), env: box.env });
  home.write(
    "phi/scripts/build.ts",
    `console.log("Building phi"); await Bun.write("dist/phi", ${JSON.stringify(LAUNCHER)});`,
  );
  home.write("store/.keep", "");

  const repositories = new Set([`OWNER/phi@${ref}=${home.path("phi")}`]);
  for (const [name, [inputs, run]] of Object.entries(STAND_INS)) {
    const action = {
      inputs: Object.fromEntries(Object.entries(inputs).map(([key, value]) => [key, { default: value }])),
      outputs: { "cache-hit": { value: "${{ steps.only.outputs.cache-hit }}" } },
      runs: { using: "composite", steps: [{ id: "only", shell: "bash", run }] },
    };
    home.write(`${name}/action.yml`, JSON.stringify(action));
    const repository = name.split("/", 2).join("/");
    repositories.add(`${repository}=${home.path(repository)}`);
  }

  const variables = Object.entries({ ...env, STORE: home.path("store") }).map(
    ([name, value]) => `--env=${name}=${String(value)}`,
  );
  const args = [
    ...[event, "-W", home.write("workflow.yml", workflow.replaceAll("OWNER/phi@main", `OWNER/phi@${ref}`))],
    ...["-e", home.write("event.json", JSON.stringify(payload)), "-P", "ubuntu-24.04=-self-hosted"],
    ...["--container-daemon-socket=-", "--no-cache-server", "--no-skip-checkout", "--action-offline-mode"],
    ...[`--secret=GITHUB_TOKEN=${token}`, "--secret=ANTHROPIC_API_KEY=dummy-model-key", ...variables],
    ...Array.from(repositories, (each) => `--local-repository=${each}`),
  ];
  const settings = { ACT_DISABLE_VERSION_CHECK: "1", DOCKER_HOST: `unix://${home.path("no-docker")}` };
  return box.shell(`act ${args.map(Bun.$.escape).join(" ")} 2>&1`, { env: settings });
}
