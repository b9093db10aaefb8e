import { command } from "../../../command/command.ts";
import { count, dollars, names, text } from "../../../settings/schemas.ts";
import { list, option, toggle } from "../../../settings/setting.ts";
import { UsageError } from "../../../util/errors.ts";
import { experimentOf, settingsToCompare } from "../../batch/compare/index.ts";
import { batchMain, LOCAL_JOBS, QUEUED_JOBS } from "../batch-main.ts";
import { RUN_FLAGS } from "../many-jobs.ts";

const BATCH_FLAGS = {
  out: option(text, { alias: "o", value: "DIR", help: "Where results and patches go; the same DIR resumes the batch" }),
  jobs: option(count, {
    alias: "j",
    value: "N",
    help: "Tasks at once",
    shownDefault: `${LOCAL_JOBS}, or ${QUEUED_JOBS} with --queue`,
  }),
  budget: option(dollars, { value: "USD", help: "The most that the whole batch may spend, over all its starts" }),
  retryFailed: toggle({ help: "Run the tasks that failed again" }),
  keepOutdated: toggle({ help: "Keep results although a flag or a repository has changed since" }),
  dryRun: toggle({ help: "Check the tasks and list those that would run, but run none" }),
  compare: list(names, { value: "A,B", help: "Run each task with each of these models, and compare them" }),
  repeat: option(count, { value: "N", help: "Run each task this often, and give the solve rate" }),
  queue: option(text, { value: "URL", help: "Have phi worker run the tasks, through this Redis or Valkey server" }),
  json: toggle({ help: "Print the closing summary as JSON" }),
};

export const batchCommand = command({
  meta: {
    description: "Run many tasks, here or on workers. Run flags are the tasks' defaults and their safety ceiling",
  },
  example: [
    `phi batch tasks.jsonl --jobs 20 --out out --verify "npm test" --budget 25`,
    `phi batch tasks.csv --out out --verify "npm test" --compare deepseek/deepseek-v4-pro,anthropic/claude-opus-4-8`,
    "phi batch tasks.jsonl --out out --queue redis://queue.internal",
  ].join("\n"),
  args: {
    file: {
      type: "positional",
      description: "Tasks as JSON Lines or CSV, each with an id and a prompt; - reads standard input",
      required: true,
    },
  },
  flags: { ...BATCH_FLAGS, ...RUN_FLAGS, json: BATCH_FLAGS.json },
  async run({ args: { file }, data: { cli, flags } }) {
    const { out, jobs, budget, retryFailed, keepOutdated, dryRun, compare, repeat, queue, json, ...runFlags } = flags;
    if (!out && !dryRun) throw new UsageError("phi batch needs --out DIR, a folder for the results.");
    const experiment = experimentOf(compare?.flat(), repeat);
    const settings = settingsToCompare(await cli.enterSettings(runFlags), runFlags, experiment);
    const options = {
      out,
      jobs,
      budget,
      retryFailed,
      keepOutdated,
      dryRun,
      json,
      queue: queue ?? cli.env.PHI_QUEUE_URL,
    };
    return batchMain(cli, { ...options, file, experiment, settings, flags: runFlags });
  },
});
