// Each start resumes the conversation that is stored under ./sessions.
import { Agent, FileSessionStore, openSession } from "phi";
import { say, scripted } from "phi/testing";

const model = scripted(({ messages }) => say(`Messages so far: ${messages.length}`));

await using session = await openSession(new FileSessionStore("sessions"), { id: "diary" });
await using agent = new Agent({ model, session });
console.log((await agent.prompt("Hello again").result).text);

// Without a store, a conversation is a JSON string.
await using copy = new Agent({ model });
await copy.restoreMessages(agent.saveMessages());
console.log(`Copied: ${copy.messages.length}`);
