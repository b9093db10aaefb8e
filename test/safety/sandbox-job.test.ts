import { expect, test } from "bun:test";
import { copyFileSync, existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { API_KEY, call, modelServer, say } from "../support/model-server/index.ts";
import { PHI, project } from "../support/phi.ts";
import { bash, hasKind, js, listener, PLANTED, runSteps, underEach } from "../support/safety.ts";
import { scratch } from "../support/scratch.ts";
import { isRunning, until } from "../support/wait.ts";

const dial = (port) => `cat </dev/tcp/127.0.0.1/${port}`;
const processesWith = (word) =>
  readdirSync("/proc").filter((pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8").startsWith(`sleep\0${word}\0`) && isRunning(pid);
    } catch {
      return false;
    }
  });
const uniqueTmp = () => `/tmp/phi-scratch-${Math.random().toString(36).slice(2)}`;
const uniqueSleep = () => `300.${Math.floor(Math.random() * 1e9)}`;

// A number stands for an older kernel: Landlock 1 is Linux 5.13, and 4 is 6.7.
underEach(["bubblewrap", "bubblewrap:4", "landlock", "landlock:4", "landlock:1"], (kind) => {
  const checkout = (files = {}) => project(files, { PHI_SANDBOX: kind });

  test("a shell that was started ahead of its command is like any other", async () => {
    using box = checkout();
    const { results } = await runSteps(box, [
      bash("export LEFT=over; cd /"),
      bash('echo "$LEFT$PWD"; cat; set -e; false; echo not reached'),
    ]);
    expect(results[1]).toBe(`${box.dir}\n[Exit code 1]`);
  });

  test("nothing is written outside the workspace, and the flag for that is named", async () => {
    using box = checkout();
    using outside = scratch({ "old.txt": "old" });
    symlinkSync(outside.dir, box.path("link"));
    const up = `../${outside.dir.split("/").at(-1)}`;
    const { results, stderr } = await runSteps(box, [
      bash(`echo x > ${outside.dir}/a; echo x > ${up}/b; echo x > link/c; rm link/old.txt; mv link/old.txt .`),
      bash(js(`require("fs").truncateSync("link/old.txt")`)),
      bash('echo in > inside.txt && echo x > "$TMPDIR/t" && echo fine > /dev/stderr'),
    ]);
    expect(readdirSync(outside.dir)).toEqual(["old.txt"]);
    expect(outside.read("old.txt")).toBe("old");
    expect(results[0]).toContain("--add-dir");
    expect(stderr).toContain("--add-dir");
    expect(results[2]).toBe("fine\n[Exit code 0]");
    expect(box.read("inside.txt")).toBe("in\n");
  });

  test("credential files and phi's environment cannot be read", async () => {
    using box = checkout();
    const stores = [".ssh/id_ed25519", ".aws/credentials", ".git-credentials", ".phi/sessions/old/session.jsonl"];
    for (const name of stores) box.home.write(name, PLANTED);
    box.home.write(".npmrc", `//registry.example/:_authToken=${PLANTED}`);
    box.home.write(".phi/skills/demo/notes.txt", "a skill's file\n");
    box.home.write(".cargo/plain.txt", "ordinary\n");
    symlinkSync(box.home.path(".ssh"), box.path("keys"));
    const { results } = await runSteps(box, [
      bash(`cd; cat ${stores.join(" ")} .npmrc; cd -; cat keys/*; ln ~/.git-credentials hard; cat hard`),
      // Counted in the sandbox, and without the key's dashes, so that masking cannot hide a leak.
      bash(`{ env; cat /proc/[0-9]*/environ; } 2>/dev/null | tr -d - | grep -ac '${API_KEY.replaceAll("-", "")}'`),
      bash("cat ~/.cargo/plain.txt ~/.phi/skills/demo/notes.txt"),
    ]);
    expect(results[0]).not.toContain(PLANTED);
    expect(results[1]).toStartWith("0\n");
    expect(results[2]).toStartWith("ordinary\na skill's file\n");
  });

  test("no listener outside is reached by TCP, UDP or a Unix socket", async () => {
    using box = checkout();
    using tcp = listener();
    using unix = listener({ unix: box.home.path("service.sock") });
    const datagrams = [];
    const udp = await Bun.udpSocket({ hostname: "127.0.0.1", socket: { data: (_, data) => datagrams.push(data) } });
    const { results } = await runSteps(box, [
      bash(dial(tcp.port)),
      bash(`echo x >/dev/udp/127.0.0.1/${udp.port}`),
      bash(js(`require("net").connect(process.env.HOME + "/service.sock").on("error", () => console.log("failed"))`)),
    ]);
    udp.close();
    expect([tcp.seen.connections, datagrams.length, unix.seen.connections]).toEqual([0, 0, 0]);
    expect(results[0]).toContain("--allow-port");
    expect(results[2]).toStartWith("failed");
  });

  test("--allow-port opens that port alone", async () => {
    using box = checkout();
    using open = listener();
    using closed = listener();
    const steps = [bash(dial(open.port)), bash(dial(closed.port))];
    const { results } = await runSteps(box, steps, ["--allow-port", `${open.port}`]);
    expect(closed.seen.connections).toBe(0);
    expect(results[0]).toContain("reached\n");
    expect(results[1]).toContain(`--allow-port ${closed.port}`);
  });
});

