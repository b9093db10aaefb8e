import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { redactRegistryConfig } from "../../src/safety/secrets/registry-config.ts";
import { call, modelServer, say } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";
import { bash, runSteps, underEach } from "../support/safety.ts";
import { underEachAsEach } from "../support/users.ts";
import { until } from "../support/wait.ts";

const TOKEN = "ghs_0123456789abcdefghij";
const BASIC = btoa(`x-access-token:${TOKEN}`);
const HEADER = `[http "https://git.example/"]\n\textraheader = AUTHORIZATION: basic ${BASIC}\n`;
/** Counts in the sandbox, and by a part of each form, so that masking cannot hide a leak. */
const tokensIn = (command) => `{ ${command}; } 2>&1 | grep -ac -e ${TOKEN.slice(6, 13)} -e ${BASIC.slice(24, 31)}`;

underEachAsEach(({ checkout, run }) => {
  test("the secrets of untracked .env files are masked everywhere, and commands can still use them", async () => {
    const secrets = ["db-password-0123", "hunter2", "sk_live_abcdef123456", "Zx81Qw7Lm3Pa90Rt5Vb2Nc", "pg1"];
    using box = checkout({
      ".gitignore": "/.env\n",
      ".env.example": "SECRET_KEY=change-me-please\n",
      "tracked/.env": "TEST_TOKEN=fixture-token-1\n",
    });
    box.commit();
    box.write(
      ".env",
      `\uFEFFDATABASE_URL="postgres://app:${secrets[0]}@db/app"\r\nexport ADMIN_PASSWORD=${secrets[1]}\r\n`,
    );
    box.write("apps/web/.env.local", `STRIPE_KEY='${secrets[2]}' # live\nRPC=https://rpc.example/v2/${secrets[3]}\n`);
    box.write(
      "apps/prod.env",
      `CACHE=redis://:${secrets[4]}@cache/0\nSECRET_KEY=change-me-please\nHOST=app.example.com\n`,
    );
    const steps = [
      call("read", { path: ".env" }),
      bash("grep -rh --exclude-dir=.git = ."),
      bash(". apps/web/.env.local; echo ${#STRIPE_KEY} $STRIPE_KEY"),
      call("write", { path: "copy.txt", content: "ADMIN_PASSWORD=[masked:ADMIN_PASSWORD]" }),
    ];
    const { results, result, stdout, stderr, requests } = await run(box, steps, ["--report", "report.html"]);
    expect(results[0]).toContain("ADMIN_PASSWORD=[masked:ADMIN_PASSWORD]");
    for (const harmless of ["change-me-please", "fixture-token-1", "app.example.com"]) {
      expect(results[1]).toContain(harmless);
    }
    expect(results[2]).toStartWith("20 [masked:STRIPE_KEY]\n");
    expect(results[3]).toContain("stands for a secret");
    const stored = box.home.read(`.phi/sessions/${result.sessionId}/session.jsonl`) + box.read("report.html");
    for (const secret of secrets) expect(stdout + stderr + stored + requests.at(-1).raw).not.toContain(secret);
  });

  test("git's token is unreadable to a command with no network, git still works, and the config stays whole", async () => {
    using box = checkout({ "a.txt": "1\n" });
    box.commit();
    const included = box.home.write("work/_temp/git-credentials.config", HEADER);
    const remote = `[remote "origin"]\n\turl = https://ci:${TOKEN}@git.example/a.git\n`;
    const files = {
      ".git/config": `${box.read(".git/config")}${HEADER}${remote}[include]\n\tpath = ${included}\n`,
      ".git/modules/lib/a/config": HEADER,
    };
    for (const [name, text] of Object.entries({ ...files, ".git/modules/lib/a/HEAD": "" })) box.write(name, text);
    box.home.write(
      ".gitconfig",
      `[url "https://${TOKEN}@git.example/"]\n\tinsteadOf = short:\n[alias]\n\tsave = commit\n`,
    );
    const everywhere = `git config -l; grep -rs . .git/config .git/modules ~/ ${box.home.dir} /dev/machine-tmp/\${PWD#/tmp/}/.git/config`;
    const steps = [
      bash(tokensIn(everywhere)),
      bash("echo 2 > a.txt && git save -qam second && git remote get-url origin"),
      bash("git config --get-all http.https://git.example/.extraheader"),
      bash(tokensIn(everywhere)),
    ];
    const { results, stderr } = await run(box, steps, ["--allow", "bash(git config --get-all *)"]);
    for (const count of [results[0], results[3]]) expect(count).toStartWith("0\n");
    expect(results[1]).toBe("https://git.example/a.git\n[Exit code 0]");
    expect(results[2]).toStartWith("AUTHORIZATION: basic [masked:git]\n".repeat(2));
    expect(stderr).not.toContain("Restored");
    for (const [name, text] of Object.entries(files)) expect(box.read(name)).toBe(text);
    expect(box.home.read("work/_temp/git-credentials.config")).toBe(HEADER);
  });

  test("a commit needs no identity or signing key, and the user's own comes first", async () => {
    using box = checkout({ "a.txt": "1\n" });
    await box.shell("git init -q");
    const steps = [bash("git add -A && git commit -q --allow-empty -m work && git log -1 --format='%an %ce'")];
    expect((await run(box, steps)).results).toEqual(["phi phi@localhost\n[Exit code 0]"]);
    box.home.write(".config/git/config", "[user]\nname = Ada\nemail = ada@example.com\n[commit]\ngpgSign = true\n");
    expect((await run(box, steps)).results).toEqual(["Ada ada@example.com\n[Exit code 0]"]);
  });

  test("--setup has the user's registry but not the token in its config, and alone gets --setup-env", async () => {
    using box = checkout({}, { NPM_TOKEN: "npm-token-0123456789", LICENCE: "plain-looking-0123" });
    const scoped = "//other.example/:_authToken=${NPM_TOKEN}";
    box.home.write(".npmrc", `registry=https://npm.example/\n//npm.example/:_authToken=${TOKEN}\n${scoped}\n`);
    const setup = 'cat ~/.npmrc > npmrc; echo "${#NPM_TOKEN} ${#LICENCE}" > lengths';
    const flags = ["--setup", setup, "--setup-env", "NPM_TOKEN", "--setup-env", "LICENCE"];
    const { results } = await run(box, [bash('echo "${#NPM_TOKEN} ${#LICENCE}"; grep registry ~/.npmrc')], flags);
    expect(box.read("npmrc")).toBe(`registry=https://npm.example/\n//npm.example/:_authToken=\n${scoped}\n`);
    expect(box.read("lengths")).toBe("20 18\n");
    expect(results[0]).toStartWith("0 0\nregistry=https://npm.example/\n");
  });
});

