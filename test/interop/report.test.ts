import { afterAll, beforeAll, expect, test } from "bun:test";
import { chromium } from "playwright-core";
import { call, fail, modelServer, reply, say } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
const MARKUP = `</title></pre></div>"'><b id="planted">bold</b><script>document.title = "ran"</script>&amp;`;

let browser;
beforeAll(async () => {
  const executablePath = process.env.CHROMIUM ?? Bun.which("chromium");
  if (!executablePath) throw new Error("Install Chromium, or name it in CHROMIUM.");
  browser = await chromium.launch({
    executablePath,
    args: ["--disable-background-networking", "--disable-component-update"],
  });
}, 120_000);
afterAll(() => browser?.close());

async function open(path, options = {}) {
  const page = await browser.newPage({ offline: true, ...options });
  const problems = [];
  page.on(
    "request",
    (request) =>
      request.url() !== `file://${path}` && !request.url().startsWith("data:") && problems.push(request.url()),
  );
  page.on("console", (message) => problems.push(message.text()));
  await page.goto(`file://${path}`);
  return { page, problems };
}

test("a report shows the outcome, cost, timeline, diffs and transcript, and loads nothing", async () => {
  const usage = { input: 1000, output: 100 };
  await using server = modelServer([
    call("read", { path: "dot.png" }, { usage }),
    call("edit", { path: "sum.sh", old_text: "-", new_text: "+" }, { usage }),
    say("It **adds** now.", { usage }),
  ]);
  const files = { "sum.sh": "echo $(($1 - $2))\n", "dot.png": Buffer.from(PIXEL, "base64") };
  using box = project(files, { ...server.env(), PHI_COST_PER_1K_TOKENS: "0.01,0.1" });
  await box.phi([
    "run",
    "--session",
    "a",
    "--report",
    "run.html",
    "--verify",
    "test $(sh sum.sh 2 3) = 5",
    "Fix sum.sh",
  ]);
  await box.phi(["sessions", "show", "a", "--report", "stored.html"]);

  for (const name of ["run.html", "stored.html"]) {
    const { page, problems } = await open(box.path(name));
    expect(await page.title()).toBe("✓ Completed: Fix sum.sh");
    expect(await page.locator(".figures").innerText()).toMatch(/Cost\s+\$0\.0600[^]*Turns\s+3/);
    expect(await page.locator("section .markdown").first().innerText()).toBe("It adds now.");
    expect((await page.locator(".added").first().innerText()).trim()).toBe("+echo $(($1 + $2))");
    await page.locator(".timeline a").first().click();
    await page.locator("article:target summary").click();
    expect(
      await page.locator("article:target img").evaluate((image) => [image.naturalWidth, image.checkVisibility()]),
    ).toEqual([1, true]);
    expect(problems).toEqual([]);
  }
}, 120_000);

test("markup from anywhere in a run stays text", async () => {
  const path = MARKUP.replaceAll("/", "");
  await using server = modelServer([
    reply({
      thinking: MARKUP,
      text: MARKUP,
      calls: [
        { name: "write", args: { path, content: MARKUP } },
        { name: "read", args: { path, [MARKUP]: MARKUP } },
      ],
    }),
    fail(400, { message: MARKUP }),
  ]);
  using box = project({}, { ...server.env(), PHI_NODE_ID: MARKUP });
  await box.phi(["run", "--thinking", "low", "--report", "r.html", "--meta", `<b>=${MARKUP}`, MARKUP]);
  const { page, problems } = await open(box.path("r.html"));
  expect(await page.title()).toBe(`✕ Failed: ${MARKUP}`);
  expect(await page.locator("#planted, script, b:not(summary > b)").count()).toBe(0);
  expect((await page.locator("body").textContent()).split(MARKUP).length).toBeGreaterThan(10);
  expect(problems).toEqual([]);
}, 120_000);

test("a report fits a phone and a desktop, in light and dark", async () => {
  const long = "x".repeat(2000);
  await using server = modelServer([
    call("write", { path: `${"d/".repeat(60)}f`, content: long }),
    call("bash", { command: `echo ${long}` }),
    say(long),
  ]);
  using box = project({}, server.env());
  await box.phi(["run", "--report", "r.html", "--meta", `${long}=${long}`, long]);
  for (const [width, colorScheme, background] of [
    [360, "dark", "rgb(20, 22, 26)"],
    [1400, "light", "rgb(255, 255, 255)"],
  ]) {
    const { page } = await open(box.path("r.html"), { colorScheme, viewport: { width, height: 800 } });
    const seen = await page.evaluate(() => {
      for (const details of document.querySelectorAll("details")) details.open = true;
      return [document.documentElement.scrollWidth <= innerWidth, getComputedStyle(document.body).backgroundColor];
    });
    expect(seen).toEqual([true, background]);
  }
}, 120_000);
