import { join } from "node:path";
import type { JobContext, JobPlugin } from "../../job/feature.ts";
import { parseHeaders } from "../../settings/headers.ts";
import { UsageError } from "../../util/errors.ts";
import { phiHome } from "../../util/folders.ts";
import type { Feature } from "../feature.ts";
import type { OpenApiFilter, OpenApiOptions } from "./options.ts";
import { type ApiSettings, OPENAPI_SETTINGS } from "./settings.ts";

function fromFlags({ settings, environment }: JobContext): ApiSettings | undefined {
  const { openapi: spec, openapiBaseUrl: baseUrl, openapiHeaders, openapiFilters: filter } = settings;
  if (spec) return { spec, baseUrl, filter: [...filter], headers: parseHeaders(openapiHeaders, environment.env) };
  if (baseUrl || openapiHeaders.length + filter.length > 0) {
    throw new UsageError("The --openapi-… flags describe one API. Name its spec with --openapi FILE|URL.");
  }
  return undefined;
}

function anyOf(filters: readonly OpenApiFilter[]): OpenApiFilter | undefined {
  const all = (key: keyof OpenApiFilter): string[] => filters.flatMap((filter) => filter[key] ?? []);
  return filters.length > 0
    ? { operations: all("operations"), tags: all("tags"), pathPrefixes: all("pathPrefixes") }
    : undefined;
}

export default { settings: OPENAPI_SETTINGS, open } satisfies Feature;

async function open(job: JobContext): Promise<JobPlugin | undefined> {
  const { settings, environment, safety, resources } = job;
  const flagged = fromFlags(job);
  const apis: [string | undefined, ApiSettings][] = Object.entries(settings.apis);
  if (flagged) apis.push([undefined, flagged]);
  if (apis.length === 0) return undefined;

  const { loadApi } = await import("./api.ts");
  const closed = resources.adopt(new AbortController(), (controller) => controller.abort());
  const shared: Partial<OpenApiOptions> = {
    cacheDir: join(phiHome(environment.env), "cache", "openapi"),
    signal: AbortSignal.any([job.signal, closed.signal]),
    onSkip: (message) => environment.notice({ level: "warning", message }),
  };
  const loading = Promise.all(
    apis.map(([namePrefix, { filter = [], timeout, ...api }]) =>
      loadApi({
        ...shared,
        ...api,
        namePrefix,
        filter: anyOf(filter),
        timeoutMs: timeout,
      }),
    ),
  );
  // It is awaited in `ready`, which a failure elsewhere keeps from running.
  loading.catch(() => {});

  // Behind `find_tools`, nothing else would tell the model which APIs it has.
  const titles = async (): Promise<string> => {
    const named = (await loading).filter(({ title }) => title).map(({ title }) => JSON.stringify(title));
    return named.length > 0 ? `You have tools for these APIs: ${named.join(", ")}.` : "";
  };
  return {
    agent: { promptSections: settings.system === undefined ? [titles] : [] },
    async ready(agent) {
      const loaded = await loading;
      for (const secret of loaded.flatMap(({ secrets }) => secrets)) safety.addSecret(secret);
      agent.tools = [...agent.tools, ...loaded.flatMap(({ tools }) => tools)];
    },
  };
}
