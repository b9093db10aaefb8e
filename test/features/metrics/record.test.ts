import { expect, test } from "bun:test";
import { flatPrice } from "../../../providers/flat-price.ts";
import { metricsEnabled, tracingEnabled } from "../../../src/features/metrics/environment.ts";
import { metricsFromJournal, parseMetrics } from "../../../src/features/metrics/parse.ts";
import { summarizeBy } from "../../../src/features/metrics/summary.ts";
import { facts, record, turn } from "../../support/metrics.ts";

test("totals follow from the turns", () => {
  const turns = [10, 40, 20, 1000, 31].map((duration_ms) => turn({ duration_ms, model: duration_ms > 30 ? "b" : "a" }));
  turns[0] = { ...turns[0], tools_used: ["read", "__proto__", "read"], tool_call_count: 3, tool_failed: 1 };
  turns[1] = { ...turns[1], tools_used: ["bash"], tool_call_count: 1, outcome: "error" };
  const totals = record({}, turns);
  expect(totals).toMatchObject({
    model: "b",
    total_turns: 5,
    total_duration_ms: 1101,
    avg_turn_ms: 220,
    p50_turn_ms: 31,
    p95_turn_ms: 1000,
    tool_fail_rate: 0.25,
    error_count: 1,
  });
  expect(JSON.stringify(totals.tool_breakdown)).toBe('{"read":2,"__proto__":1,"bash":1}');
});

test("a session with no turns has zeros, and one unknown cost makes the total unknown", () => {
  expect(record({}, [])).toMatchObject({ avg_turn_ms: 0, p99_turn_ms: 0, tool_fail_rate: 0, estimated_cost: 0 });
  expect(record({}, [turn({ estimated_cost: 0.1 }), turn({ estimated_cost: 0.2 })]).estimated_cost).toBe(0.3);
  expect(record({}, [turn(), turn({ estimated_cost: null })]).estimated_cost).toBeNull();
});

test("a journal that ends in mid-run gives an unfinished record, without its damaged entries", () => {
  const rebuilt = metricsFromJournal([
    { facts: facts({ outcome: "unfinished" }) },
    { turn: turn({ turn_number: 1, output_tokens: 1 }) },
    { turn: turn({ turn_number: 1, output_tokens: 5 }) },
    { turn: { turn_number: 2 } },
    null,
    { turn: turn({ turn_number: 3, output_tokens: 2, started_at: "2027-01-01T00:01:00.000Z", duration_ms: 500 }) },
  ]);
  expect(rebuilt).toMatchObject({
    outcome: "unfinished",
    total_output_tokens: 7,
    updated_at: "2027-01-01T00:01:00.500Z",
  });
});

test("a record from outside is checked", () => {
  expect(parseMetrics({ ...record(), total_turns: 99 }, "x")).toEqual(record());
  expect(() => parseMetrics(record({ session_id: "../up" }), "x")).toThrow("session_id");
  expect(() => parseMetrics({ format: 2 }, "x")).toThrow("needs a newer phi");
});

test("a summary keeps unknown costs apart from known ones", () => {
  const sessions = [
    record({ custom: { team: "web" } }, [turn({ estimated_cost: 0.5 })]),
    record({ custom: { team: "web" }, outcome: "failed" }, [turn({ estimated_cost: null })]),
    record({}, [turn({ estimated_cost: 2 })]),
  ];
  expect(summarizeBy(["team"], sessions)).toMatchObject([
    { group: null, sessions: 1, estimated_cost: 2 },
    { group: "web", sessions: 2, completed: 1, estimated_cost: null, known_cost: 0.5, unpriced_sessions: 1 },
  ]);
  expect(summarizeBy(["custom.team"], sessions)).toMatchObject([{ group: null }, { group: "web" }]);
  expect(summarizeBy(["constructor"], sessions)).toMatchObject([{ group: null, sessions: 3 }]);
});

test("the variables that turn things on and off", () => {
  for (const value of ["false", "0", "No", "OFF", "", " off "]) {
    expect(metricsEnabled({ PHI_METRICS_ENABLED: value })).toBe(false);
  }
  for (const value of [undefined, "1", "true"]) expect(metricsEnabled({ PHI_METRICS_ENABLED: value })).toBe(true);
  const endpoint = { OTEL_EXPORTER_OTLP_ENDPOINT: "http://127.0.0.1:1" };
  const settings = [
    {},
    endpoint,
    { ...endpoint, OTEL_SDK_DISABLED: "TRUE" },
    { ...endpoint, OTEL_TRACES_EXPORTER: "none" },
  ];
  expect(settings.map(tracingEnabled)).toEqual([false, true, false, false]);
});

test.each(["0.002", "0.002,", "a,b", "-1,2", "1,2,3", "0,002,0,008", "Infinity,1"])(
  "the price %s is ignored",
  (text) => {
    const warnings = [];
    expect(flatPrice({ PHI_COST_PER_1K_TOKENS: text }, (warning) => warnings.push(warning))).toBeUndefined();
    expect(warnings).toHaveLength(1);
  },
);
