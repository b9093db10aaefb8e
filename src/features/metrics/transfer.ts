import { statSync } from "node:fs";
import { resolve } from "node:path";
import type { Cli } from "../../command/cli.ts";
import { command } from "../../command/command.ts";
import { checkOutputFile } from "../../command/output-file.ts";
import { inertJson } from "../../render/escape.ts";
import { messageOf, onUserPath, UsageError } from "../../util/errors.ts";
import { plural } from "../../util/text.ts";
import { parseObject } from "../../util/types.ts";
import { writeFile } from "../../workspace/files.ts";
import { sessionsCsv } from "./csv.ts";
import { formatOf, REPORT_FLAGS, storeOf } from "./flags.ts";
import { jsonObjects } from "./json-objects.ts";
import { parseMetrics } from "./parse.ts";
import type { SessionMetrics } from "./record.ts";

const MAX_PROBLEMS = 10;

/** In pieces, since all records together may not fit in memory. */
async function* jsonArray(records: AsyncIterable<SessionMetrics>): AsyncGenerator<string> {
  let separator = "[\n";
  for await (const record of records) {
    yield separator + inertJson(record);
    separator = ",\n";
  }
  yield separator === ",\n" ? "\n]\n" : "[]\n";
}

async function* oldestFirstCsv(cli: Cli, since?: number): AsyncGenerator<string> {
  const sessions = await Array.fromAsync(storeOf(cli).totals(since));
  yield* sessionsCsv(sessions.sort((a, b) => Date.parse(a.created_at) - Date.parse(b.created_at)));
}

export const exportCommand = command({
  meta: { description: "Write every session's whole record as a JSON array, or its totals as CSV, the oldest first" },
  example: "phi metrics export metrics.json\nphi metrics export --since 30d --csv > costs.csv",
  args: { file: { type: "positional", description: "Standard output by default", required: false } },
  flags: REPORT_FLAGS,
  async run({ args: { file = "-" }, data: { cli, flags } }) {
    const csv = (formatOf(flags) ?? (/\.csv$/i.test(file) && "csv")) === "csv";
    const pieces = csv ? oldestFirstCsv(cli, flags.since) : jsonArray(storeOf(cli).records(flags.since));
    if (file === "-") {
      for await (const piece of pieces) await cli.stdout.write(piece);
      return;
    }
    checkOutputFile(resolve(cli.cwd, file));
    await writeFile(cli.cwd, file, pieces);
  },
});

function openInput(cli: Cli, file: string): Blob {
  if (file === "-") return Bun.stdin;
  const path = resolve(cli.cwd, file);
  if (onUserPath(`read ${file}`, () => statSync(path)).isDirectory()) {
    throw new UsageError(`Cannot read ${file}: it is a folder.`);
  }
  return Bun.file(path);
}

export const importCommand = command({
  meta: { description: "Add the records that other machines exported. One that is here already is counted once" },
  example: "phi metrics import artifacts/*/metrics.json",
  args: {
    file: {
      type: "positional",
      description: "One or more files; - reads standard input",
      required: true,
      variadic: true,
    },
  },
  async run({ args: { _: files }, data: { cli } }) {
    const inputs = files.map((file) => ({ name: file === "-" ? "stdin" : file, content: openInput(cli, file) }));
    const problems: string[] = [];
    let read = 0;

    /** One runner's broken file does not keep out the others'. */
    async function* records(): AsyncGenerator<SessionMetrics> {
      for (const { name, content } of inputs) {
        let number = 0;
        try {
          for await (const text of jsonObjects(content.stream().pipeThrough(new TextDecoderStream()), name)) {
            yield parseMetrics(parseObject(text), `Record ${++number} of ${name}`);
            read++;
            if (cli.signal.aborted) return;
          }
        } catch (error) {
          problems.push(messageOf(error));
        }
      }
    }

    const added = await storeOf(cli).import(records());
    cli.signal.throwIfAborted();
    await cli.print(
      `Imported ${plural(added, "session")}${read > added ? `, and skipped ${read - added} already here` : ""}.`,
    );
    if (problems.length > 0) throw new UsageError(problems.slice(0, MAX_PROBLEMS).join("\n"));
  },
});
