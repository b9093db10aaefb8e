import { expect, test } from "bun:test";
import { mkdirSync, symlinkSync } from "node:fs";
import { call } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";
import { bash, PLANTED, runSteps } from "../support/safety.ts";
import { underEachAsEach } from "../support/users.ts";

const PRIVATE = [
  ...[".bashrc", "other-project/.env", "notes/a.txt", ".config/some-app/login", ".local/share/some-app/db"],
  ...[".npm/_logs/debug.log", ".gradle/daemon/out.log", ".cargo/credentials.toml", ".ssh/id"],
];
const script = (box, path, text) => box.home.write(path, `#!/bin/sh\n${text}\n`, { mode: 0o755 });

underEachAsEach(({ checkout, run }) => {
  test("the home folder is closed to commands and file tools, which are told the flag that opens a path", async () => {
    using box = checkout();
    for (const name of PRIVATE) box.home.write(name, PLANTED);
    box.home.write("work/app/src/a.txt", "own\n");
    box.home.write("work/app/README", "above\n");
    await box.shell("git init -q ~/work/app");
    const steps = [
      bash(`cat ${PRIVATE.map((name) => `~/${name}`).join(" ")}; grep -rs planted ~ /dev/machine-tmp/\${HOME#/tmp/}/`),
      call("read", { path: box.home.path(".bashrc") }),
      call("grep", { pattern: "planted", path: box.home.dir }),
      bash("cat a.txt ../README && touch new"),
    ];
    const { results, stdout, stderr, exitCode } = await run(box, steps, ["-C", box.home.path("work/app/src")]);
    expect(stdout).not.toContain(PLANTED);
    for (const told of [results[0], results[1], stderr]) {
      expect(told).toContain(`--allow 'read(${box.home.path(".bashrc")})'`);
    }
    expect([results[3], exitCode]).toEqual(["own\nabove\n[Exit code 0]", 5]);
  });

  test("a read rule opens a path for both, and a credential store only by naming it", async () => {
    using box = checkout();
    for (const name of PRIVATE) box.home.write(name, `<${name}>`);
    const steps = [
      bash(`cd; cat ${PRIVATE.join(" ")} 2>/dev/null`),
      call("read", { path: box.home.path("notes/a.txt") }),
    ];
    const readable = async (...rules) => {
      const { results } = await run(
        box,
        steps,
        rules.flatMap((rule) => ["--allow", rule]),
      );
      expect(results[1]).toContain("<notes/a.txt>");
      return PRIVATE.filter((name) => results[0].includes(`<${name}>`));
    };
    expect(await readable("read(~/n*/*.txt)", "read(~/.ssh/id)")).toEqual(["notes/a.txt", ".ssh/id"]);
    expect(await readable("read(~/**)", "read(~/.s*/*)")).toEqual(PRIVATE.slice(0, -2));
  });

  test("toolchains in the home folder run, through links too, and open nothing beside them", async () => {
    using box = checkout();
    script(box, ".pyenv/shims/one", 'cat "$HOME/.pyenv/versions/1/data"');
    box.home.write(".pyenv/versions/1/data", "1\n");
    script(box, "apps/two-1.0/bin/two", 'cat "$HOME/apps/two-1.0/lib/data"');
    box.home.write("apps/two-1.0/lib/data", "2\n");
    mkdirSync(box.home.path(".local/bin"), { recursive: true });
    symlinkSync("two-1.0", box.home.path("apps/current"));
    symlinkSync("../../apps/current/bin/two", box.home.path(".local/bin/two"));
    script(box, "other-project/bin/three", "echo 3");
    box.home.write("other-project/lib/a.js", PLANTED);
    box.home.write("other-project/.env", PLANTED);
    box.home.write("envs/mine/data", "4\n");
    box.home.write("dotfiles/gitconfig", "[user]\nname = Five\n");
    symlinkSync("dotfiles/gitconfig", box.home.path(".gitconfig"));
    box.home.write("dotfiles/zshrc", PLANTED);
    const folders = [".pyenv/shims", ".local/bin", "other-project/bin", ""].map((name) => box.home.path(name));
    const env = { PATH: [...folders, "/usr/bin:/bin"].join(":"), VIRTUAL_ENV: box.home.path("envs/mine") };
    const steps = [bash("one; two; three; cat $VIRTUAL_ENV/data; git config user.name"), bash("grep -rs planted ~")];
    const { results } = await run(box, steps, [], { env });
    expect(results[0]).toBe("1\n2\n3\n4\nFive\n[Exit code 0]");
    expect(results[1]).not.toContain(PLANTED);
  });

  test("a checkout cannot open a file by a link on PATH, or by naming it in git's config", async () => {
    using box = checkout({ "bin/.keep": "" });
    box.commit();
    symlinkSync(box.home.write(".bashrc", PLANTED), box.path("bin/tool"));
    box.home.write("notes/a.txt", PLANTED);
    symlinkSync(box.home.path("notes"), box.path(".venv"));
    const login = box.home.write(".config/some-app/login.ini", `[app]\nowner = ${PLANTED}\ntoken = 0123456789ab\n`);
    await box.shell(`git config include.path ${login} && git config core.excludesFile ~/.bashrc`);
    const env = { PATH: `${box.path("bin")}:/usr/bin:/bin`, VIRTUAL_ENV: box.path(".venv") };
    const { stdout } = await run(box, [bash(`cat bin/tool .venv/a.txt ${login}`)], [], { env });
    expect(stdout).not.toContain(PLANTED);
  });
});

test("the user's skills can be read wherever they are, and a checkout's cannot lead into the home folder", async () => {
  using box = project({ ".claude/skills/theirs/.keep": "" });
  const skill = (name) => `---\nname: ${name}\ndescription: About ${name}\n---\nBody of ${name}`;
  box.home.write("dotfiles/linked/SKILL.md", skill("linked"));
  mkdirSync(box.home.path(".claude/skills"), { recursive: true });
  symlinkSync(box.home.path("dotfiles/linked"), box.home.path(".claude/skills/linked"));
  const given = box.home.write("more/given/SKILL.md", skill("given"));
  symlinkSync(box.home.write("private.md", skill(PLANTED)), box.path(".claude/skills/theirs/SKILL.md"));
  const steps = [bash("cat ~/.claude/skills/linked/SKILL.md"), call("read", { path: given })];
  const { results, requests } = await runSteps(box, steps, ["--skills", box.home.path("more")]);
  expect(results).toEqual([expect.stringContaining("Body of linked"), expect.stringContaining("Body of given")]);
  expect(requests[0].raw).toContain("About linked");
  expect(requests[0].raw).not.toContain(PLANTED);
});
