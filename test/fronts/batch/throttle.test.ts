import { expect, test } from "bun:test";
import { Throttle } from "../../../src/fronts/batch/throttle.ts";
import { ProviderError } from "../../../src/core/errors.ts";
import { until } from "../../support/wait.ts";

/** Calls whose ends the test decides. `open` holds those that the throttle has let through. */
function calls(throttle, provider) {
  const open = [];
  const run = { signal: new AbortController().signal, pauseClock: () => new DisposableStack() };
  const send = () => new Promise((resolve, reject) => open.push({ resolve, reject }));
  return {
    open,
    async start(count) {
      for (let rank = 0; rank < count; rank++) {
        throttle
          .hooks(rank)
          .aroundAttempt({ request: { model: { provider } }, send }, run)
          .catch(() => {});
      }
      await Bun.sleep(0);
    },
    async refuseAll(retryAfterMs) {
      for (const { reject } of open.splice(0)) reject(new ProviderError("rate_limit", "Slow down.", { retryAfterMs }));
      await Bun.sleep(0);
    },
  };
}

test("a burst of 429s halves the calls at once a single time, and successes bring them back", async () => {
  const backend = calls(new Throttle(), "a");
  await backend.start(40);
  expect(backend.open).toHaveLength(40);
  await backend.refuseAll(0);
  await backend.start(500);
  await until(() => backend.open.length > 0);
  expect(backend.open).toHaveLength(20);
  for (let answered = 0; answered < 200; answered++) {
    backend.open.shift().resolve({});
    await Bun.sleep(0);
  }
  expect(backend.open.length).toBeGreaterThanOrEqual(40);
});

test("Retry-After holds back every task on that backend, and none on another", async () => {
  const throttle = new Throttle();
  const [limited, other] = [calls(throttle, "a"), calls(throttle, "b")];
  await limited.start(1);
  await limited.refuseAll(60_000);
  await Promise.all([limited.start(5), other.start(5)]);
  expect([limited.open.length, other.open.length]).toEqual([0, 5]);
});
