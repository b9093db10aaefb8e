import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import type { RequestOptions } from "@modelcontextprotocol/sdk/shared/protocol.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import {
  ErrorCode,
  McpError,
  type Progress,
  ToolListChangedNotificationSchema,
} from "@modelcontextprotocol/sdk/types.js";
import { CfWorkerJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/cfworker";
import * as z from "zod";
import type { ToolResult } from "../../core/tool.ts";
import { onAbort } from "../../util/async.ts";
import { formatDuration } from "../../util/text.ts";
import { describeIssues } from "../../util/validation.ts";
import { VERSION } from "../../util/version.ts";
import { callResultSchema, toToolResult } from "./content.ts";
import { listAllTools, type Listing, pageSchema } from "./listing.ts";

export interface CallOptions {
  signal: AbortSignal;
  timeoutMs: number;
  onProgress(text: string): void;
}

function progressText({ progress, total, message }: Progress): string {
  return message ?? (total === undefined ? "" : `${progress} of ${total}`);
}

/** One MCP conversation, from `initialize` on. */
export class McpSession {
  // The default validator takes longer to build than the rest of a connection.
  readonly #client = new Client(
    { name: "phi", version: VERSION },
    { jsonSchemaValidator: new CfWorkerJsonSchemaValidator() },
  );

  constructor(onToolsChanged: () => void) {
    this.#client.setNotificationHandler(ToolListChangedNotificationSchema, onToolsChanged);
  }

  /** Takes no signal, since the protocol forbids cancelling `initialize`: close the session instead. */
  connect(transport: Transport, timeoutMs: number): Promise<void> {
    return this.#client.connect(transport, { timeout: timeoutMs });
  }

  async listTools(timeoutMs: number): Promise<Listing> {
    if (!this.#client.getServerCapabilities()?.tools) return { tools: [], dropped: [] };
    return listAllTools((cursor) =>
      this.#client.request({ method: "tools/list", params: { cursor } }, pageSchema, { timeout: timeoutMs }),
    );
  }

  async callTool(params: { name: string; arguments: unknown }, options: CallOptions): Promise<ToolResult> {
    const { signal, timeoutMs } = options;
    // The SDK never stops listening to a signal, and would cancel a call that has long been answered.
    const inFlight = new AbortController();
    const request: RequestOptions = {
      signal: inFlight.signal,
      timeout: timeoutMs,
      resetTimeoutOnProgress: true,
      onprogress: (progress) => options.onProgress(progressText(progress)),
    };
    signal.throwIfAborted();
    using _listener = onAbort(signal, () => inFlight.abort(signal.reason));
    return toToolResult(await this.#client.request({ method: "tools/call", params }, callResultSchema, request));
  }

  /** Words the failures that the protocol layer reports. */
  explain(error: unknown, timeoutMs: number): string | undefined {
    if (error instanceof z.core.$ZodError) return `sent a malformed answer: ${describeIssues(error)}`;
    const timedOut = error instanceof McpError && error.code === Number(ErrorCode.RequestTimeout);
    return timedOut ? `was silent for ${formatDuration(timeoutMs)}; raise its timeoutMs if it needs longer` : undefined;
  }

  close(): Promise<void> {
    return this.#client.close();
  }
}
