import type { ApprovalHandler, ApprovalPolicy, Denial } from "../core/approval.ts";
import type { Notice } from "../core/events.ts";
import type { Hooks, RunContext } from "../core/hooks.ts";
import type { Masker } from "../core/masking.ts";
import type { Workspace } from "../core/workspace.ts";
import { once } from "../util/async.ts";
import { UsageError } from "../util/errors.ts";
import { localWorkspace } from "../workspace/local.ts";
import type { Background } from "./background.ts";
import { type GuardDeps, GuardedWorkspace } from "./guarded-workspace.ts";
import { parseHost } from "./network/hosts.ts";
import { Approvals } from "./permissions/approvals.ts";
import { approveToolCall } from "./permissions/approve-call.ts";
import { isWider, type Mode, type PermissionOptions, PermissionRules } from "./permissions/permission-rules.ts";
import { hasSandbox } from "./sandbox/backends.ts";
import { parsePorts } from "./sandbox/profile.ts";
import type { Sandbox } from "./sandbox/sandbox.ts";
import { filterEnv } from "./secrets/environment.ts";
import { Secrets } from "./secrets/secrets.ts";

export interface SafetyOptions extends Omit<PermissionOptions, "tempDir" | "confines"> {
  /** Lets sandboxed commands use the network. */
  network?: boolean;
  /** Hosts that sandboxed commands may reach through a proxy, as `NAME`, `*.NAME` or `NAME:PORT`. */
  allowHosts?: readonly string[];
  /** Ports of this machine that sandboxed commands may connect to, as `N` or `N-M`. */
  allowPorts?: readonly string[];
  /** Puts the commands' servers on this machine's loopback, where another sandbox reaches them with `allowPorts`. */
  sharesLoopback?: boolean;
  /** Variables that commands get although they look like secrets. */
  passEnv?: readonly string[];
  /** Variables that count as secrets whatever their names, as those that are meant for `--setup` alone. */
  setupEnv?: readonly string[];
  /** Values to mask besides those in the environment and in git's config. */
  secrets?: readonly string[];
  /** An earlier workspace's temporary folder, so that commands find the packages that were fetched there. */
  tempDir?: string;
  /** Runs each command in its turn, where those of several jobs would collide on ports. */
  commandQueue?: GuardDeps["commandQueue"];
  /** Asks for approval of further calls. */
  policy?: ApprovalPolicy;
  /** Without it, a call that needs approval is denied. */
  approve?: ApprovalHandler;
  /** An executor to use in place of this machine and its sandbox. Rules and masking still apply. */
  workspace?: Workspace;
}

export interface Safety extends Masker {
  readonly workspace: Workspace;
  /** To be registered last, so that they judge a call as other hooks have left it. */
  readonly hooks: Hooks;
  readonly mode: Mode;
  setMode(mode: Mode): void;
  /** The calls denied since the last take because nobody could approve them. */
  takeDenials(): Denial[];
  /** The names of the variables that commands do not get. */
  withheldEnv(): string[];
  forgetApprovals(): void;
  /** From now on, what commands leave running outlives its run. `notice` gets what there is to say between runs. */
  keepProcesses(notice: (notice: Notice) => void): Promise<void>;
  /** Ends what commands left running, unless that is to be kept. */
  afterRun(): Promise<void>;
  /** Throws a `UsageError` if no command could run without a person's approval. */
  assertShellUsable(): void;
  /** Starts the sandbox in the background, for a job that is sure to run a command. */
  warmUp(): void;
}

