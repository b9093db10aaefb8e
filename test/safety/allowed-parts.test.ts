import { expect, test } from "bun:test";
import { symlinkSync } from "node:fs";
import { PermissionRules } from "../../src/safety/permissions/permission-rules.ts";
import { call, modelServer, say } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";

const CASES = {
  allowedByRule: [
    ...["pnpm add a 2>&1 | tail -20", "cd web && pnpm add a", "cd WORKSPACE/web && pnpm add a | head -n 5"],
    ...["pnpm add a | grep -iE 'warn|error' | sort -u | wc -l", 'pnpm add a; echo "exit $?"', "pnpm add a || true"],
  ],
  allowedByMode: [
    ...["pnpm add a | tail -20 notes", "pnpm add a | tail 20", "pnpm add a | sort -o x", "pnpm add a | grep -r key"],
    ...["pnpm add a | grep key notes", "pnpm add a | grep *", "pnpm add a; echo $(touch x)", "pnpm add a | tee x"],
    ...["cd .. && pnpm add a", "cd out && pnpm add a", "cd - && pnpm add a", "cd web; cd out; pnpm add a", "tail -1"],
  ],
};

test.each(Object.entries(CASES).flatMap(([status, commands]) => commands.map((command) => [command, status])))(
  "with a rule for pnpm add, %j is %s",
  async (command, status) => {
    using box = project({ "web/a": "" });
    symlinkSync(box.home.dir, box.path("out"));
    const options = { cwd: box.dir, env: box.env, tempDir: () => "/no-temp", confines: () => true };
    const rules = new PermissionRules({ ...options, allow: ["bash(pnpm add *)"] });
    expect(await rules.judgeCommand(command.replace("WORKSPACE", box.dir), "bash")).toEqual({ status });
  },
);

test("an allowed command keeps the network through cd and tail, and a real miss names the part with no rule", async () => {
  using registry = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response("fetched") });
  const get = `python3 -c "import urllib.request as r; print(r.urlopen('${registry.url}').read().decode())"`;
  const steps = [`cd web && ${get} 2>&1 | tail -20`, `touch a && ${get} 2>&1 | tail -20`];
  await using server = modelServer([...steps.map((command) => call("bash", { command })), say("Done")]);
  using box = project({ "web/a": "" }, server.env());
  await box.phi(["run", "--allow", "bash(python3 *)", "go"]);
  expect(server.requests[1].lastResult).toBe("fetched\n[Exit code 0]");
  expect(server.requests[2].lastResult).toContain("(bash(python3 *)) did not apply, because none matches `touch a`");
});
