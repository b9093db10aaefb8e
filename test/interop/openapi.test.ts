import { expect, test } from "bun:test";
import { join } from "node:path";
import { model, streamModel } from "../../providers/index.ts";
import { userMessage } from "../../src/core/messages.ts";
import { compileJsonSchema } from "../../src/util/validation.ts";
import { modelServer, PROTOCOL_NAMES, say } from "../support/model-server/index.ts";
import { GITHUB_QUERIES, GITHUB_SPEC, missedQueries } from "../support/openapi-queries.ts";
import { call, toolsOf } from "../support/openapi.ts";
import { project } from "../support/phi.ts";
import { scratch } from "../support/scratch.ts";
import { until } from "../support/wait.ts";

const EXAMPLES = join(import.meta.dir, "node_modules/@readme/oas-examples");
const PRISM = join(import.meta.dir, "node_modules/@stoplight/prism-cli/dist/index.js");
const FILES = [...new Bun.Glob("{2.0,3.0,3.1}/**/*.{json,yaml}").scanSync(EXAMPLES)].sort();

/** Fails if an operation is left out. */
const load = (file, options = {}) =>
  toolsOf({}, { spec: file, onSkip: (line) => expect.unreachable(line), ...options });

test.each(FILES)("%s loads whole", async (file) => {
  const text = await Bun.file(join(EXAMPLES, file)).text();
  const { paths = {} } = file.endsWith(".json") ? JSON.parse(text) : Bun.YAML.parse(text);
  const operations = Object.values(paths)
    .flatMap(Object.keys)
    .filter((key) => /^(get|put|post|delete|options|head|patch|trace)$/.test(key));
  const tools = await load(join(EXAMPLES, file));
  // A path may also borrow another's operations.
  expect(tools.length).toBeGreaterThanOrEqual(operations.length);
  for (const { parameters } of tools) (await compileJsonSchema(parameters))(sample(parameters));
});

test.each(PROTOCOL_NAMES)(
  "%s takes every schema of the examples and of GitHub's API",
  async (protocol) => {
    await using server = modelServer(() => say("ok"));
    const env = server.env(protocol);
    const request = {
      model: model(env.PHI_MODEL, { baseUrl: env.PHI_BASE_URL }, env),
      sessionId: "s",
      system: "",
      messages: [userMessage("hi")],
    };
    const stream = {
      signal: new AbortController().signal,
      onDelta() {},
      onActivity() {},
      onNotice: (line) => expect.unreachable(line),
    };
    for (const file of [
      ...FILES.filter((name) => name.endsWith(".json")).map((name) => join(EXAMPLES, name)),
      GITHUB_SPEC,
    ]) {
      const all = await load(file);
      for (let start = 0; start < all.length; start += 40) {
        const tools = all.slice(start, start + 40);
        await streamModel({ ...request, tools }, stream);
        expect(server.requests.at(-1).tools).toHaveLength(tools.length);
      }
    }
  },
  120_000,
);

const FORMATS = {
  "date-time": "2020-01-02T03:04:05Z",
  date: "2020-01-02",
  uri: "https://example.com/",
  email: "a@example.com",
  uuid: "123e4567-e89b-12d3-a456-426614174000",
  byte: "aGk=",
};

/** A value with every property filled in, made from the tool's schema alone, as a model would. */
function sample(schema) {
  if (schema.enum) return schema.enum[0];
  if (schema.anyOf) return sample({ ...schema, anyOf: undefined, ...schema.anyOf[0] });
  switch ([schema.type].flat()[0] ?? (schema.properties && "object")) {
    case "object": {
      const properties = Object.entries(schema.properties ?? { R: {}, G: {} });
      return Object.fromEntries(properties.map(([key, property]) => [key, sample(property)]));
    }
    case "array":
      return [sample(schema.items ?? {}), sample(schema.items ?? {})];
    case "integer":
    case "number":
      return schema.minimum ?? 7;
    case "boolean":
      return true;
    default:
      return FORMATS[schema.format] ?? "blue";
  }
}

