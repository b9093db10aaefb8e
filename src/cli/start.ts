import * as z from "zod";
import { messageOf, PhiError, UsageError } from "../core/errors.ts";
import { Interrupted } from "../job/result.ts";
import { Cli } from "./cli.ts";
import { dispatch } from "./command.ts";
import { ROOT } from "./root.ts";

export async function start(rawArgs: readonly string[]): Promise<never> {
  // zod would compile each schema at its first use, which costs a short-lived process more than it saves.
  z.config({ jitless: true });
  const cli = new Cli();
  const report = (error: unknown): number => {
    if (error instanceof Interrupted) return error.exitCode;
    const trace = cli.env.PHI_DEBUG && error instanceof Error && !(error instanceof PhiError) ? error.stack : undefined;
    cli.notice({ level: "error", message: trace ?? messageOf(error) });
    return error instanceof UsageError ? 2 : 1;
  };
  cli.catchSignals();
  // A stray failure, such as one in a library's background work, still gets one line and no source dump.
  process.on("uncaughtException", (error) => void cli.exit(report(error)));
  process.on("unhandledRejection", (error) => void cli.exit(report(error)));
  return cli.exit(await dispatch(ROOT, "phi", rawArgs, cli).catch(report));
}