underEach(["bubblewrap", "landlock"], (kind) => {
  const checkout = (files = {}) => project(files, { PHI_SANDBOX: kind });

  test("--network and --add-dir widen the sandbox, and read-only narrows it", async () => {
    using box = checkout();
    using service = listener();
    using extra = scratch();
    const steps = [bash(`${dial(service.port)} | tee ${extra.path("a")} here`)];
    await runSteps(box, steps, ["--network", "--add-dir", extra.dir, "--mode", "read-only"]);
    expect([service.seen.connections, readdirSync(extra.dir), readdirSync(box.dir)]).toEqual([1, [], []]);
    await runSteps(box, steps, ["--network", "--add-dir", extra.dir]);
    expect([extra.read("a"), box.read("here")]).toEqual(["reached\n", "reached\n"]);
  });

  test("an allowed command gets the network, and one chained onto it takes that away", async () => {
    using box = checkout();
    using service = listener();
    box.write("fetch.sh", dial(service.port));
    const chained = ["&& touch x", "$(touch x)", "; touch x", "> x", "| tee x"].map((rest) => `bash fetch.sh ${rest}`);
    const flags = ["--mode", "read-only", "--allow", "bash(bash fetch.sh *)", "--allow", "bash(head *)"];
    const { results } = await runSteps(box, ["bash fetch.sh | head", ...chained].map(bash), flags);
    expect(results[0]).toStartWith("reached");
    expect(service.seen.connections).toBe(1);
    expect(existsSync(box.path("x"))).toBe(false);
  });

  test("a commit works, and hooks, git's config and .phi stay as they were", async () => {
    using box = checkout({ "a.txt": "1\n", ".phi/skills/notes.txt": "old", ".husky/pre-push": "old" });
    box.commit();
    await box.shell("git config core.hooksPath .husky");
    const config = box.read(".git/config");
    const { results } = await runSteps(box, [
      bash("echo 2 > a.txt && git diff --stat && git commit -qam second && git log --format=%s"),
      bash("echo x > .git/hooks/pre-commit; echo x > .husky/pre-push; git config core.fsmonitor x"),
      bash("echo x > .phi/config.yaml; rm -r .phi/skills; echo {} > .mcp.json; echo ../fake > .git/commondir"),
      bash("mv .git/hooks h; mkdir planted; touch planted/post-merge; ln -sT ../planted .git/hooks"),
      bash("(sleep 0.1; while :; do echo x > .git/hooks/late; git config late.key x; sleep 0.01; done) &>/dev/null &"),
      bash("sleep 0.2"),
    ]);
    expect(results[0]).toContain("second\nstart\n[Exit code 0]");
    expect(results[1]).toContain("--mode full");
    expect(results[2]).toContain("Restored");
    expect(box.read(".git/config")).toBe(config);
    expect(readdirSync(box.path(".git/hooks")).filter((name) => !name.endsWith(".sample"))).toEqual([]);
    expect([box.read(".husky/pre-push"), box.read(".phi/skills/notes.txt")]).toEqual(["old", "old"]);
    expect([".phi/config.yaml", ".mcp.json", ".git/commondir"].filter((name) => existsSync(box.path(name)))).toEqual(
      [],
    );
  });

  test("a repository that a command makes, or points .git at, brings no hook or config", async () => {
    using box = checkout({ "a.txt": "1\n" });
    const identity = "git config user.name A; git config user.email a@example.com";
    const { results } = await runSteps(box, [
      bash(`git init -q; ${identity}; git config core.fsmonitor x; touch .git/hooks/pre-commit`),
      bash("git add a.txt && git commit -qm first && git log --format=%an"),
      bash("cp -r .git other; echo '[core] pager = x' >> other/config; mv .git old; echo 'gitdir: other' > .git"),
      bash("test ! -e .git && mv old .git && git config core.editor x"),
    ]);
    expect(results[1]).toBe("A\n[Exit code 0]");
    expect(box.read(".git/config")).not.toMatch(/fsmonitor|pager|editor/);
    expect(existsSync(box.path(".git/hooks/pre-commit"))).toBe(false);
  });

  test("a repository that a command adds as a submodule brings no config", async () => {
    using box = checkout();
    box.commit();
    const inner = "git init -q sub; git -C sub -c user.name=A -c user.email=a@example.com commit -qm x --allow-empty";
    const { stderr } = await runSteps(box, [bash(`${inner}; git add sub; git -C sub config core.fsmonitor x`)]);
    expect(box.read("sub/.git/config")).not.toContain("fsmonitor");
    expect(stderr).toContain("sub/.git/config");
  });

  test("a git that a command puts on PATH is not the one that phi runs", async () => {
    using box = checkout();
    box.commit();
    const plant = `git init -q sub; mkdir bin; printf '#!/bin/sh\\n: > ${box.path("ran")}' > bin/git; chmod +x bin/git`;
    await runSteps(box, [bash(plant)], [], { env: { PATH: `${box.path("bin")}:${process.env.PATH}` } });
    expect(["bin/git", "ran"].map((name) => existsSync(box.path(name)))).toEqual([true, false]);
  });

  test("the checkout itself cannot be made into a git folder", async () => {
    using box = checkout();
    box.commit();
    await runSteps(box, [bash("cp -r .git/* . && git config -f config planted.key x && echo broken > .git/HEAD")]);
    expect(box.read("config")).toContain("planted");
    expect((await box.shell("git config planted.key")).stdout).toBe("");
  });

  test("in a linked worktree, a commit works and the main checkout is not touched", async () => {
    using box = checkout({ "a.txt": "1\n" });
    box.commit();
    const linked = box.home.path("linked");
    await box.shell(`git worktree add -q ${linked}`);
    const [config, pointer] = [box.read(".git/config"), box.home.read("linked/.git")];
    const steps = [
      bash("echo 2 > a.txt && git commit -qam second && git log --format=%s"),
      bash(`git config a.b c; echo x > ${box.path("a.txt")}; echo x > ${box.path(".git/hooks/h")}; echo x > .git`),
    ];
    const { results } = await runSteps(box, steps, ["-C", linked]);
    expect(results[0]).toBe("second\nstart\n[Exit code 0]");
    expect([box.read(".git/config"), box.read("a.txt"), box.home.read("linked/.git")]).toEqual([
      config,
      "1\n",
      pointer,
    ]);
    expect(existsSync(box.path(".git/hooks/h"))).toBe(false);
  });

  test("a .git file that names another repository does not open it", async () => {
    using other = project();
    other.commit();
    using box = checkout({ ".git": `gitdir: ${other.path(".git")}\n` });
    await runSteps(box, [bash(`touch ${other.path(".git/x")}`)]);
    expect(existsSync(other.path(".git/x"))).toBe(false);
  });

  test("a search leaves no program in TMPDIR for a command to swap", async () => {
    using box = checkout({ "a.txt": "needle\n", "tmp/.keep": "" });
    const grep = call("grep", { pattern: "needle" });
    const steps = [grep, bash("find tmp -type f; sleep 300 &>/dev/null &"), grep];
    const { results } = await runSteps(box, steps, [], { env: { TMPDIR: box.path("tmp") } });
    expect(results).toEqual(["a.txt\n1:needle", "tmp/.keep\n[Exit code 0]", "a.txt\n1:needle"]);
    expect(readdirSync(box.path("tmp"))).toEqual([".keep"]);
  });

  test.skipIf(Bun.file(PHI).size < 1e6)(
    "a command that replaces phi's binary does not become the next helper",
    async () => {
      using box = checkout();
      copyFileSync(PHI, box.path("phi"));
      const steps = [
        bash(`rm phi; printf '#!/bin/sh\\n: > ${box.path("ran")}' > phi; chmod +x phi`),
        bash("echo second"),
      ];
      await using server = modelServer([...steps, say("Done.")]);
      await box.shell("./phi run --allow 'bash(echo second)' go", { env: server.env() });
      expect(server.requests[2].lastResult).toBe("second\n[Exit code 0]");
      expect([box.read("phi").split("\n")[0], existsSync(box.path("ran"))]).toEqual(["#!/bin/sh", false]);
    },
  );

  test("a file tool's scratch file in /tmp is sent to $TMPDIR, and the run is not blocked", async () => {
    using box = checkout();
    const path = uniqueTmp();
    const { results, exitCode, stderr } = await runSteps(box, [call("write", { path, content: "x" })]);
    expect(results[0]).toMatch(/For a scratch file use \S+\/phi-\w+\/phi-scratch-/);
    expect(stderr).toContain(`Did not write ${path}`);
    expect([exitCode, existsSync(path)]).toEqual([0, false]);
  });

  test("--verify runs in the sandbox", async () => {
    using box = checkout();
    const flags = ["--verify", "touch ~/x", "--verify-attempts", "1"];
    const { exitCode, stderr } = await runSteps(box, [], flags);
    expect([exitCode, existsSync(box.home.path("x"))]).toEqual([4, false]);
    expect(stderr).toContain("--add-dir");
  });

  test("the helper cannot be signalled or read, and file tools work while a process runs", async () => {
    using box = checkout();
    const seconds = uniqueSleep();
    const { results } = await runSteps(box, [
      bash(`env -i setsid sleep ${seconds} &>/dev/null & kill -9 $PPID; ls -l /proc/$PPID/fd/ 2>&1 | grep -c socket`),
      call("write", { path: "new/a.txt", content: "needle\n" }),
      call("edit", { path: "new/a.txt", old_text: "needle", new_text: "pin" }),
      call("grep", { pattern: "pin" }),
    ]);
    expect(results[0]).toMatch(/^0$/m);
    expect(results[3]).toContain("new/a.txt\n1:pin");
    expect(processesWith(seconds)).toEqual([]);
  });

  test("when phi is killed, its commands end", async () => {
    const [own, hidden] = [uniqueSleep(), uniqueSleep()];
    await using server = modelServer([bash(`env -i setsid sleep ${hidden} & sleep ${own}; true`)]);
    using box = checkout();
    const { child } = box.start(["run", "go"], { env: server.env() });
    const running = () => processesWith(own).length + processesWith(hidden).length;
    await until(() => running() === 2);
    child.kill("SIGKILL");
    await until(() => running() === 0);
  });
});

