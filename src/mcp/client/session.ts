import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import type { RequestOptions } from "@modelcontextprotocol/sdk/shared/protocol.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import {
  ErrorCode,
  McpError,
  type Progress,
  PromptListChangedNotificationSchema,
  ToolListChangedNotificationSchema,
} from "@modelcontextprotocol/sdk/types.js";
import { CfWorkerJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/cfworker";
import * as z from "zod";
import { type InputBlock, textBlock } from "../../core/messages.ts";
import type { ToolResult } from "../../core/tool.ts";
import { onAbort } from "../../util/async.ts";
import { formatDuration } from "../../util/text.ts";
import { isObject, type JsonObject } from "../../util/types.ts";
import { describeIssues } from "../../util/validation.ts";
import { VERSION } from "../../util/version.ts";
import { callResultSchema, promptBlocks, promptResultSchema, type SaveFile, toToolResult } from "./content.ts";
import {
  type Listing,
  listPrompts,
  listTools,
  type PageSource,
  type RemotePrompt,
  type RemoteTool,
  RESOURCE_TOOLS,
} from "./listing.ts";

export interface CallOptions {
  signal: AbortSignal;
  timeoutMs: number;
  onProgress?(text: string): void;
  saveFile?: SaveFile;
}

const pageSchema = z.looseObject({ nextCursor: z.string().nullish() });
const itemsSchema = z.array(z.unknown());
const contentsSchema = z.object({ contents: itemsSchema });

function progressText({ progress, total, message }: Progress): string {
  return message ?? (total === undefined ? "" : `${progress} of ${total}`);
}

function isTimeout({ code }: McpError): boolean {
  return code === Number(ErrorCode.RequestTimeout);
}

/** One MCP conversation, from `initialize` on. */
export class McpSession {
  // The default validator takes longer to build than the rest of a connection.
  readonly #client = new Client(
    { name: "phi", version: VERSION },
    { jsonSchemaValidator: new CfWorkerJsonSchemaValidator() },
  );

  constructor(onListChanged: () => void) {
    this.#client.setNotificationHandler(ToolListChangedNotificationSchema, onListChanged);
    this.#client.setNotificationHandler(PromptListChangedNotificationSchema, onListChanged);
  }

  get instructions(): string | undefined {
    return this.#client.getInstructions();
  }

  /** Takes no signal, since the protocol forbids cancelling `initialize`: close the session instead. */
  connect(transport: Transport, timeoutMs: number): Promise<void> {
    return this.#client.connect(transport, { timeout: timeoutMs });
  }

  /** A tool of the server's own keeps its name. */
  async listTools(timeoutMs: number): Promise<Listing<RemoteTool>> {
    const { items, problems } = await listTools(this.#pages("tools", timeoutMs));
    const added = this.#client.getServerCapabilities()?.resources ? RESOURCE_TOOLS : [];
    return { items: [...items, ...added.filter(({ name }) => !items.some((own) => own.name === name))], problems };
  }

  listPrompts(timeoutMs: number): Promise<Listing<RemotePrompt>> {
    return listPrompts(this.#pages("prompts", timeoutMs));
  }

  async callTool({ name, standsFor }: RemoteTool, input: JsonObject, options: CallOptions): Promise<ToolResult> {
    if (standsFor === "resources/list") return { content: [textBlock(await this.#listResources(input, options))] };
    if (standsFor) {
      const { contents } = await this.#request({ method: standsFor, params: input }, contentsSchema, options);
      return toToolResult({ content: contents.map((resource) => ({ type: "resource", resource })) }, options.saveFile);
    }
    const result = await this.#request(
      { method: "tools/call", params: { name, arguments: input } },
      callResultSchema,
      options,
    );
    return toToolResult(result, options.saveFile);
  }

  async getPrompt(name: string, values: Record<string, string>, options: CallOptions): Promise<InputBlock[]> {
    return promptBlocks(
      await this.#request({ method: "prompts/get", params: { name, arguments: values } }, promptResultSchema, options),
    );
  }

  /** Words the failures that the protocol layer reports. */
  explain(error: unknown, timeoutMs: number): string | undefined {
    if (error instanceof z.core.$ZodError) return `sent a malformed answer: ${describeIssues(error)}`;
    if (error instanceof McpError && isObject(error.data) && !isTimeout(error)) {
      return `failed: ${error.message} ${JSON.stringify(error.data)}`;
    }
    const timedOut = error instanceof McpError && isTimeout(error);
    return timedOut ? `was silent for ${formatDuration(timeoutMs)}; raise its timeoutMs if it needs longer` : undefined;
  }

  close(): Promise<void> {
    return this.#client.close();
  }

  #pages(kind: "tools" | "prompts", timeout: number): PageSource {
    return async (cursor) => {
      if (!this.#client.getServerCapabilities()?.[kind]) return { items: [] };
      const page = await this.#client.request({ method: `${kind}/list`, params: { cursor } }, pageSchema, { timeout });
      return { items: itemsSchema.parse(page[kind]), nextCursor: page.nextCursor };
    };
  }

  async #listResources(params: JsonObject, options: CallOptions): Promise<string> {
    const page = await this.#request({ method: "resources/list", params }, pageSchema, options);
    // Many servers that have resources do not know this method.
    const templates = params.cursor
      ? undefined
      : await this.#request({ method: "resources/templates/list" }, pageSchema, options).catch(() => undefined);
    const { resources, nextCursor } = page;
    return JSON.stringify({ resources, resourceTemplates: templates?.resourceTemplates, nextCursor });
  }

  async #request<Schema extends z.ZodType>(
    message: { method: string; params?: JsonObject },
    schema: Schema,
    options: CallOptions,
  ): Promise<z.output<Schema>> {
    const { signal, timeoutMs } = options;
    // The SDK never stops listening to a signal, and would cancel a call that has long been answered.
    const inFlight = new AbortController();
    const request: RequestOptions = {
      signal: inFlight.signal,
      timeout: timeoutMs,
      resetTimeoutOnProgress: true,
      onprogress: (progress) => options.onProgress?.(progressText(progress)),
    };
    signal.throwIfAborted();
    using _listener = onAbort(signal, () => inFlight.abort(signal.reason));
    return schema.parse(await this.#client.request(message, z.unknown(), request));
  }
}
