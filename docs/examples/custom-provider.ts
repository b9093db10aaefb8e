// Adds a protocol: POST {prompt} to /complete, and get {text, tokens} back.
// Run it with the address of such a server: ACME_URL=http://localhost:9000 bun docs/examples/custom-provider.ts
import {
  Agent,
  model,
  type ModelRequest,
  type ModelStream,
  ProviderError,
  registerProvider,
  type Reply,
  textOf,
  usageOf,
} from "phi";

async function streamAcme(request: ModelRequest, stream: ModelStream): Promise<Reply> {
  const prompt = request.messages.map((message) => `${message.role}: ${textOf(message)}`).join("\n");
  const response = await fetch(`${request.model.baseUrl}/complete`, {
    method: "POST",
    body: JSON.stringify({ prompt }),
    signal: stream.signal,
  });
  // The kind tells the agent whether to try again.
  if (!response.ok) {
    throw new ProviderError(response.status >= 500 ? "server" : "invalid_request", await response.text());
  }
  const { text, tokens } = (await response.json()) as { text: string; tokens: number };
  await stream.onDelta({ type: "text", delta: text });
  return { content: [{ type: "text", text }], stopReason: "stop", usage: usageOf({ output: tokens }) };
}

registerProvider("acme-complete", () => streamAcme);

await using agent = new Agent({ model: model("acme/small", { api: "acme-complete", baseUrl: process.env.ACME_URL }) });
const { text } = await agent.prompt("Say hello").result;
console.log(text);
