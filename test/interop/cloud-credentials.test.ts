import { describe, expect, test } from "bun:test";
import { generateKeyPairSync } from "node:crypto";
import { withLoopbackOnly } from "../support/loopback-only.ts";
import { AWS_KEYS, modelServer, say } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";
import { rawServer } from "../support/providers.ts";

// `project` gives each run an empty home and switches the metadata look-ups off.

const BEDROCK = "bedrock/global.anthropic.claude-sonnet-5-5";
const TOKEN = "ya29.issued-by-the-test";
const TOMORROW = new Date(Date.now() + 86_400_000);
const STATIC_KEYS = `aws_access_key_id = ${AWS_KEYS.accessKeyId}\naws_secret_access_key = ${AWS_KEYS.secretAccessKey}\n`;
const OTHER_KEYS = { AWS_ACCESS_KEY_ID: "AKIDOTHER", AWS_SECRET_ACCESS_KEY: "other-secret-0123456789" };
const ROLE = "arn:aws:iam::123456789012:role/ci";

function stsReply(action) {
  const credentials = `<AccessKeyId>${AWS_KEYS.accessKeyId}</AccessKeyId><SecretAccessKey>${AWS_KEYS.secretAccessKey}</SecretAccessKey><SessionToken>session</SessionToken><Expiration>${TOMORROW.toISOString()}</Expiration>`;
  const result = `<${action}Result><Credentials>${credentials}</Credentials></${action}Result>`;
  return new Response(
    `<${action}Response xmlns="https://sts.amazonaws.com/doc/2011-06-15/">${result}</${action}Response>`,
  );
}

/** AWS's STS and SSO portal, and Google's token endpoints. With a `status`, it answers only that. */
function tokenService(status?) {
  const asked = [];
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      const form = Object.fromEntries(new URLSearchParams(await request.text()));
      asked.push({ ...form, headers: request.headers.toJSON() });
      if (status) return new Response(form.Action ? "<ErrorResponse/>" : "{}", { status });
      if (form.Action) return stsReply(form.Action);
      const roleCredentials = { ...AWS_KEYS, sessionToken: "session", expiration: TOMORROW.getTime() };
      return Response.json({ roleCredentials, access_token: TOKEN, token_type: "Bearer", expires_in: 3600 });
    },
  });
  return { url: server.url.origin, asked, [Symbol.dispose]: () => void server.stop(true) };
}

/** `setUp` gives the files of the home folder and the variables. */
async function run(model, setUp, { status, args = [] } = {}) {
  await using server = modelServer([say("Hi")]);
  using tokens = tokenService(status);
  using box = project();
  const { files = {}, env } = setUp({ server: server.url, tokens: tokens.url, home: box.home.dir });
  for (const [path, text] of Object.entries(files)) box.home.write(path, text);
  const { result, stderr } = await box.phi(["run", "--json", "--retries", "0", "-m", model, ...args, "Hello"], { env });
  const [request] = server.requests;
  const region = /\/([\w-]+)\/bedrock\/aws4_request/.exec(request?.headers.authorization)?.[1];
  return { result, stderr, request, region, asked: tokens.asked };
}

const onAws =
  (files, env = () => ({})) =>
  ({ server, tokens, home }) => ({
    files: typeof files === "function" ? files({ server, home }) : files,
    env: {
      AWS_ENDPOINT_URL_BEDROCK_RUNTIME: server,
      AWS_ENDPOINT_URL_STS: tokens,
      AWS_ENDPOINT_URL_SSO: tokens,
      ...env({ server, home }),
    },
  });

const AWS_CHAINS = {
  "an assumed role": onAws({
    ".aws/credentials": "[base]\naws_access_key_id = AKIDBASE\naws_secret_access_key = base-secret\n",
    ".aws/config": `[default]\nrole_arn = ${ROLE}\nsource_profile = base\nregion = eu-west-3\n`,
  }),
  "a web identity": onAws({ jwt: "identity", ".aws/config": "[default]\nregion = eu-west-3\n" }, ({ home }) => ({
    AWS_ROLE_ARN: ROLE,
    AWS_WEB_IDENTITY_TOKEN_FILE: `${home}/jwt`,
  })),
  "an SSO login": onAws({
    ".aws/config":
      "[default]\nsso_start_url = start\nsso_region = eu-west-1\nsso_account_id = 123456789012\nsso_role_name = ci\nregion = eu-west-3\n",
    [`.aws/sso/cache/${Bun.SHA1.hash("start", "hex")}.json`]: JSON.stringify({
      accessToken: "login",
      expiresAt: TOMORROW,
    }),
  }),
};

