// Runs one prompt, and approves edits but nothing else: node client.mjs "fix the typo in README.md"
// Needs: npm install @agentclientprotocol/sdk zod
import { spawn } from "node:child_process";
import { Readable, Writable } from "node:stream";
import { client, ndJsonStream, PROTOCOL_VERSION } from "@agentclientprotocol/sdk";

const phi = spawn("phi", ["acp", "--mode", "read-only"], { stdio: ["pipe", "pipe", "inherit"] });

const { agent } = client({ name: "example" })
  .onNotification("session/update", ({ params: { update } }) => {
    if (update.sessionUpdate === "agent_message_chunk") process.stdout.write(update.content.text);
  })
  .onRequest("session/request_permission", ({ params: { toolCall } }) => {
    const optionId = toolCall.kind === "edit" ? "allow_once" : "deny";
    console.log(`${optionId}: ${toolCall.title}`);
    return { outcome: { outcome: "selected", optionId } };
  })
  .connect(ndJsonStream(Writable.toWeb(phi.stdin), Readable.toWeb(phi.stdout)));

try {
  await agent.request("initialize", { protocolVersion: PROTOCOL_VERSION });
  const { sessionId } = await agent.request("session/new", { cwd: process.cwd(), mcpServers: [] });
  const prompt = [{ type: "text", text: process.argv[2] }];
  const { stopReason } = await agent.request("session/prompt", { sessionId, prompt });
  console.log(`\n[${stopReason}]`);
} finally {
  phi.stdin.end();
}
