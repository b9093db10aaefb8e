import { defaultModelId } from "../../../providers/model.ts";
import type { Prompt } from "../../core/messages.ts";
import { settingsForModel } from "../../settings/endpoint.ts";
import type { Settings } from "../../settings/index.ts";
import { checkCommand } from "../../settings/setting.ts";
import { UsageError } from "../../util/errors.ts";
import { writeFile } from "../../workspace/files.ts";
import type { JobEnvironment } from "../feature.ts";
import { openJob } from "../job.ts";
import { chooseModel } from "../model.ts";
import { type PromptSource, type TryOutcome, withinTimeout } from "../try.ts";
import type { CopyOrigin } from "../working-copy.ts";
import { Ladder } from "./ladder.ts";

function assertSuited(settings: Settings, { table }: JobEnvironment): void {
  if (!checkCommand(table, settings)) {
    throw new UsageError("--tries and --escalate need --verify, to tell whether a try has worked.");
  }
  if (settings.session !== undefined || settings.continue) {
    throw new UsageError(
      "Each try is a fresh conversation, so --tries and --escalate cannot go with --session or --continue.",
    );
  }
}

/** The settings of each model in turn. Throws if the job cannot have several tries. */
export function modelsToTry(settings: Settings, environment: JobEnvironment): Settings[] {
  assertSuited(settings, environment);
  const first = { ...settings, model: settings.model ?? defaultModelId(environment.env) };
  return [first, ...settings.escalate.map((model) => settingsForModel(first, model, environment.env))];
}

/** Linux's sandboxes give each job ports of its own, but for those that were opened to the machine. */
function sharesPorts({ mode, allowPorts }: Settings): boolean {
  return process.platform !== "linux" || mode === "full" || allowPorts.length > 0;
}

/** Sets up and runs the first check once, and then gives each try a copy of that state, until one passes. */
export function runTries(
  settings: Settings,
  given: Prompt | PromptSource | undefined,
  environment: JobEnvironment,
  origin?: CopyOrigin,
): Promise<TryOutcome> {
  return withinTimeout(settings, given, environment, async ({ prompt, signal, started, resources }) => {
    const models = modelsToTry(settings, environment);
    // A missing key must not come to light only when the cheap tries are spent.
    for (const each of models) await chooseModel(each, { ...environment, signal });
    const features = environment.features.filter((feature) => feature.preparesTries);
    const bare = { ...environment, features, renderer: undefined, hooks: undefined };
    const base = resources.use(
      await openJob({ ...models[0]!, noSession: true }, bare, { signal, origin, isBase: true }),
    );
    if (base.isDone()) return { result: await base.run(prompt) };

    const takesTurns = settings.race && sharesPorts(settings);
    await (await base.copy.work?.tracker(signal))?.dropByproducts();
    const ladder = new Ladder({ settings, environment, prompt, origin, started, base: base.context, takesTurns });
    const outcome = await ladder.climb(models);
    // A patch of an earlier job must not pass for this one's.
    if (settings.patch && !ladder.hasWinner) await writeFile("/", settings.patch, "");
    return { ...outcome, tries: ladder.outcomes };
  });
}
