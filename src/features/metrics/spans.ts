import {
  type Attributes,
  type Context,
  type Span,
  SpanKind,
  SpanStatusCode,
  trace,
  type Tracer,
} from "@opentelemetry/api";
import type { AgentEvent, EventOf } from "../../core/events.ts";
import type { Hooks } from "../../core/hooks.ts";
import { type AssistantMessage, type ModelMessage, textOf } from "../../core/messages.ts";
import { inputTokens, type Usage } from "../../core/usage.ts";
import type { ErrorInfo } from "../../util/errors.ts";
import type { JsonObject } from "../../util/types.ts";

/** The backends that the GenAI conventions know under another name. */
const PROVIDER_NAMES: Partial<Record<string, string>> = {
  azure: "azure.ai.openai",
  bedrock: "aws.bedrock",
  google: "gcp.gemini",
  mistral: "mistral_ai",
  vertex: "gcp.vertex_ai",
  xai: "x_ai",
};

const FINISH_REASONS: Partial<Record<AssistantMessage["stopReason"], string>> = {
  toolUse: "tool_call",
  guardRail: "content_filter",
};

/** What every span of a job says, so that a backend can add up any kind of span by it. */
export interface JobFacts {
  labels?: Record<string, string>;
  repository?: string;
}

export interface SpanOptions extends JobFacts {
  parent: Context;
  /** If the spans are those of one of a job's several tries. */
  tryNumber?: number;
  /** Adds prompts, replies, tool arguments and results, and error messages, which may quote any of them. */
  withContent: boolean;
}

interface RunSpans {
  agent: Span;
  chat?: Span;
  tools: Map<string, { name: string; span: Span }>;
}

export function jobAttributes({ labels = {}, repository }: JobFacts): Attributes {
  return {
    ...Object.fromEntries(Object.entries(labels).map(([key, value]) => [`phi.meta.${key}`, value])),
    "vcs.repository.url.full": repository,
  };
}

function modelAttributes(provider: string, model: string): Attributes {
  return { "gen_ai.provider.name": PROVIDER_NAMES[provider] ?? provider, "gen_ai.request.model": model };
}

function usageAttributes(usage: Usage): Attributes {
  return {
    "gen_ai.usage.input_tokens": inputTokens(usage),
    "gen_ai.usage.output_tokens": usage.output,
    "gen_ai.usage.cache_read.input_tokens": usage.cacheRead,
    "gen_ai.usage.cache_write.input_tokens": usage.cacheWrite,
    "gen_ai.usage.reasoning.output_tokens": usage.reasoning,
  };
}

/** A message in the shape that the conventions give, without its images. */
function conventional(message: ModelMessage): JsonObject {
  if (message.role === "toolResult") {
    return { role: "tool", parts: [{ type: "tool_call_response", id: message.toolCallId, response: textOf(message) }] };
  }
  const parts = message.content.flatMap((block): JsonObject[] => {
    if (block.type === "text") return [{ type: "text", content: block.text }];
    if (block.type === "thinking") return [{ type: "reasoning", content: block.thinking }];
    if (block.type === "image") return [];
    return [{ type: "tool_call", id: block.id, name: block.name, arguments: block.arguments }];
  });
  return { role: message.role, parts };
}

