import { LLMock } from "@copilotkit/aimock";
import { describe, expect, test } from "bun:test";
import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { PROTOCOL_NAMES } from "../support/model-server/index.ts";
import { PROTOCOLS } from "../support/model-server/protocols/index.ts";
import { project } from "../support/phi.ts";
import { rawServer } from "../support/providers.ts";

const envFor = (protocol, url) => PROTOCOLS.find(({ name }) => name === protocol).env(url);

/** aimock serves Vertex only under a project and version 1, which is where a token leads. */
const vertexByToken = (url) => ({ GOOGLE_VERTEX_BASE_URL: `${url}/v1`, PHI_API_KEY: "ya29.dummy" });

describe.each(PROTOCOL_NAMES)("%s", (protocol) => {
  test("a tool call goes round on aimock", async () => {
    const mock = new LLMock({ host: "127.0.0.1", port: 0, chunkSize: 4 });
    mock.on({ toolResultContains: "apples" }, { content: "The file lists apples." });
    mock.on({ hasToolResult: false }, { toolCalls: [{ name: "read", arguments: { path: "fruit.txt" } }] });
    await mock.start();
    await using _stop = { [Symbol.asyncDispose]: () => mock.stop() };
    const env = { ...envFor(protocol, mock.url), ...(protocol === "google-vertex" && vertexByToken(mock.url)) };
    using box = project({ "fruit.txt": "apples" }, env);
    const { result } = await box.phi(["run", "--json", "What is in fruit.txt?"]);
    expect(result).toMatchObject({ exitCode: 0, text: "The file lists apples.", turns: 2 });
  });

  test("behind HTTPS_PROXY, a private authority from openssl is refused by name until it is trusted", async () => {
    using box = project();
    await box.shell(
      "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -keyout key.pem -out cert.pem " +
        "-subj /CN=model.test -addext subjectAltName=DNS:model.test",
    );
    const tls = { key: box.read("key.pem"), cert: box.read("cert.pem") };
    using server = rawServer(() => Response.json({ error: { message: "Reached" } }, { status: 400 }), { tls });
    // Whatever it is asked for, this proxy connects to the server above.
    const proxy = createServer().on("connect", (_, client) => {
      const upstream = connect(Number(new URL(server.url).port), "127.0.0.1");
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      for (const [from, to] of [
        [client, upstream],
        [upstream, client],
      ]) {
        from.on("error", () => to.destroy()).pipe(to);
      }
    });
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    using _close = { [Symbol.dispose]: () => void proxy.close() };
    const env = {
      ...envFor(protocol, "https://model.test"),
      HTTPS_PROXY: `http://127.0.0.1:${proxy.address().port}`,
      GCE_METADATA_HOST: "127.0.0.1:1",
    };

    const refused = await box.phi(["run", "--json", "Hello"], { env });
    expect(refused.result).toMatchObject({
      exitCode: 1,
      error: { kind: "tls", message: expect.stringContaining("NODE_EXTRA_CA_CERTS") },
    });
    const trusted = await box.phi(["run", "--json", "Hello"], {
      env: { ...env, NODE_EXTRA_CA_CERTS: box.path("cert.pem") },
    });
    expect(trusted.result.error.message).toContain("Reached");
  });
});
