import { resolve } from "node:path";
import { command, type Command, JSON_FLAG } from "../../command/command.ts";
import { formatTable } from "../../render/table.ts";
import type { AllSettings } from "../../settings/index.ts";
import { workingDirectory } from "../../settings/load.ts";
import { messageOf, UsageError } from "../../util/errors.ts";
import { readUserText } from "../../util/files.ts";
import { didYouMean } from "../../util/validation.ts";
import { listTasks } from "./discovery.ts";
import { readTask } from "./task.ts";

export const tasksCommand = ({ cwd, isolated }: AllSettings): Command =>
  command({
    meta: { description: "List the tasks that /NAME runs, or print one" },
    example: "phi tasks\nphi tasks triage > .phi/tasks/label.md",
    args: { name: { type: "positional", description: "The task to print", required: false } },
    flags: { cwd, isolated, ...JSON_FLAG },
    async run({ args: { name }, data: { cli, flags } }) {
      const source = cli.environment();
      const place = { cwd: workingDirectory(resolve(cli.cwd, flags.cwd ?? ".")), isolated: flags.isolated ?? false };
      const tasks = listTasks(place, cli.env);
      if (name) {
        const names = tasks.map((task) => task.name);
        const wanted = tasks.find((task) => task.name === name.replace(/^\//, ""));
        if (!wanted) throw new UsageError(`There is no task ${name}.${didYouMean(name, names)}`);
        await readTask(wanted, source);
        return cli.print(readUserText(wanted.path));
      }

      const listed = [];
      for (const task of tasks) {
        const file = await readTask(task, source).catch((error: unknown) => cli.log.warn(messageOf(error)));
        if (!file) continue;
        const { description, argumentHint } = file;
        listed.push({ name: task.name, argumentHint, description, file: task.bundled ? null : task.path });
      }
      if (flags.json) return cli.printJson(listed);
      const rows = listed.map((task) => [
        `/${task.name} ${task.argumentHint}`,
        task.description,
        task.file ?? "bundled",
      ]);
      return cli.print(formatTable(["Task", "Description", "File"], rows));
    },
  });
