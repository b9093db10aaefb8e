import { type InputBlock, textBlock } from "../../core/messages.ts";
import type { DisplayDetails } from "../../core/tool.ts";
import type { Workspace } from "../../core/workspace.ts";
import { attachment } from "../../job/prompt.ts";
import { oneLine } from "../../util/text.ts";
import type { Screen } from "./screen.ts";

/** Runs a `!command` in a row of its own, and gives its output as an attachment for the model. */
export async function runInShell(
  command: string,
  { workspace, screen, signal }: { workspace: Workspace; screen: Screen; signal: AbortSignal },
): Promise<InputBlock> {
  const row = screen.transcript.addRow("!", command);
  const onOutput = (text: string): void => row.append(text);
  screen.redraw();
  const { exitCode, output } = await workspace.exec({ command, signal, onOutput });
  row.finish({ content: [textBlock(output)], details: { exitCode, expanded: true } satisfies DisplayDetails });
  const report = `$ ${command}\n${output.replaceAll("\0", "").trimEnd()}\n[Exit code ${exitCode}]`;
  return attachment(Buffer.from(report), `the output of !${oneLine(command, 60)}`);
}