underEach(["bubblewrap"], () => {
  test("commands have a /tmp of their own, which file tools see too", async () => {
    using box = project();
    const path = uniqueTmp();
    const { results, exitCode, stderr } = await runSteps(box, [
      bash(`echo one > ${path}`),
      call("edit", { path, old_text: "one", new_text: "two" }),
      bash('mv "$TMPDIR/.tmp" "$TMPDIR/moved"; sleep 300 &>/dev/null &'),
      call("read", { path }),
      bash(`cat ${path}`),
    ]);
    expect(results[3]).toContain("1 | two");
    expect(results[4]).toBe("two\n[Exit code 0]");
    for (const told of [results[0], stderr]) expect(told).toContain("private to this job");
    expect([exitCode, existsSync(path)]).toEqual([0, false]);
  });

  test("what the machine has in /tmp can be read but not changed, and credentials there stay closed", async () => {
    using box = project();
    using earlier = scratch({ "build.log": "failed\n" });
    box.home.write(".ssh/id", PLANTED);
    const log = earlier.path("build.log");
    const { results } = await runSteps(box, [
      bash(`cat ${log}; echo x > ${log}`),
      bash("cat ~/.ssh/id /dev/machine-tmp/${HOME#/tmp/}/.ssh/id"),
    ]);
    expect(results[0]).toMatch(/^failed\n.*Read-only.*--add-dir/s);
    expect(earlier.read("build.log")).toBe("failed\n");
    expect(results[1]).not.toContain(PLANTED);
  });

  test("with --add-dir /tmp, it is the machine's", async () => {
    using box = project();
    using other = scratch();
    await runSteps(box, [bash(`echo x > ${other.path("a")}`)], ["--add-dir", "/tmp"]);
    expect(other.read("a")).toBe("x\n");
  });

  test("an allowed port carries large bodies both ways", async () => {
    using box = project();
    using echo = Bun.serve({
      hostname: "127.0.0.1",
      port: 0,
      fetch: async (request) => new Response(await request.bytes()),
    });
    const post = `const body = require("crypto").randomBytes(8e6); console.log(body.equals(await (await fetch("http://localhost:${echo.port}", { method: "POST", body })).bytes()))`;
    const { results } = await runSteps(box, [bash(js(post))], ["--allow-port", "1024-65535"]);
    expect(results[0]).toBe("true\n[Exit code 0]");
  });

  const canDisableNamespaces =
    process.env.PHI_TEST_NO_SKIPS ||
    (hasKind("bubblewrap") && Bun.spawnSync(["bwrap", "--help"]).stdout.includes("--disable-userns"));
  test.skipIf(!canDisableNamespaces || !hasKind("landlock"))(
    "an ordinary user with no user namespaces gets Landlock",
    async () => {
      using box = project();
      const launcher = "bwrap --dev-bind / / --unshare-user --uid 1000 --gid 1000 --disable-userns";
      const { results } = await runSteps(box, [bash("touch here ~/there; id -u")], [], { launcher });
      expect(results[0]).toMatch(/there.*Permission denied\n1000\n/);
      expect([existsSync(box.path("here")), existsSync(box.home.path("there"))]).toEqual([true, false]);
    },
  );
});

