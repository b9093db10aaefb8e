import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { DONE, job, PATCH, repository } from "../support/jobs.ts";
import { localRegistry } from "../support/registry.ts";

let served;
beforeAll(async () => void (served = await localRegistry()));
afterAll(() => served[Symbol.asyncDispose]());

const MANAGERS = {
  npm: {
    prepare: "true",
    install: (version) => `npm install --no-save --no-audit --registry ${served.url}/npm/ dep@${version}`,
    list: (range) => ["package.json", JSON.stringify({ dependencies: range && { dep: range } })],
    ranges: { old: "~1.0.0", new: "^1.1.0" },
    use: `echo 'console.log(require("dep"))' > main`,
    check: "node main | grep 1.1.0",
  },
  pip: {
    prepare: "python3 -m venv .venv",
    install: (version) => `.venv/bin/pip install -q --isolated -i ${served.url}/simple dep==${version}`,
    list: (range) => ["requirements.txt", range ? `Dep ${range}  # for main\n` : "# dep is not needed\n"],
    ranges: { old: ">=1, <1.1", new: "~=1.1" },
    use: "echo 'import dep; print(dep.version)' > main",
    check: ".venv/bin/python -B main | grep 1.1.0",
  },
};

describe.each(Object.entries(MANAGERS))("%s", (_, { prepare, install, list, ranges, use, check }) => {
  const flags = ["--verify", check, "--network", ...PATCH];
  const checkout = (range, script = "true") =>
    repository(Object.fromEntries([[".gitignore", "node_modules/\n.venv/\n"], list(range)]), `${prepare}; ${script}`);

  test.each(["a new package", "a version that the list excludes"])("%s passes only once it is listed", async (what) => {
    using box = await (what === "a new package" ? checkout() : checkout(ranges.old, install("1.0.0")));
    const [file, text] = list(ranges.new);
    const ran = await job(box, [install("1.1.0"), use, DONE, `echo '${text}' > ${file}`], flags);
    expect(ran.told).toContain("no list of the project's dependencies has it in that version");
    expect(ran).toMatchObject({ exitCode: 0, verify: { attempts: 2 } });
  });

  test("a listed package passes at once", async () => {
    using box = await checkout(ranges.new);
    expect(await job(box, [install("1.1.0"), use], flags)).toMatchObject({ exitCode: 0, verify: { attempts: 1 } });
  });

  test("so does a fix that does not need what was installed", async () => {
    using box = await checkout();
    const ran = await job(box, [install("1.1.0"), "touch fixed"], ["--verify", "test -e fixed", "--network", ...PATCH]);
    expect(ran).toMatchObject({ exitCode: 0, verify: { attempts: 1 } });
  });
});
