import type { Tool } from "../../core/tool.ts";
import type { OpenApiOptions } from "./options.ts";

export type { OpenApiAuth, OpenApiFilter, OpenApiOptions } from "./options.ts";

/** One tool for each operation of an OpenAPI 3.0, 3.1 or Swagger 2.0 spec. Bad input throws a `UsageError`. */
export async function openApiTools(options: OpenApiOptions): Promise<Tool[]> {
  const { loadApi } = await import("./api.ts");
  return (await loadApi(options)).tools;
}
