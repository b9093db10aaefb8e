import { mkdtempDisposableSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { command, type Command } from "../../command/command.ts";
import { deliverResult, jobRenderer } from "../../command/job-output.ts";
import { checkOutputFile } from "../../command/output-file.ts";
import { runTry } from "../../job/try.ts";
import { playbackModel } from "../../session/replay.ts";
import type { AllSettings } from "../../settings/index.ts";
import { loadSettings } from "../../settings/load.ts";
import { DEMO_FILES, DEMO_PROMPT, DEMO_REPLIES, DEMO_VERIFY } from "./demo-project.ts";

const INTRODUCTION = `The model in this demo is scripted; the tools and the verification are real.
The tests fail twice on purpose, to show how a failed check sends the model back to work. In a temporary project:

  phi run "${DEMO_PROMPT}" --verify "${DEMO_VERIFY}" --protect test.sh
`;

export const demoCommand = ({ json, report, mode }: AllSettings): Command =>
  command({
    meta: { description: "Watch a scripted model fix a small project with the real tools. Needs no key" },
    example: "phi demo --report demo.html",
    flags: { json, report, mode },
    async run({ data: { cli, flags } }) {
      using folder = mkdtempDisposableSync(join(tmpdir(), "phi-demo-"));
      for (const [name, content] of Object.entries(DEMO_FILES)) writeFileSync(join(folder.path, name), content);
      const settings = await loadSettings(
        {
          ...flags,
          report: flags.report && resolve(cli.cwd, flags.report),
          cwd: folder.path,
          isolated: true,
          noSession: true,
          verify: DEMO_VERIFY,
          protect: ["test.sh"],
        },
        cli.environment(),
      );
      if (settings.report) checkOutputFile(settings.report);
      cli.log.info(INTRODUCTION);
      const model = playbackModel({ provider: "demo", id: "scripted" }, DEMO_REPLIES);
      const { result } = await runTry(
        settings,
        DEMO_PROMPT,
        cli.environment({ scriptedModel: model, renderer: jobRenderer(cli, settings) }),
      );
      return deliverResult(cli, settings, result);
    },
  });
