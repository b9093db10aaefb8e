// Plays the user in the conformance suite's auth scenarios: configures the server, logs in when told to, and runs a job.
const url = process.argv[2];
const { PHI, MCP_CONFORMANCE_SCENARIO: scenario, MCP_CONFORMANCE_CONTEXT: context = "{}" } = process.env;
const given = JSON.parse(context);
const isMachine = scenario.includes("client-credentials");

async function issuer() {
  const metadata = await fetch(new URL("/.well-known/oauth-protected-resource/mcp", url));
  return (await metadata.json()).authorization_servers[0];
}

const oauth = {
  clientId: scenario.endsWith("cimd") ? "https://conformance-test.local/client-metadata.json" : given.client_id,
  clientSecret: given.client_secret,
  privateKey: given.private_key_pem,
  algorithm: given.signing_algorithm,
  ...(isMachine && { grant: "client_credentials", issuer: await issuer() }),
};
await Bun.write("mcp.json", JSON.stringify({ mcpServers: { s: { url, oauth, required: true } } }));

async function phi(...args) {
  const { stdout, stderr, exitCode } = await Bun.$`${PHI} ${args} --mcp mcp.json`.nothrow();
  return { exitCode, wantsLogin: Buffer.concat([stdout, stderr]).includes("phi mcp login s") };
}

const run = () => phi("run", "go", "--no-stdin", "--allow", "s__*");
let last = await run();
for (let logins = 0; logins < 2 && last.wantsLogin; logins++) {
  await phi("mcp", "login", "s");
  last = await run();
}
process.exit(last.exitCode);
