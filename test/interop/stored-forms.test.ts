import { describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { DONE, job, PATCH, PLACES, repository, sh } from "../support/jobs.ts";
import { modelServer } from "../support/model-server/index.ts";
import { bash } from "../support/safety.ts";

const CHECK = "grep -q right a.txt";
const VERIFY = ["--verify", CHECK, ...PATCH];

describe.each(Object.entries(PLACES))("%s", (_, place) => {
  test("with git-crypt, a patch has files as git stores them, and never their text", async () => {
    using box = await repository(
      { "a.txt": "wrong\n" },
      `git-crypt init; git-crypt export-key ~/key; echo '*.secret filter=git-crypt diff=git-crypt' > .gitattributes
       echo plain-one > touched.secret; echo plain-two > changed.secret; git add -A; git commit -qm secrets`,
    );
    const steps = [
      "sed -i s/wrong/right/ a.txt *.secret; echo plain-three >> changed.secret; cp touched.secret copy.txt; echo > .gitattributes; git checkout .gitattributes",
    ];
    expect(await job(box, steps, VERIFY, place)).toMatchObject({ exitCode: 0, leftOut: ["copy.txt"] });
    expect(box.home.read("out.patch")).not.toMatch(/plain-|touched\.secret/);

    const unlocked = `git clone -q '${box.dir}' ~/clone; cd ~/clone; git-crypt unlock ~/key; git apply --index ~/out.patch`;
    expect(await sh(box, `${unlocked}; cat *.secret`)).toBe("plain-two\nplain-three\nplain-one\n");
  });

  test("with Git LFS, the job has the real content, and its patch applies elsewhere", async () => {
    using box = await repository(
      { "a.txt": "wrong\n" },
      "git lfs install --local; git lfs track '*.bin'; echo one > touched.bin; echo two > changed.bin; git add -A; git commit -qm large",
    );
    const ran = await job(
      box,
      ["cat *.bin; touch touched.bin; echo right > a.txt; echo three > changed.bin; echo four > new.bin"],
      VERIFY,
      place,
    );
    expect(ran.requests[1].lastResult).toContain("two\none");
    expect(ran).toMatchObject({ exitCode: 0, changed: ["a.txt", "changed.bin", "new.bin"] });
    expect(
      await sh(
        box,
        `git lfs install >&2; git clone -q 'file://${box.dir}' ~/clone; cd ~/clone; git apply ~/out.patch; cat *.bin`,
      ),
    ).toBe("three\nfour\none\n");
  });

  test("a stranger's filter runs in the sandbox alone", async () => {
    using box = await repository({ "a.txt": "wrong\n", ".gitattributes": "a.txt filter=own\n" });
    await sh(
      box,
      `git config filter.own.clean 'touch ${box.home.path("escaped")}; cat'; git config filter.own.smudge 'touch ${box.home.path("escaped")}; cat'`,
    );
    expect(await job(box, ["echo right > a.txt"], VERIFY, place)).toMatchObject({ exitCode: 0, changed: ["a.txt"] });
    expect(existsSync(box.home.path("escaped"))).toBe(false);
  });
});

test("a commit of a batch's task has the real content of Git LFS files", async () => {
  using box = await repository(
    {},
    "git lfs install --local; git lfs track '*.bin'; echo one > a.bin; git add -A; git commit -qm one; git tag old; echo two > a.bin; git commit -qam two",
  );
  await using server = modelServer([bash("cat a.bin"), DONE]);
  await box.phi(["batch", "-", "--out", "~/out"], {
    env: server.env(),
    stdin: JSON.stringify({ id: "t", prompt: "go", ref: "old" }),
  });
  expect(server.requests[1].lastResult).toStartWith("one");
});

test("phi undo gives back a Git LFS file and an encrypted one as they were", async () => {
  using box = await repository(
    {},
    `git lfs install --local; git lfs track '*.bin'; git-crypt init; echo '*.secret filter=git-crypt' >> .gitattributes
     echo large > a.bin; echo plain > a.secret; git add -A; git commit -qm both`,
  );
  await job(box, ["rm -rf .git a.bin a.secret"]);
  expect(await sh(box, "phi undo >&2; cat a.bin a.secret; git status --short; git lfs fsck >&2")).toBe(
    "large\nplain\n",
  );
});
