import { beforeAll, describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { $ } from "bun";
import { dependencies } from "../../package.json";
import { bunLicense } from "../../scripts/release/notices.ts";
import { TARGETS } from "../../scripts/release/targets.ts";
import { call, modelServer, say } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";

const ROOT = join(import.meta.dir, "../..");
const RELEASE = join(ROOT, "dist/release");

describe.if(process.platform === "linux" && process.arch === "x64")("a release", () => {
  beforeAll(async () => {
    await $`${process.execPath} scripts/build.ts linux-x64 linux-arm64`.cwd(ROOT).quiet();
  }, 300_000);

  test("has a checksum for each file", async () => {
    const checked = await $`sha256sum --check SHA256SUMS`.cwd(RELEASE).text();
    expect(checked).toBe("phi-linux-x64: OK\nphi-linux-arm64: OK\nTHIRD-PARTY-NOTICES.txt: OK\n");
  });

  test("has the notices of what is in the binaries, and of nothing else", () => {
    const notices = readFileSync(join(RELEASE, "THIRD-PARTY-NOTICES.txt"), "utf8");
    const parts = ["JavaScriptCore", "Andrew Gallant", "Mario Zechner", "@vscode/ripgrep-linux-arm64"];
    for (const part of [...parts, `\nzod ${dependencies.zod} (MIT)`]) expect(notices).toContain(part);
    for (const part of ["\nfast-check ", "ripgrep-darwin"]) expect(notices).not.toContain(part);
  });

  test("has terms for every library that Bun says it links, and the text of each licence that they refer to", () => {
    const notices = readFileSync(join(RELEASE, "THIRD-PARTY-NOTICES.txt"), "utf8");
    const linked = notices.slice(notices.indexOf("In Bun or ripgrep: "));
    const named = [...bunLicense(ROOT).matchAll(/^\|[^|`]*\[`(.+?)`[^|]*/gm)].filter(
      ([row]) => !row.includes("(on Windows)"),
    );
    expect(named.length).toBeGreaterThan(40);
    expect(named.map(([, name]) => name).filter((name) => !linked.includes(name))).toEqual([]);
    for (const [, name] of notices.matchAll(/See "(license-.+?)" below/g)) {
      expect(linked).toContain(`ripgrep: ${name}\n`);
    }
    for (const part of ["GNU LIBRARY GENERAL PUBLIC LICENSE", "--- regex-automata-"]) expect(linked).toContain(part);
  });

  // qemu has neither seccomp nor Landlock, so there is no sandbox.
  test.each([
    ["an x64 CPU without AVX", "qemu-x86_64 -cpu Nehalem", "phi-linux-x64"],
    ["arm64", "qemu-aarch64 -L /usr/aarch64-linux-gnu", "phi-linux-arm64"],
  ])("runs a job with a shell step on %s", async (_name, emulator, binary) => {
    await using server = modelServer([call("bash", { command: "expr 6 \\* 7" }), say("Done.")]);
    using box = project({}, server.env());
    const { exitCode, stdout } = await box.shell(`${emulator} ${join(RELEASE, binary)} run go --mode full`);
    expect({ exitCode, stdout }).toEqual({ exitCode: 0, stdout: "Done.\n" });
    expect(server.requests[1].lastResult).toContain("42");
  });
});

test("phi's own workflows pass actionlint, and the release builds every target", async () => {
  const { stdout, exitCode } = await $`actionlint .github/workflows/ci.yml .github/workflows/release.yml`
    .cwd(ROOT)
    .nothrow()
    .quiet();
  expect({ exitCode, problems: stdout.toString() }).toEqual({ exitCode: 0, problems: "" });
  const { jobs } = Bun.YAML.parse(readFileSync(join(ROOT, ".github/workflows/release.yml"), "utf8"));
  expect(jobs.build.strategy.matrix.include.map(({ target }) => target).sort()).toEqual(Object.keys(TARGETS).sort());
});
