import { BACKENDS } from "../../providers/backends.ts";
import { firstSet } from "../../providers/model.ts";
import { modelName } from "../core/provider.ts";
import type { Mode } from "../safety/permissions/permission-rules.ts";
import { formatTokens } from "../util/text.ts";
import type { Conversation } from "./conversation.ts";

export const MODE_DESCRIPTIONS: Record<Mode, string> = {
  "read-only": "Asks before any change",
  workspace: "Changes this folder, in a sandbox",
  full: "No sandbox, and no questions",
};

/** A context window, which is nearly always a round number. */
export function windowSize(tokens: number): string {
  return formatTokens(tokens).replace(".0", "");
}

/** The current model, then the config's and the extensions', then those of backends that have a key. */
export async function modelChoices({
  agent,
  settings,
  environment,
  plugins,
}: Conversation): Promise<{ name: string; description: string }[]> {
  const { catalog } = await import("../../providers/catalog/index.ts");
  const { models } = catalog();
  const hasKey = (backend: string): boolean =>
    backend === agent.model.provider ||
    Object.hasOwn(settings.providers, backend) ||
    firstSet(BACKENDS[backend]?.keyVariables, environment.env) !== undefined;
  const names = new Set([
    modelName(agent.model),
    ...Object.entries(settings.providers).flatMap(([provider, entry]) =>
      Object.keys(entry.models ?? {}).map((id) => modelName({ provider, id })),
    ),
    ...plugins.flatMap((plugin) => plugin.models?.() ?? []),
    ...models.map(({ name }) => name).filter((name) => hasKey(name.split("/", 1)[0] ?? "")),
  ]);
  return [...names].map((name) => {
    const { contextWindow, cost } = models.find((model) => model.name === name) ?? {};
    const facts = [
      contextWindow && `${windowSize(contextWindow)} window`,
      cost && `$${cost.input} in, $${cost.output} out`,
    ];
    return { name, description: facts.filter(Boolean).join(" · ") };
  });
}
