import type { Cli } from "../../command/cli.ts";
import { JSON_FLAG } from "../../command/command.ts";
import { pastTime } from "../../command/listing.ts";
import { option, toggle } from "../../settings/setting.ts";
import { UsageError } from "../../util/errors.ts";
import { MetricsStore } from "./store.ts";

/** Of the commands that go over many sessions. */
export const REPORT_FLAGS = {
  since: option(pastTime, {
    value: "TIME",
    help: "Only sessions begun since a date such as 2027-01-31, or an age such as 7d",
  }),
  csv: toggle({ help: "Print CSV" }),
  ...JSON_FLAG,
};

export function formatOf({ csv, json }: { csv?: boolean; json?: boolean }): "csv" | "json" | undefined {
  if (csv && json) throw new UsageError("Pass --csv or --json, not both.");
  return csv ? "csv" : json ? "json" : undefined;
}

export function storeOf(cli: Cli): MetricsStore {
  return new MetricsStore(cli.env, cli.log.warn);
}