/** Makes an `invoke_agent` span for each run, with a `chat` span for each reply and an `execute_tool` for each call. */
export function spanHooks(tracer: Tracer, { parent, withContent, tryNumber, ...facts }: SpanOptions): Hooks {
  const shared: Attributes = { ...jobAttributes(facts), "phi.try": tryNumber };
  const runs = new Map<string, RunSpans>();

  function start(operation: string, subject: string, options: { under?: Span; attributes: Attributes }): Span {
    const attributes = { "gen_ai.operation.name": operation, ...shared, ...options.attributes };
    const kind = operation === "chat" ? SpanKind.CLIENT : SpanKind.INTERNAL;
    const context = options.under ? trace.setSpan(parent, options.under) : parent;
    return tracer.startSpan(`${operation} ${subject}`, { kind, attributes }, context);
  }

  function addContent(span: Span, name: string, content: () => unknown): void {
    if (withContent) span.setAttribute(name, JSON.stringify(content()));
  }

  function end(span: Span, error?: ErrorInfo): void {
    if (error) span.setAttribute("error.type", error.kind);
    if (error) span.setStatus({ code: SpanStatusCode.ERROR, message: withContent ? error.message : undefined });
    span.end();
  }

  function startRun({ agentId, model, parentLoopId, sessionId, loopId }: EventOf<"agent_start">): void {
    const caller = runs.get(parentLoopId ?? "");
    const [provider = "", ...id] = model.split("/");
    const agent = start("invoke_agent", agentId, {
      under: caller?.tools.values().find(({ name }) => name === agentId)?.span ?? caller?.agent,
      attributes: {
        ...modelAttributes(provider, id.join("/")),
        "gen_ai.agent.name": agentId,
        "gen_ai.conversation.id": sessionId,
      },
    });
    runs.set(loopId, { agent, tools: new Map() });
  }

  function endChat(span: Span, message: AssistantMessage): void {
    const reason = FINISH_REASONS[message.stopReason] ?? message.stopReason;
    span.setAttributes({
      "gen_ai.response.finish_reasons": [reason],
      ...(message.usage && usageAttributes(message.usage)),
    });
    addContent(span, "gen_ai.output.messages", () => [{ ...conventional(message), finish_reason: reason }]);
    end(span, reason === "error" ? { kind: "model_error", message: message.errorMessage ?? "" } : undefined);
  }

  function follow(event: AgentEvent, run: RunSpans): void {
    switch (event.type) {
      case "retry":
        run.chat?.addEvent("retry", { "error.type": event.error.kind });
        break;
      case "message_end":
        if (event.message.role !== "assistant" || !run.chat) break;
        endChat(run.chat, event.message);
        run.chat = undefined;
        break;
      case "tool_execution_start": {
        const { toolName: name, toolCallId } = event;
        const attributes = {
          "gen_ai.tool.name": name,
          "gen_ai.tool.call.id": toolCallId,
          "gen_ai.tool.type": "function",
        };
        const span = start("execute_tool", name, { under: run.agent, attributes });
        addContent(span, "gen_ai.tool.call.arguments", () => event.args);
        run.tools.set(toolCallId, { name, span });
        break;
      }
      case "tool_execution_end": {
        const span = run.tools.get(event.toolCallId)?.span;
        if (!span) break;
        run.tools.delete(event.toolCallId);
        addContent(span, "gen_ai.tool.call.result", () => textOf(event.result, "\n"));
        end(span, event.isError ? { kind: event.denied ? "denied" : "tool_error", message: event.summary } : undefined);
        break;
      }
      case "agent_end":
        runs.delete(event.loopId);
        run.chat?.end();
        run.agent.setAttributes({
          ...usageAttributes(event.usage),
          "phi.outcome": event.outcome,
          "phi.stop_reason": event.stopReason,
          "phi.cost_usd": event.cost ?? undefined,
        });
        end(run.agent, event.error);
    }
  }

  return {
    subAgents: true,

    beforeCompletion({ model, messages, maxTokens, temperature }, { loopId, sessionId }) {
      const run = runs.get(loopId);
      if (!run) return;
      // A span is still open if the last call failed and a hook asked for another.
      if (run.chat) end(run.chat, { kind: "model_error", message: "" });
      run.chat = start("chat", model.id, {
        under: run.agent,
        attributes: {
          ...modelAttributes(model.provider, model.id),
          "gen_ai.conversation.id": sessionId,
          "gen_ai.request.max_tokens": maxTokens,
          "gen_ai.request.temperature": temperature,
          "server.address": URL.parse(model.baseUrl ?? "")?.hostname,
        },
      });
      // Only what is new since the last reply, or a trace would grow with the square of the run's length.
      addContent(run.chat, "gen_ai.input.messages", () =>
        messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1).map(conventional),
      );
    },

    onEvent(event) {
      if (event.type === "agent_start") return startRun(event);
      const run = runs.get(event.loopId);
      if (run) follow(event, run);
    },
  };
}
