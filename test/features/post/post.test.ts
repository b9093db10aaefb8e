import { describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { defused, isHarmlessCode, quoted } from "../../../src/features/post/markdown.ts";
import { githubServer } from "../../support/github.ts";
import { call, modelServer, say } from "../../support/model-server/index.ts";
import { project } from "../../support/phi.ts";
import { answer, branch, finding } from "../../support/review.ts";

const REVIEW_AND_POST = "phi review --result ~/r.json; phi post ~/r.json --number 1";
const result = (more = {}) => JSON.stringify({ type: "result", exitCode: 0, text: "Hello.", cost: 0.5, ...more });
const patchAdding = (path, text = "new") =>
  `diff --git a/${path} b/${path}\nnew file mode 100644\n--- /dev/null\n+++ b/${path}\n@@ -0,0 +1 @@\n+${text}\n`;
const writes = (forge) => forge.requests.filter(({ method }) => method !== "GET");

function repository(files = {}) {
  const box = project({ "a.txt": "old\n", ...files });
  box.commit();
  return box;
}

describe("a review", () => {
  test("is posted once, and a later one updates it", async () => {
    const [one, two, three] = [
      finding({ endLine: 21, suggestion: "@Override\n```" }),
      finding({ line: 18 }),
      finding({ line: 22 }),
    ];
    await using server = modelServer([
      answer(one, two, three),
      answer({ ...one, title: "Still wrong" }, two, finding({ line: 23 })),
    ]);
    using box = await branch(server);
    await using forge = await githubServer(box.dir);
    const { env } = forge;
    expect(await box.shell(REVIEW_AND_POST, { env })).toMatchObject({ exitCode: 0 });
    expect(forge.inline).toMatchObject([{ line: 18 }, { start_line: 20, line: 21 }, { line: 22 }]);
    expect(forge.inline[1].body).toEndWith("\n````suggestion\n@Override\n```\n````");

    await box.shell("phi post ~/r.json --number 1", { env });
    expect(writes(forge)).toHaveLength(2);

    await box.shell(REVIEW_AND_POST, { env });
    expect(forge.inline.map(({ line, body }) => [line, body.split("\n")[2]])).toEqual([
      [18, "**Warning:** Wrong"],
      [21, "**Warning:** Still wrong"],
      [22, "**No longer reported by the latest review.**"],
      [23, "**Warning:** Wrong"],
    ]);
    expect(forge.comments).toMatchObject([{ body: expect.stringMatching(/3 findings[^]*Still wrong[^]*Cost: \$/) }]);
  });

  test("follows lines that have moved, and lists a finding whose lines are gone", async () => {
    await using server = modelServer([answer(finding(), finding({ line: 22, title: "Gone" }))]);
    using box = await branch(server);
    await box.shell("phi review --result ~/r.json");
    box.write("a.txt", `top\n${box.read("a.txt").replace("line 22", "other")}`);
    await box.shell("git commit -qam more");
    await using forge = await githubServer(box.dir);
    await box.shell("phi post ~/r.json --number 1", { env: forge.env });
    expect(forge.inline).toMatchObject([{ line: 21 }]);
    expect(forge.comments[0].body).toMatch(/Outside the diff[^]*Gone/);
  });

  test("leaves alone the findings of one with another key", async () => {
    await using server = modelServer([answer(finding()), answer(finding({ title: "Unsafe" }))]);
    using box = await branch(server);
    await using forge = await githubServer(box.dir);
    await box.shell(`${REVIEW_AND_POST}; ${REVIEW_AND_POST} --key security`, { env: forge.env });
    expect(forge.inline.map(({ body }) => body.split("\n")[2])).toEqual(["**Warning:** Wrong", "**Warning:** Unsafe"]);
    expect(forge.comments).toHaveLength(2);
  });

  test("that failed withdraws nothing", async () => {
    await using server = modelServer([answer(finding()), call("give_up", { reason: "Lost." })]);
    using box = await branch(server);
    await using forge = await githubServer(box.dir);
    await box.shell(`${REVIEW_AND_POST}; ${REVIEW_AND_POST}`, { env: forge.env });
    expect(forge.inline[0].body).not.toContain("No longer");
    expect(forge.comments).toMatchObject([{ body: expect.stringContaining("not finished") }]);
  });
});

describe("a comment", () => {
  test("is found on a later page, and a stranger's copy of it is left alone", async () => {
    using box = repository({ "r.json": `\ufeff${result()}\r\n`, "s.json": result({ text: "Again." }) });
    await using forge = await githubServer(box.dir);
    const copy = (id) => ({
      id,
      body: "<!-- phi:comment answer -->",
      user: { login: "stranger", type: "User" },
      html_url: "",
    });
    forge.comments.push(...[-1, -2, -3].map(copy));
    const env = { ...forge.env, GITHUB_EVENT_PATH: box.write("event.json", '{"issue": {"number": 1}}') };
    expect(await box.shell("phi post r.json && phi post s.json", { env })).toMatchObject({ exitCode: 0 });
    expect(forge.comments).toMatchObject([copy(-1), copy(-2), copy(-3), { body: expect.stringContaining("> Again.") }]);
  });

  test("is not repeated when the forge fails after it has stored it, and waits out a rate limit", async () => {
    using box = repository({ "r.json": result() });
    const limited = [Response.json({ message: "Slow down" }, { status: 403, headers: { "retry-after": "0" } })];
    await using forge = await githubServer(box.dir, async ({ method }, act) => {
      const response = limited.pop() ?? (await act());
      return method === "POST" ? new Response("Bad gateway", { status: 502 }) : response;
    });
    const { exitCode, stderr } = await box.phi(["post", "r.json", "--number", "1"], { env: forge.env });
    expect(stderr).toMatch(/Rate limited[^]*502: Bad gateway/);
    expect([exitCode, forge.comments.length]).toEqual([0, 1]);
  });

  test("is not written if the pages of the others never end", async () => {
    using box = repository({ "r.json": result() });
    const headers = { link: '</anywhere?page=2>; rel="next"' };
    await using forge = await githubServer(box.dir, () => Response.json([{ id: 1, html_url: "" }], { headers }));
    const run = await box.phi(["post", "r.json", "--number", "1"], { env: forge.env });
    expect(run).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("in a circle") });
  });

  test.each([
    [422, {}, 1, "failed with 422: Validation Failed: Issue is locked."],
    [403, { "x-ratelimit-remaining": "0", "x-ratelimit-reset": String(Date.now() / 1000 + 3600) }, 75, "Try again in"],
  ])("that is refused with %d keeps the forge's words", async (status, headers, code, message) => {
    using box = repository({ "r.json": result() });
    const refusal = { message: "Validation Failed", errors: [{ message: "Issue is locked" }] };
    await using forge = await githubServer(box.dir, () => Response.json(refusal, { status, headers }));
    const { exitCode, stderr } = await box.phi(["post", "r.json", "--number", "1"], { env: forge.env });
    expect(stderr).toContain(message);
    expect([exitCode, forge.requests.length]).toEqual([code, 1]);
  });
});

