import { textBlock } from "../../core/messages.ts";
import { type DisplayDetails, errorResult, type Tool, type ToolResult } from "../../core/tool.ts";
import { oneLine } from "../../util/text.ts";
import { safeToolNames } from "../../util/tool-names.ts";
import { parseObject } from "../../util/types.ts";
import type { Extension } from "./extension.ts";
import type { Fields } from "./protocol/messages.ts";

const MAX_TIMEOUT_SEC = 3600;
const MAX_DETAIL_LENGTH = 200;

function resultOf({ content, detail, output, isError, error, expanded }: Fields<"ToolResult">): ToolResult {
  if (isError) return errorResult(error || content || "The tool failed and gave no reason.");
  const details: DisplayDetails = {
    ...(detail && { label: detail }),
    ...(output && { output }),
    ...(expanded && { expanded }),
  };
  return { content: [textBlock(content)], details };
}

function toolOf(extension: Extension, spec: Fields<"RegisterTool">, offeredAs: string): Tool {
  const { name, description, schemaJson, timeoutSec, hasDetail, readable } = spec;
  // Not the tool's `timeoutMs`, which would also count the wait behind the extension's other calls.
  const timeoutMs = timeoutSec ? Math.min(timeoutSec, MAX_TIMEOUT_SEC) * 1000 : undefined;
  return {
    name: offeredAs,
    description,
    parameters: { type: "object", properties: {}, ...parseObject(schemaJson) },
    readOnly: readable,
    lenient: true,
    access: () => ({ kind: "external" }),
    async detail(input: unknown): Promise<string> {
      const args = JSON.stringify(input);
      const reply = hasDetail ? await extension.call("ToolDetailInvoke", { name, args }).catch(() => {}) : undefined;
      return oneLine(reply?.detail || args, MAX_DETAIL_LENGTH);
    },
    async run(input: unknown, { signal }): Promise<ToolResult> {
      const options = { signal, timeoutMs, mayOverlap: readable };
      return resultOf(await extension.call("ToolInvoke", { name, args: JSON.stringify(input) }, options));
    },
  };
}

/** The tools of all extensions. Of two with one name, the later is kept. */
export function extensionTools(extensions: readonly Extension[]): Tool[] {
  const owners = new Map<string, { extension: Extension; spec: Fields<"RegisterTool"> }>();
  for (const extension of extensions) {
    for (const spec of extension.tools.filter(({ name }) => name)) {
      const earlier = owners.get(spec.name)?.extension.name;
      if (earlier) {
        extension.warn(`The tool ${spec.name} of the extension "${extension.name}" replaces that of "${earlier}".`);
      }
      owners.set(spec.name, { extension, spec });
    }
  }
  const names = safeToolNames([...owners.keys()]);
  return [...owners.values()].map(({ extension, spec }, index) => toolOf(extension, spec, names[index] ?? spec.name));
}
