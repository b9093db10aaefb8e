import { modelName } from "../core/provider.ts";
import { headAt, type Provenance, repositoryAt } from "../git/provenance.ts";
import { labelOf } from "../settings/core.ts";
import type { JobContext, JobPlugin } from "./feature.ts";

declare module "../settings/index.ts" {
  interface Settings {
    /** For a job that works on another checkout than that of `cwd`. */
    provenance?: Provenance;
  }
}

export function repositoryOf({ settings, safety }: JobContext): string | undefined {
  const repository = settings.provenance ? settings.provenance.repository : repositoryAt(settings.cwd);
  return repository && safety.mask(repository);
}

/** What `--meta` says. */
export function labelsOf({ settings, safety }: JobContext): Record<string, string> {
  return Object.fromEntries(settings.meta.map(labelOf).map(([key, value]) => [key, safety.mask(value)]));
}

/** Says in the result what the job worked on, and with which model. The checkout is read before the run can change it. */
export function provenancePlugin(job: JobContext): JobPlugin {
  const { settings, environment } = job;
  const repository = repositoryOf(job);
  const head = settings.provenance ?? headAt(settings.cwd, environment.env);
  return {
    async finish(_result, agent) {
      const { commit, branch } = await head;
      // After a fallback, this is not the agent's own model.
      const reply = agent.messages.findLast((message) => message.role === "assistant");
      const model = modelName(reply ? { provider: reply.provider, id: reply.model } : agent.model);
      return { model, repository, commit, branch, meta: settings.meta.length > 0 ? labelsOf(job) : undefined };
    },
  };
}
