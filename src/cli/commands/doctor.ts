import { statSync } from "node:fs";
import { BACKENDS } from "../../../providers/backends.ts";
import { builtIn, firstSet } from "../../../providers/model.ts";
import { messageOf } from "../../core/errors.ts";
import { phiHome } from "../../core/files.ts";
import type { Awaitable } from "../../core/types.ts";
import { VERSION } from "../../core/version.ts";
import type { JobHost } from "../../job/host.ts";
import { chooseModel } from "../../job/model.ts";
import { locateProject } from "../../job/project.ts";
import { CONFIG_SETTINGS } from "../../job/settings/config.ts";
import type { Settings, SettingsLayer } from "../../job/settings/index.ts";
import { loadSettings } from "../../job/settings/load.ts";
import { reviewTrust } from "../../job/trust.ts";
import { formatTable } from "../../render/table.ts";
import { denyAll } from "../../safety/approvals.ts";
import { type Finding, gitFindings, sandboxFindings, secretFindings } from "../../safety/diagnosis.ts";
import { listPaths } from "../../workspace/paths.ts";
import { command, JSON_FLAG } from "../command.ts";

type Check = Finding & { name: string };

async function check(name: string, examine: () => Awaitable<Finding[]>): Promise<Check[]> {
  const findings = await Promise.try(examine).catch((error: unknown): Finding[] => [
    { status: "problem", detail: messageOf(error) },
  ]);
  return findings.map((finding) => ({ name, ...finding }));
}

function trustFindings({ cwd, isolated, trust }: Settings, { env }: JobHost): Finding[] {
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
function credentialFindings({ providers, apiKey }: Settings, { env }: JobHost): Finding[] {
  const found = [
    ...Object.keys(BACKENDS).flatMap((name) => firstSet(builtIn(name)?.keyVariables ?? [], env) ?? []),
    ...(apiKey ? [env.PHI_API_KEY ? "PHI_API_KEY" : "apiKey in the config"] : []),
    ...Object.entries(providers).flatMap(([name, entry]) =>
      entry.apiKey || entry.tokenCommand ? `providers.${name}` : [],
    ),
  ];
  return [{ status: "ok", detail: [...new Set(found)].join(", ") || "None found" }];
}

async function modelFindings(settings: Settings, host: JobHost): Promise<Finding[]> {
  // A window of our own, so that no local server is asked for its.
  const { model } = await chooseModel({ ...settings, contextWindow: 1 }, host);
  return [{ status: "ok", detail: `${model.provider}/${model.id}` }];
}

function homeFindings({ env }: JobHost): Finding[] {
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
async function examine(flags: SettingsLayer, host: JobHost): Promise<Check[]> {
  let settings = await loadSettings({ isolated: true }, { ...host, env: {} });
  const config = await check("config", async () => {
    const person = { approve: denyAll, confirm: async () => false, status() {}, submit() {} };
    settings = await loadSettings(flags, { ...host, person });
    return [{ status: "ok", detail: settings.configFiles.join(", ") || "No config file" }];
  });
  const place = { cwd: settings.cwd, env: host.env, addDirs: settings.addDirs };
  const others = await Promise.all([
    check("trust", () => trustFindings({ ...settings, isolated: !!flags.isolated, trust: !!flags.trust }, host)),
    check("credentials", () => credentialFindings(settings, host)),
    check("model", () => modelFindings(settings, host)),
    check("sandbox", () => sandboxFindings(place, settings.mode)),
    check("secrets", () => secretFindings(place, settings.passEnv)),
    check("git", () => gitFindings(place)),
    check("home", () => homeFindings(host)),
  ]);
  return [...config, ...others.flat()];
}

export const doctorCommand = command({
  description: "Check the sandbox, credentials, config and trust, and say how to mend each problem",
  example: "phi doctor\nphi doctor --json",
  flags: { ...JSON_FLAG, ...CONFIG_SETTINGS },
  async run({ cli, flags: { json, ...flags } }): Promise<number> {
    const checks = await examine(flags, cli.host({ notice() {} }));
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
