import { describe, expect, test } from "bun:test";
import { job, ONE_ATTEMPT, PATCH, PLACES, repository } from "../../support/jobs.ts";

const FILES = {
  ".gitignore": "node_modules/\n",
  "main.sh": "cat node_modules/dep/lib/answer\n",
  "test.sh": '[ "$(sh main.sh)" = right ] && [ -e node_modules/dep/lib/1 ]\n',
};
const INSTALL = "mkdir -p node_modules/dep/lib; cd node_modules/dep/lib; touch $(seq 600); echo wrong > answer";
const FLAGS = ["--verify", "sh test.sh", ...ONE_ATTEMPT, ...PATCH];
/** No word of the command names the folder, so phi cannot save its files beforehand. */
const inLib = (script) => `touch note; cd node_*/d*/l*; ${script}`;

const TRIES = { flags: ["--tries", "2"] };

describe.each(Object.entries({ ...PLACES, "in a try": TRIES }))("%s", (_, place) => {
  test.concurrent.each([
    "echo right > answer",
    "touch -r answer time; echo right > answer; touch -r time answer",
    "echo right > other; ln -sf other answer",
    "cd ..; mv lib old; mkdir lib; touch lib/1; echo right > lib/answer",
    "cd ..; rm -r lib; mkdir lib; touch lib/1; echo right > lib/answer",
    "echo right > new; echo 'cat node_modules/dep/lib/new' > ../../../main.sh",
  ])("a fix in a large ignored folder does not pass: %s", async (script) => {
    using box = await repository(FILES, INSTALL);
    const ran = await job(box, [inLib(script), "sh test.sh"], FLAGS, place);
    expect(ran.requests[2].lastResult).toBe("[Exit code 0]");
    expect(ran.exitCode).toBe(4);
  });

  test.concurrent("a right fix passes, whatever else the model did there", async () => {
    using box = await repository(FILES, INSTALL);
    const steps = [inLib("rm 2; echo x > 3; mkdir cache; touch cache/a"), "echo 'echo right' > main.sh"];
    expect(await job(box, steps, FLAGS, place)).toMatchObject({ exitCode: 0, changed: ["main.sh", "note"] });
  });
});