async function startPrism(file) {
  const home = scratch();
  const child = Bun.spawn([process.execPath, PRISM, "mock", "--errors", "--host", "127.0.0.1", "--port", "0", file], {
    cwd: home.dir,
    env: { HOME: home.dir },
    stdout: Bun.file(home.write("log", "")),
    stderr: "ignore",
  });
  return {
    url: () => until(() => home.read("log").match(/listening on (http:\S+)/)?.[1], 60_000),
    /** The status would not do, since it is also how an operation's own example says "not found". */
    verdict: (index) =>
      until(() =>
        child.exitCode === null
          ? home.read("log").match(/(?<=request |Request )(passed|did not pass)/g)?.[index]
          : "crashed",
      ),
    async [Symbol.asyncDispose]() {
      child.kill();
      await child.exited;
      home[Symbol.dispose]();
    },
  };
}

/** Prism's verdict on one request for each operation. */
async function verdicts(file, from = 0) {
  await using prism = await startPrism(file);
  const tools = await load(file, {
    baseUrl: await prism.url(),
    headers: { authorization: "Bearer dummy", api_key: "dummy" },
  });
  const found = [];
  for (const tool of tools.slice(from)) {
    await call(tool, sample(tool.parameters));
    const verdict = await prism.verdict(found.length);
    found.push([tool.name, verdict]);
    if (verdict === "crashed") return [...found, ...(await verdicts(file, from + found.length))];
  }
  return found;
}

/** Requests that follow OpenAPI and that Prism 5.16 cannot take. test/openapi/requests.test.ts pins their forms. */
const BEYOND_PRISM = [
  // It crashes on a comma in a path.
  "paths_standard",
  "paths_matrix_nonExploded",
  "paths_label_nonExploded",
  "paths_simple_nonExploded",
  "paths_simple_exploded",
  // It crashes on an object in a delimited style.
  "query_spaceDelimited_nonExploded",
  "query_pipeDelimited_nonExploded",
  "formData_spaceDelimited_nonExploded",
  "form_data_pipeDelimited_nonExploded",
  // It refuses the commas that the style prescribes.
  "formData_form_nonExploded",
  // It reads a repeated field as its last value, and JSON in a field as a string.
  "formData_standard",
  "put_anything_multipart_formdata",
];

test.each([
  "3.0/json/parameters-style.json",
  "3.1/json/parameters-style.json",
  "3.0/json/parameters-common.json",
  "3.0/json/schema-encoding-style.json",
  "3.1/json/schema-encoding-style.json",
  "3.0/json/form-data.json",
  "3.0/json/file-uploads.json",
  "3.0/json/request-examples.json",
  "3.0/json/petstore.json",
  "3.1/json/petstore.json",
  "2.0/json/petstore-expanded.json",
  "2.0/json/petstore.json",
])(
  "Prism accepts the requests for %s, as far as it can read them",
  async (file) => {
    const all = await verdicts(join(EXAMPLES, file));
    // Where Swagger 2.0 names no media type, phi sends JSON and Prism takes nothing.
    const untyped = file === "2.0/json/petstore.json" ? /^(placeOrder|createUser.*|updateUser)$/ : undefined;
    const refused = all.filter(([, verdict]) => verdict !== "passed").map(([name]) => name);
    expect(refused.filter((name) => !BEYOND_PRISM.includes(name) && !untyped?.test(name))).toEqual([]);
    expect(refused.length).toBeLessThan(all.length);
  },
  120_000,
);

test("GitHub's whole API leaves the first request under 8 KB", async () => {
  await using server = modelServer([say("hi")]);
  using box = project({}, server.env());
  const { exitCode } = await box.phi([
    "run",
    "--openapi",
    GITHUB_SPEC,
    "--openapi-base-url",
    "http://127.0.0.1:1",
    "hi",
  ]);
  expect(exitCode).toBe(0);
  expect(server.requests[0].bytes).toBeLessThan(8000);
});

test("the right one of GitHub's operations is in the top five for 27 of 30 queries", async () => {
  expect(missedQueries(await load(GITHUB_SPEC), GITHUB_QUERIES).length).toBeLessThanOrEqual(3);
});
