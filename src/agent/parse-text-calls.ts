import type { ToolCall } from "../core/messages.ts";
import type { Tool } from "../core/tool.ts";
import { orUndefined } from "../util/errors.ts";
import { withoutCode } from "../util/text.ts";
import { isObject, type JsonObject, parseExactJson } from "../util/types.ts";

/** How the open models' chat templates start a call. Only a marker with a call's start behind it counts. */
const MARKER =
  /<(?:[\w-]+:)?(?:tool_call|function_call|tool_use)s?>\s*(?:[[{<`]|[\w.-]+\s*[<({]|$)|<function=[\w.-]+>|<(?:\w+:)?invoke name=|\[TOOL_CALLS]\s*[[\w]|<[|｜](?:tool[_▁]calls?[\w▁]*|python_tag)[|｜]>|(?:<\|channel\|>\w+ )?\bto=functions\.\w/;
const WRAPPER = /<\/?(?:[\w-]+:)?(?:tool_call|function_call|tool_use)s?>|\[TOOL_CALLS]|<\|python_tag\|>/g;
const XML_CALL =
  /<function=([\w.-]+)>([^]*?)<\/function>|<(?:\w+:)?invoke name="([\w.-]+)">([^]*?)<\/(?:\w+:)?invoke>/g;
const XML_ARGUMENT = /<(?:\w+:)?parameter(?:=| name=")([\w.-]+)"?>\n?([^]*?)\n?<\/(?:\w+:)?parameter>/g;
const WHOLE_FENCE = /^```(?:json|xml|tool_\w+)?\n([^]*)\n```$/;
const UNREADABLE = "this call was written as text in your reply. Make it again as a real tool call.";

type Written = Pick<ToolCall, "name" | "arguments" | "invalid">;

function fromJson(text: string): Written[] | undefined {
  const value = orUndefined(() => parseExactJson(text));
  const calls = [value].flat().map((entry): Written | undefined => {
    if (!isObject(entry)) return undefined;
    const { name, arguments: given, parameters, args, input } = isObject(entry.function) ? entry.function : entry;
    const written = given ?? parameters ?? args ?? input;
    const parsed = typeof written === "string" ? orUndefined(() => parseExactJson(written)) : written;
    return typeof name === "string" && isObject(parsed) ? { name, arguments: parsed } : undefined;
  });
  return calls.length > 0 && calls.every((call) => call !== undefined) ? calls : undefined;
}

/** Every value is text here. The step that repairs calls gives each the type that its tool asks for. */
function fromXml(text: string): Written[] | undefined {
  if (text.replace(XML_CALL, "").trim()) return undefined;
  const calls = [...text.matchAll(XML_CALL)].map(([, name, body, otherName, otherBody]): Written | undefined => {
    const inside = body ?? otherBody ?? "";
    const entries = [...inside.matchAll(XML_ARGUMENT)].map(([, key, value]) => [key, value]);
    // An argument whose tag was left open would swallow the next one.
    if (
      inside.replace(XML_ARGUMENT, "").trim() ||
      entries.length !== inside.split(/<(?:\w+:)?parameter\b/).length - 1
    ) {
      return undefined;
    }
    return { name: name ?? otherName ?? "", arguments: Object.fromEntries(entries) as JsonObject };
  });
  return calls.every((call) => call !== undefined) ? calls : undefined;
}

/** Nothing unless the text is calls and nothing else: words after a call were written without its result. */
function parseCalls(text: string): Written[] | undefined {
  const parts = text.split(WRAPPER).filter((part) => part.trim());
  const calls = parts.map((part) => fromJson(part) ?? fromXml(part));
  return parts.length > 0 && calls.every((each) => each !== undefined) ? calls.flat() : undefined;
}

/** The model gets an error for it, and the limit on failing calls ends a run in which it never does better. */
function unreadable(text: string, names: readonly string[]): Written[] {
  const name = text.match(/[\w-]+/g)?.find((word) => names.includes(word)) ?? "unknown";
  return [{ name, arguments: {}, invalid: UNREADABLE }];
}

/** A reply that is one call with no marker. It must name a real tool, as it could be an answer in JSON. */
function unmarked(text: string, names: readonly string[]): Written[] | undefined {
  const calls = fromJson(text);
  if (calls) return calls.every(({ name }) => names.includes(name)) ? calls : undefined;
  const [, called, keyed] =
    /^([\w-]+) ?(?:\([^]*\)|\{[^]*\})$|^\[?\{\s*"name": ?"([\w-]+)",\s*"(?:arguments|parameters)"/.exec(text) ?? [];
  const isProse = called !== undefined && /\n\n/.test(text);
  return !isProse && names.includes(called ?? keyed ?? "") ? unreadable(text, names) : undefined;
}

/** The calls that a reply's text ends with, and the words before them. A call that is quoted as code is not one. */
export function findCalls(reply: string, tools: readonly Tool[]): { before: string; calls: ToolCall[] } | undefined {
  const names = tools.map(({ name }) => name);
  const fenced = WHOLE_FENCE.exec(reply.trim())?.[1];
  const text = (fenced ?? reply).trim();
  const start = withoutCode(text).search(MARKER);
  const written = text.slice(Math.max(start, 0));
  const calls = start < 0 ? unmarked(text, names) : (parseCalls(written) ?? unreadable(written, names));
  if (!calls) return undefined;
  const id = (): string => `call_${crypto.randomUUID().slice(0, 8)}`;
  return {
    before: text.slice(0, Math.max(start, 0)).trim(),
    calls: calls.map((call) => ({ type: "toolCall", id: id(), ...call })),
  };
}
