#!/usr/bin/env -S bun --no-env-file --config=/dev/null --tsconfig-override=/dev/null
import { VERSION } from "../../util/version.ts";

const [first = "", ...rest] = process.argv.slice(2);

// The hidden commands are phi's own child processes and threads, which need nothing of the command line.
if (first === "__sandbox") await (await import("../../safety/sandbox/helper.ts")).main(rest);
else if (first === "__supervisor" && !Bun.isMainThread) await import("../../safety/sandbox/supervisor/thread.ts");
else if (["--version", "-v", "version"].includes(first)) console.log(VERSION);
else {
  const { FEATURES } = await import("../../features/index.ts");
  const load = first.startsWith("__") && FEATURES.find((each) => each.subprocesses?.[first])?.subprocesses?.[first];
  await (load ? (await load()).main(rest) : (await import("./start.ts")).start(process.argv.slice(2)));
}
