import { call, modelServer, say } from "./model-server/index.ts";
import { project } from "./phi.ts";

/** Each place that a job can work in: the flags and the environment that choose it. */
export const PLACES = {
  "in place": { flags: [], env: {} },
  "in a mounted copy": { flags: ["--worktree"], env: {} },
  "in a plain copy": { flags: ["--worktree"], env: { PHI_COPY: "plain" } },
};

export const write = (path, content) => call("write", { path, content });
export const DONE = say("Done.");

/** A project with one commit. `prepare` is a script to run after that. */
export async function repository(files, prepare = "", env = {}) {
  const box = project(files, env);
  box.commit();
  if (prepare) await sh(box, prepare);
  return box;
}

/** Runs a script that must succeed, and returns its output. */
export async function sh(box, script) {
  const { exitCode, stdout, stderr } = await box.shell(`set -e; ${script}`);
  if (exitCode !== 0) throw new Error(`${script}\n${stdout}${stderr}`);
  return stdout;
}

/** Runs a job whose model takes these steps, of which a string is a command, and then says that it is done. */
export async function job(box, steps, flags = [], { flags: more = [], env = {} } = {}) {
  await using server = modelServer((request, index) => {
    const step = steps[index] ?? DONE;
    return typeof step === "string"
      ? call("bash", { command: step })
      : typeof step === "function"
        ? step(request)
        : step;
  });
  const { result, stderr, events } = await box.phi(["run", "--json", ...flags, ...more, "go"], {
    env: { ...server.env(), ...env },
  });
  return {
    ...result,
    stderr,
    events,
    requests: server.requests,
    told: JSON.stringify(server.requests.at(-1)?.body ?? ""),
  };
}

/** Whether a command passes in a fresh clone with `~/out.patch` applied. */
export async function passesInClone(box, command, cloneFlags = "") {
  const clone = `cd ~ && rm -rf clone && git -c protocol.file.allow=always clone -q ${cloneFlags} '${box.dir}' clone && cd clone`;
  await sh(box, `${clone} && git apply --allow-empty ~/out.patch`);
  return (await box.shell(`cd ~/clone && ${command}`)).exitCode === 0;
}

export const PATCH = ["--patch", "~/out.patch"];
export const ONE_ATTEMPT = ["--verify-attempts", "1"];