const onGoogle =
  (credentials) =>
  ({ server, tokens, home }) => ({
    files: { jwt: "identity", "adc.json": JSON.stringify(credentials({ tokens, home })) },
    env: {
      GOOGLE_APPLICATION_CREDENTIALS: `${home}/adc.json`,
      GOOGLE_CLOUD_PROJECT: "acme",
      GOOGLE_CLOUD_LOCATION: "europe-west1",
      GOOGLE_VERTEX_BASE_URL: server,
    },
  });

const workloadIdentity = onGoogle(({ tokens, home }) => ({
  type: "external_account",
  audience: "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/ci/providers/ci",
  subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
  token_url: `${tokens}/v1/token`,
  credential_source: { file: `${home}/jwt` },
}));

withLoopbackOnly(import.meta.path, () => {
  describe("AWS", () => {
    test.each(Object.keys(AWS_CHAINS))("%s signs the request, in the profile's region", async (name) => {
      const { result, request, region, asked } = await run(BEDROCK, AWS_CHAINS[name]);
      expect({ text: result.text, region, asked: asked.length }).toEqual({ text: "Hi", region: "eu-west-3", asked: 1 });
      expect(request.headers["x-amz-security-token"]).toBe("session");
    });

    test.each(Object.keys(AWS_CHAINS))(
      "with %s, an outage of the token service is temporary, and a refusal is not",
      async (name) => {
        const outage = await run(BEDROCK, AWS_CHAINS[name], { status: 503 });
        expect(outage.result).toMatchObject({ exitCode: 75, error: { kind: "server" } });
        const refusal = await run(BEDROCK, AWS_CHAINS[name], { status: 403 });
        expect(refusal.result).toMatchObject({ exitCode: 1, error: { kind: "auth" } });
      },
    );

    test("a profile wins over keys in the environment, with no noise", async () => {
      const files = {
        ".aws/credentials": `[eu]\n${STATIC_KEYS}`,
        ".aws/config": "[profile eu]\nregion = eu-central-1\n",
      };
      const { region, stderr } = await run(
        BEDROCK,
        onAws(files, () => ({ ...OTHER_KEYS, AWS_PROFILE: "eu" })),
      );
      expect({ region, stderr }).toEqual({ region: "eu-central-1", stderr: expect.not.stringContaining("WARNING") });
    });

    const KEYS = { AWS_ACCESS_KEY_ID: AWS_KEYS.accessKeyId, AWS_SECRET_ACCESS_KEY: AWS_KEYS.secretAccessKey };

    test.each([
      [{}, "eu-central-1"],
      [{ AWS_REGION: "us-gov-west-1" }, "us-gov-west-1"],
    ])("keys in the environment, with %j, go to %s", async (more, expected) => {
      const files = { ".aws/config": "[default]\nregion = eu-central-1\n" };
      expect(
        (
          await run(
            BEDROCK,
            onAws(files, () => ({ ...KEYS, ...more })),
          )
        ).region,
      ).toBe(expected);
    });

    test.each([
      ["AWS_ENDPOINT_URL", (url) => ({ env: { ...KEYS, AWS_ENDPOINT_URL: url } })],
      ["the profile", (url) => ({ env: KEYS, files: { ".aws/config": `[default]\nendpoint_url = ${url}\n` } })],
      [
        "the profile's services",
        (url) => ({
          env: KEYS,
          files: {
            ".aws/config": `[default]\nservices = own\nendpoint_url = http://127.0.0.1:1\n[services own]\nbedrock_runtime =\n  endpoint_url = ${url}\n`,
          },
        }),
      ],
    ])("the address may come from %s, and the region from --base-url", async (_, setUp) => {
      const { region } = await run(BEDROCK, ({ server }) => setUp(server), { args: ["--base-url", "ap-south-1"] });
      expect(region).toBe("ap-south-1");
    });

    test.each([
      [{}, "https://bedrock-runtime.us-east-1.amazonaws.com"],
      [
        { AWS_REGION: "us-gov-west-1", AWS_USE_FIPS_ENDPOINT: "true" },
        "https://bedrock-runtime-fips.us-gov-west-1.amazonaws.com",
      ],
      [{ AWS_REGION: "cn-north-1" }, "https://bedrock-runtime.cn-north-1.amazonaws.com.cn"],
      [{ AWS_REGION: "eu-west-1", AWS_USE_DUALSTACK_ENDPOINT: "true" }, "https://bedrock-runtime.eu-west-1.api.aws"],
      [
        { AWS_ENDPOINT_URL: "http://127.0.0.1:1", AWS_IGNORE_CONFIGURED_ENDPOINT_URLS: "true" },
        "https://bedrock-runtime.us-east-1.amazonaws.com",
      ],
    ])("with %j the address works out as %s", async (env, address) => {
      using box = project({}, env);
      const module = Bun.resolveSync("../../providers/adapters/aws-endpoint.ts", import.meta.dir);
      const script = `console.log((await (await import("${module}")).resolveAwsEndpoint({})).baseUrl)`;
      expect((await Bun.$`${process.execPath} -e ${script}`.env(box.env).cwd(box.dir).text()).trim()).toBe(address);
    });

    test("no credentials at all is the user's to fix", async () => {
      const { result } = await run(BEDROCK, onAws({}));
      expect(result).toMatchObject({
        exitCode: 1,
        error: { kind: "auth", message: expect.stringContaining("AWS_PROFILE") },
      });
    });
  });

  test("Anthropic: an identity token is traded for a token, in the workspace that is named", async () => {
    await using server = modelServer([say("Hi")], { apiKey: TOKEN });
    using gateway = rawServer(({ path, headers, body }) =>
      path === "/v1/oauth/token"
        ? Response.json({ access_token: TOKEN, token_type: "Bearer", expires_in: 3600 })
        : fetch(server.url + path, { method: "POST", headers, body: JSON.stringify(body) }),
    );
    using box = project();
    const env = {
      ANTHROPIC_BASE_URL: gateway.url,
      ANTHROPIC_IDENTITY_TOKEN_FILE: box.home.write("jwt", "identity\n"),
      ANTHROPIC_FEDERATION_RULE_ID: "rule",
      ANTHROPIC_ORGANIZATION_ID: "acme",
      ANTHROPIC_WORKSPACE_ID: "ci",
    };
    expect((await box.phi(["run", "Hello"], { env })).stdout).toBe("Hi\n");
    expect(gateway.requests[0].body).toMatchObject({ assertion: "identity", workspace_id: "ci" });
  });

  describe("Google", () => {
    test.each([
      ["gemini-4-argon", "/v1beta1/projects/acme/locations/europe-west1/publishers/google/models/gemini-4-argon:"],
      ["claude-sonnet-5-6", "/v1/projects/acme/locations/europe-west1/publishers/anthropic/models/claude-sonnet-5-6:"],
    ])("a workload identity is traded for a token, which reaches %s", async (id, path) => {
      const { result, request, asked } = await run(`vertex/${id}`, workloadIdentity);
      expect(asked).toMatchObject([{ subject_token: "identity" }]);
      expect(request).toMatchObject({
        path: expect.stringContaining(path),
        headers: { authorization: `Bearer ${TOKEN}` },
      });
      expect(result.cost).toBeGreaterThan(0);
    });

    test("a service account signs its own token", async () => {
      const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
      const account = onGoogle(() => ({
        type: "service_account",
        client_email: "ci@example.com",
        private_key: privateKey.export({ type: "pkcs8", format: "pem" }),
        // Outside Google's own domain, no token is fetched.
        universe_domain: "example.com",
      }));
      const { request } = await run("vertex/gemini-4-argon", account);
      const claims = JSON.parse(Buffer.from(request.headers.authorization.split(".")[1], "base64url").toString());
      expect(claims.iss).toBe("ci@example.com");
    });

    test.each([
      [503, { exitCode: 75, error: { kind: "server" } }],
      [400, { exitCode: 1, error: { kind: "auth" } }],
    ])("a %d from the token service ends as %j", async (status, expected) => {
      expect((await run("vertex/gemini-4-argon", workloadIdentity, { status })).result).toMatchObject(expected);
    });
  });
});
