import { expect, test } from "bun:test";
import { chmodSync, linkSync, lstatSync, readdirSync, statSync, symlinkSync } from "node:fs";
import { workbench } from "../support/tools.ts";

test("a write goes through a symlink and keeps the mode", async () => {
  await using bench = workbench({ "run.sh": "old" });
  chmodSync(bench.path("run.sh"), 0o775);
  symlinkSync("run.sh", bench.path("link.sh"));
  await bench.workspace.write("link.sh", "new");
  expect(bench.read("run.sh")).toBe("new");
  expect(lstatSync(bench.path("link.sh")).isSymbolicLink()).toBe(true);
  expect(statSync(bench.path("run.sh")).mode & 0o777).toBe(0o775);
  expect(readdirSync(bench.dir).sort()).toEqual(["link.sh", "run.sh"]);
});

test("a write to a dangling symlink creates its target", async () => {
  await using bench = workbench({ "a/b/keep": "" });
  symlinkSync("a/b", bench.path("folder"));
  symlinkSync("folder/../new/target", bench.path("link"));
  await bench.workspace.write("link", "made");
  expect(bench.read("a/new/target")).toBe("made");
  expect(bench.read("link")).toBe("made");
});

test("other hard links keep the old content", async () => {
  await using bench = workbench({ store: "shared" });
  linkSync(bench.path("store"), bench.path("installed"));
  await bench.workspace.write("installed", "patched");
  expect([bench.read("store"), bench.read("installed")]).toEqual(["shared", "patched"]);
});

test("a name of the greatest length can be written", async () => {
  await using bench = workbench();
  await bench.workspace.write("n".repeat(255), "fits");
  expect(bench.read("n".repeat(255))).toBe("fits");
});

test("a write that runs out of room leaves the old file and nothing else", async () => {
  await using bench = workbench({ file: "precious" });
  const script = `const { writeFile } = await import("${import.meta.resolve("../../src/workspace/files.ts")}");
    await writeFile(process.cwd(), "file", "x".repeat(100000)).catch((error) => console.log(error.message));`;
  const { output } = await bench.workspace.exec({
    command: `trap "" XFSZ; ulimit -f 8; '${process.execPath}' -e '${script}'`,
  });
  expect(output).toStartWith("Cannot write file:");
  expect(bench.read("file")).toBe("precious");
  expect(readdirSync(bench.dir).filter((name) => name.endsWith(".tmp"))).toEqual([]);
});

test.each([
  ["read", "missing", "no such file"],
  ["read", "folder", "it is a folder"],
  ["read", "fifo", "not a regular file"],
  ["read", "loop", "loop"],
  ["write", "folder", "it is a folder"],
  ["write", "new/", "names a folder"],
  ["write", "fifo", "not a regular file"],
  ["write", "loop", "loop"],
  ["write", "locked", "read-only"],
  ["write", "locked/below", "not a folder"],
])("%s of %s is refused: %s", async (operation, path, reason) => {
  await using bench = workbench({ "folder/file": "" });
  await bench.workspace.exec({ command: "mkfifo fifo; ln -s loop loop; echo kept >locked; chmod 444 locked" });
  await expect(bench.workspace[operation](path, "x")).rejects.toThrow(
    new RegExp(`^Cannot ${operation} ${path}: .*${reason}`),
  );
  expect(bench.read("locked")).toBe("kept\n");
});
