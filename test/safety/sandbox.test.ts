import { expect, test } from "bun:test";
import { existsSync, readdirSync } from "node:fs";
import { createSafety } from "../../src/index.ts";
import { project } from "../support/phi.ts";
import { PLANTED, underEach } from "../support/safety.ts";
import { until } from "../support/wait.ts";

underEach(["bubblewrap", "landlock"], (kind) => {
  function open(box, options = {}) {
    const { workspace } = createSafety({ cwd: box.dir, env: { ...box.env, PHI_SANDBOX: kind }, ...options });
    const sh = async (command) => (await workspace.exec({ command })).output;
    return { workspace, sh, [Symbol.asyncDispose]: () => workspace.dispose() };
  }

  test("a timeout and an abort end a command and keep its output, and the helper goes on", async () => {
    using box = project();
    await using job = open(box);
    expect(await job.workspace.exec({ command: "sleep 300", timeoutMs: 20 })).toMatchObject({ interrupted: "timeout" });
    const abort = new AbortController();
    const aborted = job.workspace.exec({
      command: "echo a; sleep 300",
      signal: abort.signal,
      onOutput: () => abort.abort(),
    });
    expect(await aborted).toMatchObject({ interrupted: "abort", output: "a\n" });
    expect(await job.sh("echo b")).toBe("b\n");
  });

  test("a job that is lent a temporary folder finds the packages fetched there", async () => {
    using box = project({ "Cargo.toml": "" });
    await using setup = open(box, { network: true });
    await setup.sh('echo fetched > "$CARGO_HOME/crate"');
    await using job = open(box, { tempDir: setup.workspace.tempDir() });
    expect(await job.sh('cat "$CARGO_HOME/crate"')).toBe("fetched\n");
  });

  test("a daemon that ends is gone, not a zombie", async () => {
    using box = project();
    await using job = open(box);
    expect(
      await job.sh(
        "pid=$(sleep 0.01 >/dev/null & echo $!); while kill -0 $pid 2>/dev/null; do sleep 0.02; done; echo gone",
      ),
    ).toBe("gone\n");
  });

  test("the user's own change between commands stays, and is kept from then on", async () => {
    using box = project();
    box.commit();
    await using job = open(box);
    await job.sh("true");
    await box.shell("git config mine.key 1");
    await job.sh("git config theirs.key 1");
    expect(box.read(".git/config")).toContain("[mine]");
    expect(box.read(".git/config")).not.toContain("[theirs]");
  });

  test("of two jobs in one repository, neither keeps what the other planted", async () => {
    using box = project();
    box.commit();
    await using first = open(box);
    await using second = open(box);
    const waitFor = (name) => `until [ -e ${name} ]; do sleep 0.01; done`;
    const planting = first.sh(`echo x > .git/config.worktree; touch planted; ${waitFor("started")}`);
    await until(() => existsSync(box.path("planted")));
    const waiting = second.sh(`touch started; ${waitFor("go")}`);
    await planting;
    box.write("go", "");
    await waiting;
    expect(existsSync(box.path(".git/config.worktree"))).toBe(false);
  });

  test("a process that swaps a folder for a link cannot lead file tools outside", async () => {
    using box = project({ "real/id": "harmless" });
    box.home.write(".ssh/id", PLANTED);
    await using job = open(box);
    const swap = `const fs = require("fs"); for (;;) for (const to of ["real", process.env.HOME + "/.ssh"]) { fs.symlinkSync(to, "next"); fs.renameSync("next", "link") }`;
    await job.sh(`'${process.execPath}' -e '${swap}' &>/dev/null & until [ -L link ]; do sleep 0.01; done`);
    const seen = new Set();
    for (let attempt = 0; attempt < 100 || !seen.has("harmless"); attempt++) {
      seen.add(
        await job.workspace.read("link/id").then(
          (file) => file.text(),
          () => "refused",
        ),
      );
      if (attempt % 4 === 0) await job.workspace.write("link/new", "x").catch(() => {});
    }
    expect(seen).not.toContain(PLANTED);
    expect(readdirSync(box.home.path(".ssh"))).toEqual(["id"]);
  });

  test("credentials and phi's home stay closed inside the workspace", async () => {
    using box = project({ ".ssh/id": PLANTED, "src/a": "" });
    await using job = open(box, { env: { ...box.env, HOME: box.dir, PHI_SANDBOX: kind } });
    const output = await job.sh(
      "cat .ssh/id; mv .ssh src; cat src/.ssh/id; echo x > .ssh/new; mkdir -p .phi; echo x > .phi/config.yaml; touch src/b",
    );
    expect(output).not.toContain(PLANTED);
    expect([readdirSync(box.path(".ssh")), readdirSync(box.path(".phi"))]).toEqual([["id"], []]);
    expect(existsSync(box.path("src/b"))).toBe(true);
  });
});
