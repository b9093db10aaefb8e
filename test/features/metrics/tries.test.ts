import { expect, test } from "bun:test";
import { byDifficulty, LADDER, useBackend } from "../../support/ladder.ts";
import { modelServer } from "../../support/model-server/index.ts";
import { collector } from "../../support/otlp.ts";
import { project } from "../../support/phi.ts";

test("the metrics show a job's tries together, and add up by job and by try", async () => {
  await using server = modelServer(byDifficulty);
  using box = project({ "README.md": "" });
  useBackend(box, server);
  await box.phi(["run", "easy", ...LADDER, "--worktree"]);
  const { result } = await box.phi(["run", "hard", ...LADDER, "--json"]);
  const [first, second] = result.tries.map(({ sessionId }) => sessionId);
  const { stdout } = await box.phi(["metrics", "show", first]);
  expect(
    stdout
      .trim()
      .split("\n")
      .slice(-3)
      .map((line) => line.split(/ +/)),
  ).toEqual([
    ["#1", first, "own/small", "failed", "$0.0100"],
    ["#2", second, "own/large", "completed", expect.stringMatching(/^\$1\.0+$/)],
    ["Total", expect.stringMatching(/^\$1\.010*$/)],
  ]);
  const summary = async (key) => JSON.parse((await box.phi(["metrics", "summary", "--by", key, "--json"])).stdout);
  expect(await summary("job")).toContainEqual(expect.objectContaining({ group: first, estimated_cost: 1.01 }));
  expect(await summary("try")).toMatchObject([
    { group: "1", sessions: 2, completed: 1 },
    { group: "2", sessions: 1, completed: 1 },
  ]);
});

test.each([
  ["hard", { "phi.job.passed_with": "own/large" }, undefined],
  ["impossible", {}, 2],
])("the tries at a task that is %s are one trace, under a span for the job", async (prompt, verdict, status) => {
  await using server = modelServer(byDifficulty);
  using otlp = collector();
  using box = project({ "README.md": "" }, { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url });
  useBackend(box, server);
  await box.phi(["run", prompt, ...LADDER, "--meta", "team=web"]);
  const [spans, job] = [otlp.spans().slice(0, -1), otlp.spans().at(-1)];
  expect([job.name, job.status.code || undefined]).toEqual(["job", status]);
  expect(job.attributes).toMatchObject({
    "phi.job.tries": 2,
    "phi.job.cost_usd": 1.01,
    "phi.meta.team": "web",
    ...verdict,
  });
  expect(spans.map(({ traceId, attributes }) => [traceId, attributes["phi.try"]])).toEqual(
    [1, 1, 1, 1, 2, 2, 2, 2].map((number) => [job.traceId, number]),
  );
  const runs = spans.filter(({ name }) => name.startsWith("invoke_agent"));
  expect(runs.map(({ parentSpanId }) => parentSpanId)).toEqual([job.spanId, job.spanId]);
});
