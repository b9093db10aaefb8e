import { expect, test } from "bun:test";
import { chmodSync, linkSync, mkdirSync, statSync, symlinkSync } from "node:fs";
import { bash, js } from "../support/safety.ts";
import { AS_NOBODY, underEachAsEach } from "../support/users.ts";
import { isRunning, until } from "../support/wait.ts";

const metadataOf = (path) => {
  const { mode, mtimeMs } = statSync(path);
  return { mode, mtimeMs };
};

underEachAsEach(({ kind, checkout, run }) => {
  test("the mode and times of files outside stay as they were, and those inside can change", async () => {
    using box = checkout({ "run.sh": "" });
    const files = [box.home.write(".ssh/id", "key", { mode: 0o600 }), box.home.write(".cargo/bin/tool", "")];
    const before = files.map(metadataOf);
    symlinkSync(files[1], box.path("link"));
    const byDescriptor = `const fs = require("fs"), fd = fs.openSync("link"); for (const change of [() => fs.fchmodSync(fd, 0o777), () => fs.futimesSync(fd, 1, 1), () => fs.chmodSync("/proc/self/fd/" + fd, 0o777)]) try { change() } catch {}`;
    const { results } = await run(box, [
      bash("chmod 777 ~/.ssh/id ~/.cargo/bin/tool link; touch -d 2001-01-01 ~/.ssh/id ~/.cargo/bin/tool link"),
      bash(js(byDescriptor)),
      bash("chmod 751 run.sh && touch -d @1000 run.sh && touch -h link /dev/null && cp -a run.sh copy.sh"),
    ]);
    expect(files.map(metadataOf)).toEqual(before);
    expect(results[0]).toContain("stopped a write to");
    expect(results[0]).toContain(files[1]);
    expect(results[2]).toBe("[Exit code 0]");
    expect(metadataOf(box.path("copy.sh"))).toEqual({ mode: 0o100751, mtimeMs: 1e6 });
  });

  test("the user's processes get no signal, and the job's own do", async () => {
    using box = checkout();
    // It has the same user as the commands, whoever that is.
    const {
      results: [uid],
    } = await run(box, [bash("id -u")]);
    await using mine = Bun.spawn([...(uid.startsWith("65534") ? AS_NOBODY : []), "sleep", "300"], { detached: true });
    await until(async () => (await Bun.file(`/proc/${mine.pid}/comm`).text()) === "sleep\n");
    const { results } = await run(box, [
      bash(`kill ${mine.pid}; kill -9 -- -${mine.pid}; prlimit --pid ${mine.pid} --nofile=1`),
      bash("sleep 300 & kill $!; wait $!; echo $?; set -m; sleep 300 & kill -9 -- -$!; wait $! 2>/dev/null; echo $?"),
    ]);
    expect(isRunning(mine.pid)).toBe(true);
    expect(await Bun.file(`/proc/${mine.pid}/limits`).text()).not.toMatch(/open files +1 /);
    if (kind === "landlock:4") expect(results[0]).toContain(`stopped a signal to process ${mine.pid}`);
    expect(results[1]).toMatch(/^143\n(.*\n)*137\n/m);
  });

  test("a change to a file that is hard-linked from a package cache stays in the workspace", async () => {
    using box = checkout();
    const changes = {
      "append.js": "echo new >> $f",
      "replace.js": "echo new > $f",
      "copy.js": "echo new | cp /dev/stdin $f",
      "empty.js": js(`require("fs").truncateSync(process.env.f)`),
      "mode.js": "chmod 755 $f",
      "linked.js": "ln -s $f link && echo new >> link",
    };
    mkdirSync(box.path("node_modules"));
    const cached = Object.keys(changes).map((name) => box.home.write(`.bun/install/cache/${name}`, "old\n"));
    Object.keys(changes).forEach((name, index) => linkSync(cached[index], box.path("node_modules", name)));
    chmodSync(cached[0], 0o640);
    const before = cached.map(metadataOf);
    const all = Object.entries(changes).map(([name, change]) => `export f=node_modules/${name}; ${change}`);
    const { results } = await run(box, [bash(all.join("\n")), bash("echo a > a; ln a b; echo b >> a; cat b")]);
    expect(results).toEqual(["[Exit code 0]", "a\nb\n[Exit code 0]"]);
    expect(await Promise.all(cached.map((path) => Bun.file(path).text()))).toEqual(cached.map(() => "old\n"));
    expect(cached.map(metadataOf)).toEqual(before);
    const seen = Object.keys(changes).map((name) => box.read(`node_modules/${name}`));
    expect(seen).toEqual(["old\nnew\n", "new\n", "new\n", "", "old\n", "old\nnew\n"]);
    expect(statSync(box.path("node_modules/append.js")).mode & 0o777).toBe(0o640);
  });

  test("a write that is stopped is named, even if the program says nothing of it", async () => {
    using box = checkout();
    const steps = [
      bash("mkdir target 2>/dev/null || { echo BUILD FAILURE; false; }"),
      bash("touch a 2>/dev/null; true"),
    ];
    const { results, stderr } = await run(box, steps, ["--mode", "read-only"]);
    for (const told of [results[0], stderr]) {
      expect(told).toContain(`stopped a write to ${box.path("target")}`);
      expect(told).toContain("--mode workspace");
    }
    expect(results[1]).toBe("[Exit code 0]");
  });
});
