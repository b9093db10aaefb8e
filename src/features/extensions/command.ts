import type { Cli } from "../../command/cli.ts";
import { command, JSON_FLAG } from "../../command/command.ts";
import { formatTable } from "../../render/table.ts";
import { toggle } from "../../settings/setting.ts";
import { messageOf, UsageError } from "../../util/errors.ts";
import { extensionsHome } from "./discovery.ts";
import { Installer, type UpdatePlan } from "./install/installer.ts";
import { scaffold } from "./install/scaffold.ts";
import { sourceName, splitRef } from "./install/source.ts";
import { type Managed, PluginStore } from "./install/store.ts";

const TIME_LIMIT_MS = 120_000;

function storeOf(cli: Cli): PluginStore {
  return new PluginStore(extensionsHome(cli.env), cli.log.warn);
}

function recoveredStore(cli: Cli): PluginStore {
  const store = storeOf(cli);
  store.recover();
  return store;
}

function installerOf(cli: Cli, store: PluginStore): Installer {
  return new Installer(store, {
    env: cli.env,
    signal: AbortSignal.any([cli.signal, AbortSignal.timeout(TIME_LIMIT_MS)]),
  });
}

function origin({ record }: Managed): string {
  return record.release_tag ? `release ${record.release_tag}` : `a clone of ${sourceName(record.spec)}`;
}

function describePlan({ plugin, release, status }: UpdatePlan): string {
  if (status === "current") return `${plugin.name}: up to date (${plugin.record.release_tag})`;
  if (status === "available") return `${plugin.name}: update available -> ${release?.tag}`;
  return `${plugin.name}: no release to compare with; phi plugin update clones it again`;
}

const install = command({
  meta: { description: "Install an extension from GitHub" },
  example: "phi plugin install acme/greet\nphi plugin install acme/greet@v1.2.3",
  args: { source: { type: "positional", description: "OWNER/REPO, with @TAG to pin it", required: true } },
  async run({ args: { source }, data: { cli } }) {
    const plugin = await installerOf(cli, recoveredStore(cli)).install(source);
    await cli.print(`Installed ${plugin.name} from ${origin(plugin)} in ${plugin.dir}. It runs ${plugin.exec}.`);
    cli.log.warn("An extension runs outside the sandbox, with your rights and your keys.");
  },
});

const list = command({
  meta: { description: "List your extensions" },
  example: "phi plugin list",
  flags: JSON_FLAG,
  async run({ data: { cli, flags } }) {
    const plugins = (await storeOf(cli).list()).map(({ name, version, description, enabled, record, dir }) => ({
      name,
      version: record?.release_tag ?? version,
      source: record?.source ?? "manual",
      path: dir,
      enabled,
      description,
      repository: record && sourceName(record.spec),
    }));
    if (flags.json) return cli.printJson(plugins);
    if (plugins.length === 0) return cli.log.info("No extensions. Try phi plugin new NAME.");
    const rows = plugins.map(({ name, version, source, path }) => [name, version, source, path]);
    if (cli.stdout.isTTY) return cli.print(formatTable(["Name", "Version", "Source", "Path"], rows));
    return cli.print(rows.map((row) => row.map((cell) => cell.replace(/[\t\n]/g, " ")).join("\t")).join("\n"));
  },
});

const update = command({
  meta: { description: "Update one extension, or all that phi installed" },
  example: "phi plugin update --check\nphi plugin update greet@latest",
  args: { name: { type: "positional", description: "With @TAG to pin it, or @latest to unpin it", required: false } },
  flags: { check: toggle({ help: "Only say what would be updated" }) },
  async run({ args: { name: target }, data: { cli, flags } }) {
    const store = flags.check ? storeOf(cli) : recoveredStore(cli);
    const { name, ref } = splitRef(target ?? "");
    const plugins = target ? [await store.managed(name)] : await store.allManaged();
    if (plugins.length === 0) throw new UsageError("phi has installed no extension. See phi plugin install --help.");
    let exitCode = 0;
    for (const plugin of plugins) {
      try {
        const installer = installerOf(cli, store);
        const plan = await installer.plan(plugin, ref);
        const updated = !flags.check && (await installer.update(plan));
        const changed = updated && plan.status !== "current";
        await cli.print(changed ? `${plugin.name}: updated to ${origin(updated)}` : describePlan(plan));
      } catch (error) {
        cli.signal.throwIfAborted();
        cli.log.error(`${plugin.name}: ${messageOf(error)}`);
        exitCode = 1;
      }
    }
    return exitCode;
  },
});

const remove = command({
  meta: { description: "Delete an extension that phi installed, with its data" },
  example: "phi plugin remove greet",
  args: {
    name: { type: "positional", description: "The extension's name, its folder's, or OWNER/REPO", required: true },
  },
  async run({ args: { name }, data: { cli } }) {
    const store = recoveredStore(cli);
    const { dir } = await store.managed(name);
    store.remove(dir);
    await cli.print(`Removed ${dir}.`);
  },
});

const create = command({
  meta: { description: "Write a working extension in TypeScript" },
  example: "phi plugin new greet",
  args: { name: { type: "positional", description: "The name of the extension and of its command", required: true } },
  async run({ args: { name }, data: { cli } }) {
    await cli.print(`Wrote ${scaffold(name, recoveredStore(cli))}. Try it: phi run --command '/${name} you'`);
  },
});

export const pluginCommand = command({
  meta: { description: "Install, update and write extensions" },
  example: "phi plugin install acme/greet\nphi plugin new greet",
  subCommands: { install, list, update, remove, rm: remove, new: create },
});
