import * as z from "zod";
import { Cli } from "../../command/cli.ts";
import { FEATURES, SETTINGS } from "../../features/index.ts";
import { Interrupted } from "../../job/result.ts";
import { messageOf, PhiError, UsageError } from "../../util/errors.ts";
import { dispatch } from "./dispatch.ts";
import { ROOT } from "./root.ts";

export async function start(rawArgs: readonly string[]): Promise<never> {
  // zod would compile each schema at its first use, which costs a short-lived process more than it saves.
  z.config({ jitless: true });
  const cli = new Cli({ features: FEATURES, table: SETTINGS });
  const report = (error: unknown): number => {
    if (error instanceof Interrupted) return error.exitCode;
    const trace = cli.env.PHI_DEBUG && error instanceof Error && !(error instanceof PhiError) ? error.stack : undefined;
    cli.log.error(trace ?? messageOf(error));
    return error instanceof UsageError ? 2 : 1;
  };
  cli.catchSignals();
  // A stray failure, such as one in a library's background work, still gets one line and no source dump.
  process.on("uncaughtException", (error) => void cli.exit(report(error)));
  process.on("unhandledRejection", (error) => void cli.exit(report(error)));
  return cli.exit(await dispatch(ROOT, "phi", rawArgs, cli).catch(report));
}
