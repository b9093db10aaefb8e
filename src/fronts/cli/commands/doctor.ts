import { statSync } from "node:fs";
import { BACKENDS } from "../../../../providers/backends.ts";
import { builtIn, firstSet } from "../../../../providers/model.ts";
import { InstructionLoader } from "../../../agent/instructions.ts";
import { command, JSON_FLAG } from "../../../command/command.ts";
import type { JobEnvironment } from "../../../job/feature.ts";
import { chooseModel } from "../../../job/model.ts";
import { formatTable } from "../../../render/table.ts";
import { type Finding, gitFindings, sandboxFindings, secretFindings } from "../../../safety/diagnosis.ts";
import { createSafety } from "../../../safety/index.ts";
import { denyAll } from "../../../safety/permissions/approvals.ts";
import { CONFIG_SETTINGS } from "../../../settings/core.ts";
import type { Settings, SettingsLayer } from "../../../settings/index.ts";
import { loadSettings } from "../../../settings/load.ts";
import { locateProject } from "../../../settings/project.ts";
import { reviewTrust } from "../../../settings/trust.ts";
import { messageOf } from "../../../util/errors.ts";
import { phiHome } from "../../../util/folders.ts";
import { listPaths } from "../../../util/paths.ts";
import type { Awaitable } from "../../../util/types.ts";
import { VERSION } from "../../../util/version.ts";

type Check = Finding & { name: string };

async function check(name: string, examine: () => Awaitable<Finding[]>): Promise<Check[]> {
  const findings = await Promise.try(examine).catch((error: unknown): Finding[] => [
    { status: "problem", detail: messageOf(error) },
  ]);
  return findings.map((finding) => ({ name, ...finding }));
}

function trustFindings({ cwd, isolated, trust }: Settings, { env }: JobEnvironment): Finding[] {
  const { dir, phiDir, mcpFile } = locateProject(cwd, env);
  if (isolated || !(phiDir || mcpFile)) return [{ status: "ok", detail: "The project has nothing to load" }];
  const { known, changed } = trust ? { known: true, changed: [] } : reviewTrust(dir, env);
  if (changed.length === 0) return [{ status: "ok", detail: `${dir} is trusted` }];
  const stopsRuns = phiDir && changed.some((name) => name.startsWith(".phi/"));
  const detail = `${known ? "Changed since it was trusted" : "Not trusted"}: ${listPaths(changed)} in ${dir}`;
  return [
    {
      status: stopsRuns ? "problem" : "warning",
      detail,
      fix: "Read them and run phi trust, or pass --trust or --isolated",
    },
  ];
}

/** Names the variables that are set, never their values, and asks no service. */
function credentialFindings({ providers, apiKey }: Settings, { env }: JobEnvironment): Finding[] {
  const found = [
    ...Object.keys(BACKENDS).flatMap((name) => firstSet(builtIn(name)?.keyVariables ?? [], env) ?? []),
    ...(apiKey ? [env.PHI_API_KEY ? "PHI_API_KEY" : "apiKey in the config"] : []),
    ...Object.entries(providers).flatMap(([name, entry]) =>
      entry.apiKey || entry.tokenCommand ? `providers.${name}` : [],
    ),
  ];
  return [{ status: "ok", detail: [...new Set(found)].join(", ") || "None found" }];
}

async function modelFindings(settings: Settings, environment: JobEnvironment): Promise<Finding[]> {
  // A window of our own, so that no local server is asked for its.
  const { model } = await chooseModel({ ...settings, contextWindow: 1 }, environment);
  return [{ status: "ok", detail: `${model.provider}/${model.id}` }];
}

async function instructionFindings(settings: Settings, { env }: JobEnvironment): Promise<Finding[]> {
  const { workspace } = createSafety({ ...settings, env });
  await using _open = { [Symbol.asyncDispose]: async () => workspace.dispose() };
  const files = await new InstructionLoader(workspace).atStart();
  if (files.length === 0) return [{ status: "ok", detail: "No AGENTS.md or the like" }];
  return files.map(({ name, text, reason, problem }) => ({
    status: problem ? "warning" : "ok",
    detail: text ? `Loaded ${name}` : `Left out ${name}. ${reason}`,
  }));
}

function homeFindings({ env }: JobEnvironment): Finding[] {
  const home = phiHome(env);
  const stats = statSync(home, { throwIfNoEntry: false });
  if (!stats || (stats.isDirectory() && !(stats.mode & 0o002))) return [{ status: "ok", detail: home }];
  return [
    stats.isDirectory()
      ? { status: "problem", detail: `Anybody may write in ${home}`, fix: `chmod o-w ${home}` }
      : { status: "problem", detail: `${home} is not a folder`, fix: "Set PHI_HOME to a folder" },
  ];
}

/** Goes on where a run would stop: without the project if it is not trusted, and without any config that is broken. */
async function examine(flags: SettingsLayer, environment: JobEnvironment): Promise<Check[]> {
  let settings = await loadSettings({ isolated: true }, { ...environment, env: {} });
  const config = await check("config", async () => {
    const person = { approve: denyAll, confirm: async () => false, status() {}, submit() {} };
    settings = await loadSettings(flags, { ...environment, person });
    return [{ status: "ok", detail: settings.configFiles.join(", ") || "No config file" }];
  });
  const place = { cwd: settings.cwd, env: environment.env, addDirs: settings.addDirs };
  const others = await Promise.all([
    check("trust", () => trustFindings({ ...settings, isolated: !!flags.isolated, trust: !!flags.trust }, environment)),
    check("policy", () => (settings.policies ?? []).map(({ file }) => ({ status: "ok", detail: file }))),
    check("credentials", () => credentialFindings(settings, environment)),
    check("model", () => modelFindings(settings, environment)),
    check("sandbox", () => sandboxFindings(place, settings.mode)),
    check("secrets", () => secretFindings(place, settings.passEnv)),
    check("git", () => gitFindings(place)),
    check("instructions", () => (flags.isolated ? [] : instructionFindings(settings, environment))),
    check("home", () => homeFindings(environment)),
  ]);
  return [...config, ...others.flat()];
}

export const doctorCommand = command({
  meta: { description: "Check the sandbox, credentials, config and trust, and say how to mend each problem" },
  example: "phi doctor\nphi doctor --json",
  flags: { ...JSON_FLAG, ...CONFIG_SETTINGS },
  async run({
    data: {
      cli,
      flags: { json, ...flags },
    },
  }): Promise<number> {
    const checks = await examine(flags, cli.environment({ notice() {} }));
    const ok = checks.every(({ status }) => status !== "problem");
    const rows = checks.flatMap(({ name, status, detail, fix }) =>
      [...detail.split("\n"), ...(fix ? [`Fix: ${fix}`] : [])].map((line, index) =>
        index ? ["", "", line] : [name, status, line],
      ),
    );
    await (json
      ? cli.printJson({ version: VERSION, ok, checks })
      : cli.print(formatTable(["CHECK", "STATUS", "DETAIL"], rows)));
    return ok ? 0 : 1;
  },
});