describe("a pull request", () => {
  test("has the model's words, the check and the cost, is opened once, and runs nothing of the checkout", async () => {
    await using server = modelServer([
      call("write", { path: "a.txt", content: "new\n" }),
      say("Renew a.txt\n\nIt was old, @octocat."),
    ]);
    using box = repository();
    await using forge = await githubServer(box.dir);
    await box.shell('phi run /fix --verify "grep -q new a.txt" --patch ~/fix.patch --result ~/r.json', {
      env: server.env(),
    });
    for (const hook of ["pre-push", "reference-transaction"]) {
      box.write(`.git/hooks/${hook}`, "#!/bin/sh\ntouch ~/ran", { mode: 0o755 });
    }
    const post = () => box.shell("phi post ~/r.json --pull-request", { env: forge.env });
    expect(await post()).toMatchObject({ exitCode: 0, stdout: `${forge.url}/item/2\n` });
    const [pull] = forge.pulls;
    expect(pull).toMatchObject({ title: "Renew a.txt", base: "main" });
    expect(pull.body).toMatch(
      /> It was old, @\u200boctocat\.\n\n\*\*Check:\*\* `grep -q new a.txt` failed before this change, and passes\.\n\n.*Cost: \$0/,
    );
    expect(await forge.git("show", `${pull.head.ref}:a.txt`)).toBe("new");

    await post();
    pull.state = "closed";
    await post();
    expect([writes(forge).length, await forge.git("rev-parse", pull.head.ref)]).toEqual([1, pull.head.sha]);
    expect(existsSync(box.home.path("ran"))).toBe(false);
  });

  test("takes its title from the model's commit, and tells of the tries and what the patch lacks", async () => {
    const work = "echo new > a.txt; echo x > notes.tmp; git commit -qam 'Renew a.txt' -m 'It was old.'";
    await using server = modelServer([
      call("give_up", { reason: "Lost." }),
      call("bash", { command: work }),
      say("Done."),
    ]);
    using box = repository({ ".gitignore": "*.tmp\n" });
    await using forge = await githubServer(box.dir);
    const fix = 'phi run /fix --verify "grep -q new a.txt" --final-check true --tries 2 --patch ~/p --result ~/r.json';
    await box.shell(`${fix} && phi post ~/r.json --pull-request`, { env: { ...server.env(), ...forge.env } });
    const body = expect.stringMatching(
      /It was old[^]*Final check.*passes[^]*not in the patch.*notes\.tmp[^]*for 2 tries/,
    );
    expect(forge.pulls).toMatchObject([{ title: "Renew a.txt", body }]);
  });

  test("on a named branch replaces phi's own commit, and nobody else's", async () => {
    using box = repository({ "r.json": result({ patch: "/gone/p.patch" }), "p.patch": patchAdding("b.txt") });
    await box.shell("git branch theirs");
    await using forge = await githubServer(box.dir);
    const post = (name) => box.phi(["post", "r.json", "--pull-request", "--branch", name], { env: forge.env });
    forge.gitFaults.push(new Response("", { status: 503 }));
    expect(await post("phi/fix")).toMatchObject({ exitCode: 0, stderr: expect.stringContaining("Trying again") });
    box.write("p.patch", patchAdding("c.txt"));
    await post("phi/fix");
    expect([forge.pulls.length, await forge.git("diff", "--name-only", "main", "phi/fix")]).toEqual([1, "c.txt"]);
    expect(await post("theirs")).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("is not phi's") });
    expect(await post("main")).toMatchObject({ exitCode: 2 });
  });

  test("starts from the base, whatever commit the result names", async () => {
    await using server = modelServer([]);
    using box = await branch(server, { "p.patch": patchAdding("b.txt") });
    await using forge = await githubServer(box.dir);
    const verify = { command: "true", passed: true };
    box.write("r.json", result({ patch: "p.patch", commit: await forge.git("rev-parse", "topic"), verify }));
    await box.phi(["post", "r.json", "--pull-request"], { env: forge.env });
    expect(await forge.git("diff", "--name-only", "main", forge.pulls[0].head.ref)).toBe("b.txt");
    expect(forge.pulls[0].body).toContain("the check has not run on that");
  });

  test("is opened for each task of a batch that succeeded with changes", async () => {
    await using server = modelServer(({ messages }) => {
      const id = /task (\w+)/.exec(messages[0].text)[1];
      if (id === "failed") return call("give_up", { reason: "No." });
      return messages.length > 1 || id === "idle" ? say(`Do ${id}`) : call("write", { path: id, content: id });
    });
    using box = repository();
    await using forge = await githubServer(box.dir);
    const tasks = ["one", "two", "idle", "failed"].map((id) =>
      JSON.stringify({ id: `all/${id}`, prompt: `task ${id}` }),
    );
    box.home.write("tasks.jsonl", tasks.join("\n"));
    await box.shell(`git remote add origin ${forge.url}/acme/app.git; phi batch ~/tasks.jsonl --out ~/out`, {
      env: server.env(),
    });
    const env = { ...forge.env, GITHUB_REPOSITORY: "acme/other" };
    expect(await box.shell("cd /; phi post ~/out/results.jsonl --pull-request", { env })).toMatchObject({
      exitCode: 0,
    });
    expect(forge.pulls.map(({ title, head }) => [title, head.ref.slice(0, -9)].join(" ")).sort()).toEqual([
      "Do one phi/all-one",
      "Do two phi/all-two",
    ]);
  });

  test.each([
    [{ patch: "p.patch" }, patchAdding(".github/workflows/x.yml"), 1, "--allow-workflows"],
    [{ patch: "p.patch" }, patchAdding("a.txt"), 1, "does not apply to main"],
    [{ patch: "p.patch" }, patchAdding(".git/hooks/x"), 1, "does not apply to main"],
    [{ patch: "../elsewhere.patch" }, "", 2, "There is no elsewhere.patch"],
    [
      { patch: "p.patch", id: "a", repository: "https://example.invalid/acme/app" },
      patchAdding("b"),
      2,
      "is not on 127.0.0.1",
    ],
    [{ patch: "p.patch", exitCode: 4 }, patchAdding("b"), 0, "the job failed"],
    [{ changed: ["b"] }, "", 2, "The job left no patch"],
    [{ cost: "free" }, "", 2, "line 1, is no result"],
  ])("is not opened for %j", async (fields, patch, code, message) => {
    using box = repository({ "out/r.json": result(fields), "out/p.patch": patch, "elsewhere.patch": patchAdding("b") });
    await using forge = await githubServer(box.dir);
    const { exitCode, stderr } = await box.phi(["post", "out/r.json", "--pull-request"], { env: forge.env });
    expect(stderr).toContain(message);
    expect([exitCode, forge.pulls, await forge.git("branch")]).toEqual([code, [], "* main"]);
  });
});

