import { expect, test } from "bun:test";
import { formatDuration } from "../../../src/util/text.ts";
import { job, repository } from "../../support/jobs.ts";
import { call, say } from "../../support/model-server/script.ts";

test("the report has the whole patch, the result's time, and the answer rendered with no HTML of its own", async () => {
  using box = await repository({ "a.txt": "a\n", "b.txt": "b\n" });
  const answer = "It is **done**:\n\n- `a < b`\n- [link](javascript:alert(1))\n\n<script>alert(1)</script> &#0;0&#0;";
  const steps = [
    "echo by-shell >> a.txt",
    call("edit", { path: "b.txt", old_text: "b", new_text: "by-edit" }),
    say(answer),
  ];
  const ran = await job(box, steps, ["--report", "~/report.html"]);
  const page = box.home.read("report.html");
  const part = (title) => page.split("<h2>").find((section) => section.startsWith(title));

  expect(part("Changes")).toMatch(/\+by-shell[^]*\+by-edit/);
  expect(part("Answer")).toMatch(/<strong>done<\/strong>[^]*<li>\s*<code>a &lt; b<\/code>/);
  expect(page).not.toMatch(/<script|href="javascript/);
  expect(/<dt>Time<\/dt>\s*<dd>([^<]*)/.exec(page)[1]).toBe(formatDuration(ran.durationMs));
});
