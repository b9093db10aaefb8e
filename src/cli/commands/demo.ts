import { mkdtempDisposableSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { runJob } from "../../job/job.ts";
import { SETTINGS } from "../../job/settings/index.ts";
import { loadSettings } from "../../job/settings/load.ts";
import { playbackModel } from "../../session/replay.ts";
import { command } from "../command.ts";
import { DEMO_FILES, DEMO_PROMPT, DEMO_REPLIES, DEMO_VERIFY } from "../demo-project.ts";
import { deliverResult, jobRenderer } from "../job-output.ts";
import { checkOutputFile } from "../output-file.ts";

const { json, report, mode } = SETTINGS;

const INTRODUCTION = `The model in this demo is scripted; the tools and the verification are real. In a temporary project:

  phi run "${DEMO_PROMPT}" --verify "${DEMO_VERIFY}" --protect test.sh
`;

export const demoCommand = command({
  description: "Watch a scripted model fix a small project with the real tools. Needs no key",
  example: "phi demo --report demo.html",
  flags: { json, report, mode },
  async run({ cli, flags }) {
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
      cli.host(),
    );
    if (settings.report) checkOutputFile(settings.report);
    cli.notice({ level: "info", message: INTRODUCTION });
    const model = playbackModel({ provider: "demo", id: "scripted" }, DEMO_REPLIES);
    const result = await runJob(settings, DEMO_PROMPT, cli.host({ model, renderer: jobRenderer(cli, settings) }));
    return deliverResult(cli, settings, result);
  },
});
