import type { ModelConfig, ModelRequest, ModelStream, Reply } from "../../src/core/provider.ts";
import { UsageError } from "../../src/util/errors.ts";
import { compatOf } from "../compat.ts";
import { tierAskedOf } from "../service-tier.ts";
import { GOOGLE_KEY_HEADER, headersFor, post, withExtraBody } from "../wire/http.ts";

const CLAUDE_API_VERSION = "vertex-2023-10-16";

function vertexHost(location: string): string {
  if (location === "global") return "aiplatform.googleapis.com";
  return /^(us|eu)$/.test(location)
    ? `aiplatform.${location}.rep.googleapis.com`
    : `${location}-aiplatform.googleapis.com`;
}

/** An API key belongs to a project by itself. A token needs one named. */
async function vertexAccess(model: ModelConfig): Promise<{ headers: Record<string, string>; project?: string }> {
  const { project, auth } = compatOf(model);
  const headers = headersFor(model, model.apiKey?.startsWith("ya29.") ? "bearer" : GOOGLE_KEY_HEADER);
  if (headers[GOOGLE_KEY_HEADER]) return { headers };
  if (headers.authorization || model.apiKey || auth === "none") return { headers, project };
  const found = await (await import("./google-credentials.ts")).defaultGoogleAccess(project);
  return { headers: { ...found.headers, ...headers }, project: found.project };
}

/** Claude keeps Anthropic's protocol here, but for its address and the place of the model and version. */
async function streamClaude(
  request: ModelRequest,
  stream: ModelStream,
  { url, headers }: { url: string; headers: Record<string, string> },
): Promise<Reply> {
  const { model } = request;
  const { anthropicBody, readAnthropic } = await import("./anthropic.ts");
  const body = { ...anthropicBody(request), model: undefined, anthropic_version: CLAUDE_API_VERSION };
  const target = { model, headers: { "content-type": "application/json", ...headers }, signal: stream.signal };
  return readAnthropic(await post(url, JSON.stringify(withExtraBody(body, model)), target), model, stream);
}

export async function streamVertex(request: ModelRequest, stream: ModelStream): Promise<Reply> {
  const { model } = request;
  const claude = model.id.includes("claude");
  const { headers, project } = await vertexAccess(model);
  const location = compatOf(model).region || "global";
  const resource = model.id.includes("/")
    ? model.id
    : `publishers/${claude ? "anthropic" : "google"}/models/${model.id}`;
  const scoped = project && !resource.startsWith("projects/");
  const name = scoped ? `projects/${project}/locations/${location}/${resource}` : resource;
  const baseUrl = model.baseUrl ?? `https://${vertexHost(location)}`;
  if (claude) {
    if (!name.startsWith("projects/")) {
      const advice =
        "Unset the key, and set GOOGLE_CLOUD_PROJECT with GOOGLE_APPLICATION_CREDENTIALS or a gcloud login.";
      throw new UsageError(`Claude on Vertex needs a project and a login, not an API key. ${advice}`);
    }
    const url = `${baseUrl.replace(/(\/v1(beta1)?)?\/?$/, "")}/v1/${name}:streamRawPredict`;
    return streamClaude(request, stream, { url, headers });
  }
  if (tierAskedOf(model)) headers["x-vertex-ai-llm-shared-request-type"] = "flex";
  const { generate } = await import("./google.ts");
  return generate(request, stream, { vertexai: true, baseUrl, apiVersion: "v1beta1", name, headers });
}