test("a registry's login is masked, unless it is committed, and its variable keeps the address", async () => {
  const [added, atHome] = ["added-token-0123456789", "home-token-0123456789"];
  const env = { GOPROXY: `https://${TOKEN}@go.example,direct`, UV_INDEX_URL: "https://me:pass-0123@py.example/simple" };
  using box = project({ ".npmrc": "//a.example/:_authToken=committed-0123\n" }, env);
  box.commit();
  box.write(".npmrc", `${box.read(".npmrc")}//b.example/:_authToken="${added}"\r\n`);
  box.home.write(".m2/settings.xml", `<settings><password>${atHome}</password></settings>`);
  const steps = [bash("echo $GOPROXY $UV_INDEX_URL"), bash("cat .npmrc ~/.m2/settings.xml")];
  const { results } = await runSteps(box, steps, ["--allow", "read(~/.m2/settings.xml)"]);
  expect(results[0]).toStartWith("https://go.example,direct https://py.example/simple\n");
  expect(results[1]).toMatch(/=committed-0123\n.*="\[masked:registry]"\s+<settings><password>\[masked:registry]</);
});

underEach(["landlock:4"], (kind) => {
  const waitFor = (name) => `touch ${name}.started; until [ -e ${name}.go ]; do sleep 0.02; done`;

  test("of two jobs in a checkout the last puts git's token back, and so does the next after a kill", async () => {
    using box = project({}, { PHI_SANDBOX: kind });
    box.commit();
    const config = box.read(".git/config") + HEADER;
    box.write(".git/config", config);
    await using server = modelServer([bash(waitFor("first")), say("Done.")]);
    const first = box.start(["run", "go"], { env: server.env() });
    await until(() => existsSync(box.path("first.started")));

    expect((await runSteps(box, [bash(tokensIn("cat .git/config"))])).results[0]).toStartWith("0\n");
    expect(box.read(".git/config")).not.toContain(BASIC);
    first.child.kill("SIGKILL");
    await first.child.exited;
    await runSteps(box, [bash("true")]);
    expect(box.read(".git/config")).toBe(config);
  });
});

test.each([
  ["_auth = abc\r\nalways-auth=true\r\n; //a/:_password=old", "_auth = \r\nalways-auth=true\r\n; //a/:_password="],
  ["[global]\nindex-url = https://me:pw@pypi.example/simple", "[global]\nindex-url = https://pypi.example/simple"],
  ['r = { token = "abc", url = "https://a.example" }', 'r = { token = "", url = "https://a.example" }'],
  ['npmAuthToken: abc\nnpmAuthIdent: "${LOGIN}"', 'npmAuthToken: \nnpmAuthIdent: "${LOGIN}"'],
  ["signingKey=abc\norg.gradle.jvmargs=-Xmx2g", "signingKey=\norg.gradle.jvmargs=-Xmx2g"],
  ['BUNDLE_GEMS__EXAMPLE__COM: "me:pw"\nBUNDLE_JOBS: "4"', 'BUNDLE_GEMS__EXAMPLE__COM: ""\nBUNDLE_JOBS: "4"'],
  ["<s><password>\n abc\n</password><url>https://a</url></s>", "<s><password></password><url>https://a</url></s>"],
  ["<s><password>${env.TOKEN}</password></s>", "<s><password>${env.TOKEN}</password></s>"],
  ['<add key="ClearTextPassword" value="abc" />', '<add key="ClearTextPassword" value="" />'],
  ["registry=https://secret.example:8080/", "registry=https://secret.example:8080/"],
])("a registry's config keeps its addresses and loses its secrets: %j", (text, redacted) => {
  expect(redactRegistryConfig(text)).toBe(redacted);
});