/** Modes, rules, approvals, the sandbox and masking for one job. It looks at no file until a call needs that. */
export function createSafety(options: SafetyOptions): Safety {
  const { cwd, namespace } = options;
  const { env, withheld, secrets: inEnv } = filterEnv(options.env, options.passEnv, options.setupEnv);
  const secrets = new Secrets();
  const added = new Set<string>();
  const addSecret = (value: string): void => {
    if (added.has(value)) return;
    added.add(value);
    secrets.add({ name: "secret", value });
    // The config may take a key from a variable whose name does not give it away.
    for (const name of secrets.mask(value) === value ? [] : Object.keys(env)) {
      if (env[name]?.trim() !== value || options.passEnv?.includes(name)) continue;
      delete env[name];
      withheld.push(name);
    }
  };
  for (const secret of inEnv) secrets.add(secret);
  options.secrets?.forEach(addSecret);
  const loadSecrets = once(async () => {
    const { checkoutSecrets } = await import("./credentials/checkout-secrets.ts");
    const { registryLogins } = await import("./credentials/registry-logins.ts");
    const logins = await registryLogins(options);
    for (const secret of [...(await checkoutSecrets(options)), ...logins.secrets]) secrets.add(secret);
    // Where its config refers to a variable that is not set, Yarn refuses to start and pnpm ignores the whole file.
    for (const name of logins.variables) if (withheld.includes(name)) env[name] ??= "";
  });

  const hosts = (options.allowHosts ?? []).map(parseHost);
  const ports = (options.allowPorts ?? []).map(parsePorts);
  const sandboxed = once(() => !options.workspace && hasSandbox(options));
  const base = options.workspace ?? localWorkspace({ cwd, env, tempDir: options.tempDir, namespace });
  const permissions = new PermissionRules({
    ...options,
    cwd: base.cwd,
    tempDir: () => base.tempDir(),
    // A custom executor is trusted to confine commands, but cannot be told to keep them from writing.
    confines: (mode) => (options.workspace ? mode !== "read-only" : sandboxed()),
  });
  const { policies = [] } = options;
  const approve = policies.some(({ allow }) => allow) ? undefined : options.approve;
  const denials = new Map<string, Denial>();
  const onDenial = (denial: Denial): void => void denials.set(`${denial.tool} ${denial.flag}`, denial);
  const approvals = new Approvals(approve);
  const noted = new Set<string>();
  let latestRun: RunContext | undefined;
  let background: Background | undefined;
  const onNote = (note: string): void => {
    if (background?.isBetweenRuns) return background.notice({ level: "warning", message: secrets.mask(note) });
    if (!noted.has(note)) latestRun?.notice("warning", note);
    noted.add(note);
  };
  const openSandbox = async (): Promise<Sandbox> => {
    const { Sandbox } = await import("./sandbox/sandbox.ts");
    return new Sandbox({
      cwd,
      env: options.env,
      addDirs: options.addDirs,
      namespace,
      filesystem: permissions.filesystem,
      ports,
      hosts,
      sharesLoopback: options.sharesLoopback,
      base,
      onNote,
    });
  };
  const guard = new GuardedWorkspace({
    ...{ base, namespace, permissions, secrets, onDenial, onNote },
    loadSecrets,
    commandQueue: options.commandQueue,
    withheldLogins: () => withheld.filter((name) => name in env),
    network: options.network ?? false,
    offline: policies.some(({ network }) => network === false),
    attended: approve !== undefined,
    openSandbox: () => (sandboxed() ? openSandbox() : undefined),
  });
  const deps = { permissions, policy: options.policy, approvals, guard, secrets, onDenial };

  return {
    workspace: guard.workspace,
    hooks: {
      subAgents: true,
      onStart(run) {
        if (run.parentLoopId) return undefined;
        latestRun = run;
        return background?.beforeRun();
      },
      // While the run can still report what has to be restored.
      onStop: (_summary, run) => (run.parentLoopId || background ? undefined : guard.endRun()),
      async gateTool(pending, run) {
        await loadSecrets();
        return approveToolCall(pending, run, deps);
      },
    },
    get mode() {
      return permissions.mode;
    },
    setMode(mode) {
      // A process keeps the rights that it was started with.
      if (isWider(permissions.mode, mode)) void background?.end();
      permissions.mode = mode;
    },
    mask: (text) => secrets.mask(text),
    maskData: (data) => secrets.maskData(data),
    maskStream: () => secrets.maskStream(),
    addSecret,
    takeDenials() {
      const taken = [...denials.values()];
      denials.clear();
      return taken;
    },
    withheldEnv: () => withheld.toSorted(),
    forgetApprovals: () => approvals.forget(),
    async keepProcesses(notice) {
      background = new (await import("./background.ts")).Background(guard, notice);
    },
    afterRun: async () => (background ? background.afterRun() : guard.endRun()),
    warmUp: () => guard.warmUp(),
    assertShellUsable() {
      const mayRunUnconfined = permissions.mode === "workspace" && !permissions.policyAgainst("full");
      if (
        permissions.mode === "full" ||
        options.workspace ||
        (mayRunUnconfined && permissions.hasAllowRule("bash")) ||
        sandboxed()
      ) {
        return;
      }
      throw new UsageError(
        "This machine has no sandbox for the shell: install bubblewrap, pass --mode full to do without one, or leave bash out of --tools.",
      );
    },
  };
}
