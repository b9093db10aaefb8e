// Agents
export { agentLoop, agentLoopContinue, type AgentLoopOptions, type LoopContext } from "./agent/agent-loop.ts";
export type { AgentRun, RunResult } from "./agent/agent-run.ts";
export { Agent } from "./agent/agent.ts";
export type { AgentBuilder } from "./agent/builder.ts";
export { codingAgent, type CodingAgentOptions } from "./agent/coding-agent.ts";
export { focus, FocusError, type FocusOptions, type FocusResult } from "./agent/focus.ts";
export type { AgentOptions, CustomContext, PromptOptions, PromptSection } from "./agent/options.ts";
export type { History } from "./agent/custom-history.ts";
export type { QueueMode } from "./agent/queue.ts";
export type { AgentState } from "./agent/agent.ts";
export type { OutputOption } from "./agent/structured-output.ts";
export { explore, subAgent, type SubAgentOptions } from "./agent/sub-agent.ts";
export type { RetryPolicy, ToolStrategy } from "./loop/options.ts";

// Whole jobs, as `phi run` has them
export { type RunJobOptions, type RunJobResult, runJob } from "./fronts/library/run-job.ts";
export type { JobResult, TrySummary } from "./job/result.ts";

// What the model sees
export type { Skill } from "./agent/skill-file.ts";
export { loadSkills, type SkillSources, skillsSection } from "./agent/skills.ts";
export { systemPrompt, type SystemPromptParts, type SystemPromptTemplate } from "./agent/system-prompt.ts";
export type { CompactionOptions } from "./context/compaction.ts";
export type { CompactionBlock, Revert } from "./context/records.ts";
export { type Summarizer, summarizeWithModel, type SummaryRequest } from "./context/summary.ts";

// Messages, events, hooks and errors
export { ProviderError, type ProviderErrorKind } from "./core/errors.ts";
export { type ErrorInfo, PhiError, UsageError } from "./util/errors.ts";
export type * from "./core/events.ts";
export type * from "./core/hooks.ts";
export type * from "./core/messages.ts";
export { extensionMessage, textBlock, textOf, toolCallsOf, userMessage } from "./core/messages.ts";

// Models
export { fallback, model, registerProvider } from "../providers/index.ts";
export type * from "./core/provider.ts";
export { type Price, type Spend, type Usage, usageOf } from "./core/usage.ts";

// Tools
export { giveUp } from "../tools/give-up.ts";
export { defaultTools } from "../tools/index.ts";
export { updatePlan } from "../tools/update-plan.ts";
export type { Access, Tool, Toolbox, ToolContext, ToolDefinition, ToolResult } from "./core/tool.ts";
export { defineTool, errorResult } from "./core/tool.ts";
export type { McpServerConfig, McpServerInfo } from "./mcp/config.ts";
export { type OpenApiAuth, type OpenApiFilter, type OpenApiOptions, openApiTools } from "./features/openapi/library.ts";

// Where tools act, and what they may do
export type * from "./core/approval.ts";
export type * from "./core/workspace.ts";
export { createSafety, type Safety, type SafetyOptions } from "./safety/index.ts";
export { allowAll, denyAll } from "./safety/permissions/approvals.ts";
export type { Mode } from "./safety/permissions/permission-rules.ts";

// Sessions and metrics
export * from "./features/metrics/library.ts";
export { FileSessionStore } from "./session/file-store.ts";
export type { SessionRecord } from "./session/records.ts";
export { openSession, type OpenSessionOptions, type Session } from "./session/session.ts";
export { SessionError, type SessionStore, type StoredSession } from "./session/store.ts";

// Renderers
export { jsonRenderer, type JsonRendererOptions } from "./render/json.ts";
export { nullRenderer } from "./render/null.ts";
export type { TextSink } from "./render/sink.ts";
export { terminalRenderer, type TerminalRendererOptions } from "./render/terminal.ts";
