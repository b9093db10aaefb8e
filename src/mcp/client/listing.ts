import * as z from "zod";
import { nestsWithin } from "../../util/nesting.ts";
import { oneLine } from "../../util/text.ts";
import { isObject, type JsonSchema } from "../../util/types.ts";
import { describeIssues } from "../../util/validation.ts";
import type { McpServerConfig } from "../config.ts";

const MAX_ITEMS = 10_000;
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
  /** Present for a tool that phi makes of one of the server's other features. */
  standsFor?: "resources/list" | "resources/read";
}

export type RemotePrompt = z.output<typeof promptSchema>;

export interface Listing<Item> {
  items: Item[];
  /** Each reads on from the server's name. */
  problems: string[];
}

/** Items are checked one by one: the SDK refuses a whole list for one flaw, even in a field that phi never reads. */
export type PageSource = (cursor: string | undefined) => Promise<{ items: unknown[]; nextCursor?: string | null }>;

const promptSchema = z.object({
  name: z.string().min(1),
  description: z.string().nullish(),
  arguments: z.array(z.object({ name: z.string(), required: z.boolean().nullish() })).nullish(),
});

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

async function listAll<Item extends { name: string }>(
  noun: string,
  schema: z.ZodType<Item>,
  fetchPage: PageSource,
): Promise<Listing<Item>> {
  const items = new Map<string, Item>();
  const problems = new Set<string>();
  const cursors = new Set<string | undefined>();
  const listing = (...more: string[]): Listing<Item> => ({
    items: [...items.values()],
    problems: [...problems, ...more],
  });
  for (let cursor: string | undefined; !cursors.has(cursor) && cursors.size < MAX_PAGES;) {
    cursors.add(cursor);
    const page = await fetchPage(cursor);
    const known = items.size + problems.size;
    for (const item of page.items) {
      const { data, error } = schema.safeParse(item);
      const name = isObject(item) && typeof item.name === "string" ? oneLine(item.name, 80) : "with no name";
      if (error) problems.add(`has a ${noun} that phi cannot use: ${name} (${describeIssues(error)})`);
      else items.set(data.name, data);
      if (items.size + problems.size > MAX_ITEMS) throw new Error(`it lists more than ${MAX_ITEMS} ${noun}s`);
    }
    if (!page.nextCursor) return listing();
    // The same page again, under another cursor.
    if (page.items.length > 0 && items.size + problems.size === known) break;
    cursor = page.nextCursor;
  }
  return listing(`never ends its list of ${noun}s, so phi goes on with the ${items.size} that it has named`);
}

export function listTools(fetchPage: PageSource): Promise<Listing<RemoteTool>> {
  return listAll("tool", toolSchema.transform(remoteTool), fetchPage);
}

export function listPrompts(fetchPage: PageSource): Promise<Listing<RemotePrompt>> {
  return listAll("prompt", promptSchema, fetchPage);
}

/** How the model reaches a server's resources. As tools, they come under the same rules and filters as the rest. */
export const RESOURCE_TOOLS: readonly RemoteTool[] = [
  {
    name: "list_resources",
    standsFor: "resources/list",
    description: "List this server's resources, and the URI templates of further ones.",
    parameters: {
      type: "object",
      properties: { cursor: { type: "string", description: "An earlier answer's nextCursor" } },
    },
    readOnly: true,
    destructive: false,
  },
  {
    name: "read_resource",
    standsFor: "resources/read",
    description: "Read one of this server's resources.",
    parameters: { type: "object", properties: { uri: { type: "string" } }, required: ["uri"] },
    readOnly: true,
    destructive: false,
  },
];

export function isOffered({ name }: RemoteTool, { includeTools = ["*"], excludeTools = [] }: McpServerConfig): boolean {
  const matches = (pattern: string): boolean =>
    new RegExp(
      `^${pattern
        .split("*")
        .map((part) => RegExp.escape(part))
        .join(".*")}$`,
      "s",
    ).test(name);
  return includeTools.some(matches) && !excludeTools.some(matches);
}
