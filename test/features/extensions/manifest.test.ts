import { expect, test } from "bun:test";
import { symlinkSync } from "node:fs";
import { extensionRoots } from "../../../src/features/extensions/discovery.ts";
import { commandOf, enabledManifests, readManifest } from "../../../src/features/extensions/manifest.ts";
import { scratch } from "../../support/scratch.ts";

async function manifestOf(text) {
  using folder = scratch({ "greet/phi.yaml": text });
  const { dir: _dir, ...manifest } = await readManifest(folder.path("greet/phi.yaml"));
  return manifest;
}

test("scalars stay as they were written, whatever saved the file", async () => {
  const text = "exec: ./run\nversion: 1.10\ndescription:\nargs: [--port, 080, true]\nenabled: No\nhomepage: {a: b}\n";
  const expected = { name: "greet", version: "1.10", description: "", enabled: false, optional: false, exec: "./run" };
  for (const variant of [text, `\ufeff${text.replaceAll("\n", "\r\n\r\n")}`]) {
    expect(await manifestOf(variant)).toEqual({ ...expected, args: ["--port", "080", "true"] });
  }
  expect(await manifestOf("exec: x\nargs:\nenabled:\n")).toMatchObject({ args: [], enabled: true });
});

test.each([
  ["", "exec: name the program to run"],
  ["exec: x\nargs: --verbose", "args: "],
  ["exec: x\nenabled: maybe", "enabled: "],
  ["exec: x\nname: ../../x", "may not hold a slash"],
  ["exec: [x", "phi.yaml: "],
])("the manifest %j is refused", async (text, problem) => {
  await expect(manifestOf(text)).rejects.toThrow(problem);
});

test("the project's extension wins, a disabled one hides nothing, and all come in byte order", async () => {
  using folder = scratch({
    "home/a/phi.yaml": "exec: x",
    "home/b/phi.yml": "exec: x",
    "home/twin/phi.yaml": "exec: x\nname: b",
    "home/.hidden/phi.yaml": "exec: x",
    "home/.mine.old/phi.yaml": "exec: x",
    "home/empty/readme": "",
    "home/file": "",
    "home/broken/phi.yaml": "name: broken",
    "elsewhere/phi.yaml": "exec: x",
    "project/a/phi.yaml": "exec: x",
    "project/b/phi.yaml": "exec: x\nenabled: false",
  });
  symlinkSync(folder.path("elsewhere"), folder.path("project/Z"));
  const warnings = [];
  const roots = ["home", "missing", "home/file", "project"].map((name) => folder.path(name));
  const found = await enabledManifests({ roots }, ({ message }) => warnings.push(message));
  expect(found.map(({ dir }) => dir)).toEqual(["project/Z", "project/a", "home/b"].map((name) => folder.path(name)));
  expect(warnings).toEqual([expect.stringContaining("broken/phi.yaml"), expect.stringContaining("twin is skipped")]);
});

test("PHI_EXTENSIONS=off leaves no folder to load from", () => {
  const where = "/work/.phi";
  expect(extensionRoots({ HOME: "/me" }, where)).toEqual(["/me/.phi/extensions", "/work/.phi/extensions"]);
  expect(extensionRoots({ HOME: "/me" }, undefined)).toEqual(["/me/.phi/extensions"]);
  expect(extensionRoots({ HOME: "/me", PHI_EXTENSIONS: " OFF " }, where)).toEqual([]);
});

test("a bare exec is looked for in the extension's folder, then on PATH", () => {
  using folder = scratch({ "ext/local": "" });
  for (const name of ["bin/local", "bin/shared"]) folder.write(name, "", { mode: 0o755 });
  const command = (exec) => commandOf({ exec, args: ["-v"], dir: folder.path("ext") }, { PATH: folder.path("bin") });
  expect(command("local")).toEqual([folder.path("ext/local"), "-v"]);
  expect(command("shared")).toEqual([folder.path("bin/shared"), "-v"]);
  expect(() => command("./shared")).toThrow("is not a file in its folder");
});