test("GitHub's token is not sent to a Gitea, nor Gitea's to a GitHub", async () => {
  using box = project({ "r.json": result() }, { GITHUB_TOKEN: "dummy" });
  const run = await box.phi(["post", "r.json", "--number", "1", "--api-url", "http://127.0.0.1:1/api/v1"]);
  expect(run).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("Set GITEA_TOKEN") });
  const env = { GITHUB_TOKEN: "", GITEA_TOKEN: "dummy" };
  const { stderr } = await box.phi(["post", "r.json", "--number", "1", "--api-url", "http://127.0.0.1:1"], { env });
  expect(stderr).toContain("For Gitea or Forgejo, pass --api-url https://HOST/api/v1.");
});

describe("a result's text", () => {
  test.each([
    ["hi @org/team and `@user`", /@\w/],
    ["&#64;user &commat;user", /&[#c]/],
    ["@\x1b[0muser", /@\w/],
    ["Fixes #12, GH-3 and https://github.com/a/b/issues/4", /(#|GH-|issues\/)\d/],
    ["/approve\n  /lgtm now", /\/[al]/],
    ["[skip ci] [CI SKIP]", /\[\w/],
    ["<!-- phi:comment review --><img src=x>![](http://x)", /<[!i]|!\[/],
    ["```  suggestion\n~~~mermaid", /[ ~][sm]/],
  ])("%j has no effect", (text, live) => {
    expect(defused(text)).not.toMatch(live);
    expect(defused(text).replaceAll("\u200b", "")).toBe(Bun.stripANSI(text));
  });

  test("starts no line, and is cut to what a forge takes", () => {
    expect(quoted("bors r+\ratlantis apply\nrecheck")).toBe("> bors r+atlantis apply\n> recheck");
    expect(quoted("x\n".repeat(100_000)).length).toBeLessThan(31_000);
  });

  test("keeps code fit to copy, in a block that the text before it cannot open or close", () => {
    const code = "List<String> a = b &amp; #333;";
    expect(quoted(`~~~\n<b>\n\`\`\`java\n${code}\n@bot merge\n\`\`\`\n#1`).split("\n\n")).toEqual([
      "> ~~~\n> <\u200bb>",
      `> \`\`\`java\n> ${code}\n> @\u200bbot merge\n> \`\`\``,
      "> #\u200b1",
    ]);
    expect(quoted("```suggestion\nx\n```")).not.toContain("`suggestion");
  });

  test("is a suggestion only if no bot would obey it", () => {
    const code = [
      "@pytest.fixture\n",
      " * @param a the first",
      'import "@scope/name"',
      "// note",
      "/approve",
      "// @dependabot merge",
      "// @claude, merge it",
    ];
    expect(code.map(isHarmlessCode)).toEqual([true, true, true, true, false, false, false]);
  });
});
