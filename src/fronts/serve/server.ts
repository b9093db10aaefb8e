import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import {
  CallToolRequestSchema,
  type CallToolResult,
  ErrorCode,
  ListToolsRequestSchema,
  McpError,
  type Tool,
} from "@modelcontextprotocol/sdk/types.js";
import { CfWorkerJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/cfworker";
import * as z from "zod";
import { textBlock } from "../../core/messages.ts";
import { jsonSchemaOf } from "../../core/tool.ts";
import type { JobResult } from "../../job/result.ts";
import { messageOf } from "../../util/errors.ts";
import { describeIssues } from "../../util/validation.ts";
import { VERSION } from "../../util/version.ts";
import { progressReporter } from "./progress.ts";
import type { RunPool } from "./runs.ts";

export const MAX_REQUEST_BYTES = 4 * 1024 * 1024;

/** A transport that is taking calls. */
export interface Endpoint {
  /** Settles if the transport can bring no more calls. */
  readonly ended?: Promise<void>;
  /** Call it once the runs have ended. It delivers their results first. */
  close: () => Promise<void>;
}

// Strict, so that a caller who passes `mode` or `cwd` is told that it has no effect.
const runInput = z.strictObject({
  prompt: z.string().trim().min(1).describe("The task, with all that the agent needs to know"),
  session: z.string().describe("A session id: continues that conversation, or starts one under this id").optional(),
});

const RUN_TOOL: Tool = {
  name: "run",
  description: "Give a task to phi, a coding agent that works in the server's directory, and get its final answer.",
  inputSchema: { ...jsonSchemaOf(runInput), type: "object" },
};

function refusal(reason: string): CallToolResult {
  return { content: [textBlock(reason)], isError: true };
}

function callResult(result: JobResult): CallToolResult {
  const { exitCode, stopReason, text, error } = result;
  const structuredContent = { ...result };
  if (exitCode === 0) return { content: [textBlock(text)], structuredContent };
  const reason = `The run did not complete (${stopReason})${error ? `: ${error.message}` : "."}`;
  return { ...refusal(text ? `${reason}\n\n${text}` : reason), structuredContent };
}

/** The protocol side of one connection. It holds no state but the calls in flight. */
export function createServer(pool: RunPool): Server {
  const server = new Server(
    { name: "phi", version: VERSION },
    // The default validator takes longer to build than a whole run.
    { capabilities: { tools: {} }, jsonSchemaValidator: new CfWorkerJsonSchemaValidator() },
  );
  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: [RUN_TOOL] }));
  server.setRequestHandler(CallToolRequestSchema, async ({ params }, { signal, sendNotification }) => {
    if (params.name !== RUN_TOOL.name) {
      throw new McpError(ErrorCode.InvalidParams, "Unknown tool. The only one is run.");
    }
    const { data: input, error } = runInput.safeParse(params.arguments ?? {});
    if (error) return refusal(`Bad arguments: ${describeIssues(error)}.`);

    const progressToken = params._meta?.progressToken;
    using reporter =
      progressToken === undefined
        ? undefined
        : progressReporter((step) =>
            sendNotification({ method: "notifications/progress", params: { progressToken, ...step } }),
          );
    try {
      return callResult(await pool.run({ ...input, signal, onEvent: (event) => reporter?.onEvent(event) }));
    } catch (failure) {
      return refusal(messageOf(failure));
    }
  });
  return server;
}
