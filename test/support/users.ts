import { describe } from "bun:test";
import { project } from "./phi.ts";
import { runSteps, underEach } from "./safety.ts";

export const NOBODY = 65_534;

const quoted = (word) => `'${word.replaceAll("'", "'\\''")}'`;

export const IS_ROOT = process.getuid() === 0;

/** The start of a command line that runs the rest as an ordinary user. */
export const AS_NOBODY = ["setpriv", `--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups"];

/**
 * Runs `define` under both sandboxes as on Linux 6.8, as the present user and, if that is root, as an ordinary one too. It gets
 * `checkout` and `run`, which stand for `project` and `runSteps`.
 */
export function underEachAsEach(define) {
  underEach(["bubblewrap:4", "landlock:4"], (kind) => {
    const checkout = (files = {}, env = {}) => project(files, { PHI_SANDBOX: kind, ...env });
    describe("as this user", () => define({ kind, checkout, run: runSteps }));
    describe.skipIf(!IS_ROOT)("as an ordinary user", () => {
      async function run(box, steps, flags = [], options = {}) {
        await box.shell(`chown -R ${NOBODY}:${NOBODY} . ~`);
        try {
          return await runSteps(box, steps, flags.map(quoted), { ...options, launcher: AS_NOBODY.join(" ") });
        } finally {
          await box.shell("chown -R 0:0 . ~");
        }
      }
      define({ kind, checkout, run });
    });
  });
}
