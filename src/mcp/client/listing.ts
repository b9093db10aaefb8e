import * as z from "zod";
import { nestsWithin } from "../../util/nesting.ts";
import { oneLine } from "../../util/text.ts";
import { isObject, type JsonSchema } from "../../util/types.ts";
import { describeIssues } from "../../util/validation.ts";

const MAX_TOOLS = 10_000;
const MAX_PAGES = 1000;
const MAX_SCHEMA_DEPTH = 64;

export interface RemoteTool {
  /** The server's own name for it. */
  name: string;
  title?: string;
  description: string;
  parameters: JsonSchema;
  readOnly: boolean;
  destructive: boolean;
}

export interface Listing {
  tools: RemoteTool[];
  /** One line for each tool that was left out. */
  dropped: string[];
}

/** Tools are checked one by one: the SDK refuses a whole list for one flaw, even in a field that phi never reads. */
export const pageSchema = z.object({ tools: z.array(z.unknown()), nextCursor: z.string().nullish() });

const toolSchema = z.object({
  name: z.string().min(1),
  title: z.string().nullish(),
  description: z.string().nullish(),
  inputSchema: z
    .looseObject({ type: z.literal("object").optional() })
    .refine((schema) => nestsWithin(schema, MAX_SCHEMA_DEPTH), `nested deeper than ${MAX_SCHEMA_DEPTH} levels`)
    .nullish(),
  annotations: z.looseObject({ title: z.string().nullish() }).nullish(),
  execution: z
    .looseObject({})
    .refine(({ taskSupport }) => taskSupport !== "required", "it runs only as an MCP task")
    .nullish(),
});

function remoteTool({ name, title, description, inputSchema, annotations }: z.output<typeof toolSchema>): RemoteTool {
  return {
    name,
    title: title ?? annotations?.title ?? undefined,
    description: description || title || name,
    parameters: { ...inputSchema, type: "object" },
    readOnly: annotations?.readOnlyHint === true,
    destructive: annotations?.destructiveHint === true,
  };
}

export async function listAllTools(
  fetchPage: (cursor: string | undefined) => Promise<z.output<typeof pageSchema>>,
): Promise<Listing> {
  const tools = new Map<string, RemoteTool>();
  const dropped: string[] = [];
  let cursor: string | undefined;
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    const page = await fetchPage(cursor);
    if (tools.size + dropped.length + page.tools.length > MAX_TOOLS) break;
    for (const item of page.tools) {
      const { data, error } = toolSchema.safeParse(item);
      const name = isObject(item) && typeof item.name === "string" ? oneLine(item.name, 80) : "with no name";
      if (data) tools.set(data.name, remoteTool(data));
      else dropped.push(`${name} (${describeIssues(error)})`);
    }
    if (!page.nextCursor) return { tools: [...tools.values()], dropped };
    cursor = page.nextCursor;
  }
  throw new Error(`it lists more than ${MAX_TOOLS} tools or ${MAX_PAGES} pages`);
}