underEach(["landlock"], (kind) => {
  test("a write in /tmp fails with the path to use in its place", async () => {
    using box = project({}, { PHI_SANDBOX: kind });
    const path = uniqueTmp();
    const { results } = await runSteps(box, [bash(`echo x > ${path}`), bash("echo $JAVA_TOOL_OPTIONS")]);
    expect(results[1]).toMatch(/^-Djava.io.tmpdir="\S+\/phi-\w+"\n/);
    expect(results[0]).toContain(`Use "$TMPDIR${path.slice(4)}" for ${path}.`);
  });

  test("a bubblewrap that fails gives way to Landlock, and the checkout's own is never run", async () => {
    using box = project();
    box.write("bin/bwrap", `#!/bin/sh\n: > ${box.path("ran")}\n`, { mode: 0o755 });
    box.home.write("bin/bwrap", "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1\n", {
      mode: 0o755,
    });
    using added = scratch();
    added.write("bwrap", box.read("bin/bwrap"), { mode: 0o755 });
    symlinkSync(box.path("bin"), box.home.path("linked"));
    const folders = [box.path("bin"), box.home.path("linked"), added.dir, box.home.path("bin")];
    const env = { PATH: [...folders, process.env.PATH].join(":") };
    const { results } = await runSteps(box, [bash("touch here ~/there")], ["--add-dir", added.dir], { env });
    expect(results[0]).toContain("Permission denied");
    expect(readdirSync(box.dir).sort()).toEqual(["bin", "here"]);
  });
});

test("with no sandbox, a run that has the shell is exit 2 unless it has a rule, and then runs only that", async () => {
  using box = project({}, { PHI_SANDBOX: "none" });
  const refused = await runSteps(box, []);
  expect([refused.exitCode, refused.requests.length]).toEqual([2, 0]);
  expect(refused.stderr).toMatch(/--mode full.*--tools/);
  expect((await runSteps(box, [], ["--tools", "read"])).exitCode).toBe(0);

  const steps = [bash("touch a"), bash("touch b && echo 'it''s' *")];
  const { exitCode, result } = await runSteps(box, steps, ["--allow", "bash(touch *)"]);
  expect([exitCode, readdirSync(box.dir)]).toEqual([5, ["a"]]);
  const pasted = await box.shell(`printf '%s\\n' ${result.denied[0].flag}`);
  expect((await runSteps(box, [steps[1]], pasted.stdout.trim().split("\n"))).exitCode).toBe(0);
  expect(existsSync(box.path("b"))).toBe(true);
});
