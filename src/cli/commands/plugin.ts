import { messageOf, UsageError } from "../../core/errors.ts";
import { extensionsHome } from "../../extensions/discovery.ts";
import { Installer, type UpdatePlan } from "../../extensions/plugin/installer.ts";
import { scaffold } from "../../extensions/plugin/scaffold.ts";
import { sourceName, splitRef } from "../../extensions/plugin/source.ts";
import { type Managed, PluginStore } from "../../extensions/plugin/store.ts";
import { toggle } from "../../job/settings/setting.ts";
import { formatTable } from "../../render/table.ts";
import type { Cli } from "../cli.ts";
import { command, JSON_FLAG } from "../command.ts";

const TIME_LIMIT_MS = 120_000;

function storeOf(cli: Cli): PluginStore {
  return new PluginStore(extensionsHome(cli.env), (message) => cli.notice({ level: "warning", message }));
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
  description: "Install an extension from GitHub",
  example: "phi plugin install acme/greet\nphi plugin install acme/greet@v1.2.3",
  arguments: [{ name: "SOURCE", help: "OWNER/REPO, with @TAG to pin it" }],
  async run({ cli, args: [source = ""] }) {
    const plugin = await installerOf(cli, recoveredStore(cli)).install(source);
    await cli.print(`Installed ${plugin.name} from ${origin(plugin)} in ${plugin.dir}. It runs ${plugin.exec}.`);
    cli.notice({ level: "warning", message: "An extension runs outside the sandbox, with your rights and your keys." });
  },
});

const list = command({
  description: "List your extensions",
  example: "phi plugin list",
  flags: JSON_FLAG,
  async run({ cli, flags }) {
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
    if (plugins.length === 0) return cli.notice({ level: "info", message: "No extensions. Try phi plugin new NAME." });
    const rows = plugins.map(({ name, version, source, path }) => [name, version, source, path]);
    if (cli.stdout.isTTY) return cli.print(formatTable(["Name", "Version", "Source", "Path"], rows));
    return cli.print(rows.map((row) => row.map((cell) => cell.replace(/[\t\n]/g, " ")).join("\t")).join("\n"));
  },
});

const update = command({
  description: "Update one extension, or all that phi installed",
  example: "phi plugin update --check\nphi plugin update greet@latest",
  arguments: [{ name: "NAME", help: "With @TAG to pin it, or @latest to unpin it", optional: true }],
  flags: { check: toggle({ help: "Only say what would be updated" }) },
  async run({ cli, flags, args: [target] }) {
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
        cli.notice({ level: "error", message: `${plugin.name}: ${messageOf(error)}` });
        exitCode = 1;
      }
    }
    return exitCode;
  },
});

const remove = command({
  description: "Delete an extension that phi installed, with its data",
  example: "phi plugin remove greet",
  arguments: [{ name: "NAME", help: "The extension's name, its folder's, or OWNER/REPO" }],
  async run({ cli, args: [name = ""] }) {
    const store = recoveredStore(cli);
    const { dir } = await store.managed(name);
    store.remove(dir);
    await cli.print(`Removed ${dir}.`);
  },
});

const create = command({
  description: "Write a working extension in TypeScript",
  example: "phi plugin new greet",
  arguments: [{ name: "NAME", help: "The name of the extension and of its command" }],
  async run({ cli, args: [name = ""] }) {
    await cli.print(`Wrote ${scaffold(name, recoveredStore(cli))}. Try it: phi run --command '/${name} you'`);
  },
});

export const pluginCommand = command({
  description: "Install, update and write extensions",
  example: "phi plugin install acme/greet\nphi plugin new greet",
  subCommands: {
    install: () => install,
    list: () => list,
    update: () => update,
    remove: () => remove,
    rm: () => remove,
    new: () => create,
  },
});
