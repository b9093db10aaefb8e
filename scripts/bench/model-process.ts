// The benchmark's model. It checks nothing and parses no request, so that its cost hardly grows with the history.
import type { Answer, Protocol } from "../../test/support/model-server/protocol.ts";
import { protocolAt, PROTOCOLS } from "../../test/support/model-server/protocols/index.ts";
import { LAST_WORD, type Plan, type Report } from "./model.ts";
import { type ShellTool, shellToolIn } from "./shell-tools.ts";

const WORD = "and so on ";

let plan: Plan = {};
let report: Report = { requests: 0, firstRequestBytes: 0, sawLastOutput: false };
let shellTool: ShellTool | undefined;
const encodedAnswers = new Map<string, Buffer>();

function encode(protocol: Protocol, parts: Partial<Answer>): Buffer {
  const usage = { input: 100, output: 10, reasoning: 0, cacheRead: 0, cacheWrite: 0 };
  const { content, end } = protocol.encode({ model: "scripted", calls: [], usage, sign: () => "signed", ...parts });
  return Buffer.concat([...content, ...end].map((frame) => Buffer.from(frame)));
}

function answer(protocol: Protocol, deltas: number = 1): Buffer {
  return encodedAnswers.getOrInsertComputed(`${protocol.name} ${deltas}`, () =>
    encode(protocol, { text: WORD.repeat(deltas - 1) + LAST_WORD, chunkSize: WORD.length }),
  );
}

function respond(protocol: Protocol, body: Buffer): Buffer {
  if (!body.includes('"tools":[{')) return answer(protocol);
  const step = report.requests++;
  if (step === 0) {
    report.firstRequestBytes = body.length;
    shellTool = shellToolIn(body);
  }
  const command = plan.commands?.[step];
  if (command === undefined || !shellTool) {
    report.sawLastOutput = new RegExp(plan.lastOutput ?? "").test(body.toString());
    return answer(protocol, plan.deltas);
  }
  const json = JSON.stringify(shellTool.args(command));
  return encode(protocol, { calls: [{ id: `call_${step}`, name: shellTool.name, json }] });
}

const server = Bun.serve({
  hostname: "127.0.0.1",
  port: 0,
  idleTimeout: 0,
  routes: {
    "/plan": {
      GET: () => Response.json(report),
      async PUT(request) {
        plan = (await request.json()) as Plan;
        report = { requests: 0, firstRequestBytes: 0, sawLastOutput: false };
        // Before the clock starts.
        for (const protocol of PROTOCOLS) answer(protocol, plan.deltas);
        return Response.json(report);
      },
    },
  },
  async fetch(request) {
    const protocol = request.method === "POST" ? protocolAt(request.url) : undefined;
    if (!protocol) return new Response(null, { status: 404 });
    const body = Buffer.from(await request.arrayBuffer());
    return new Response(respond(protocol, body), { headers: { "content-type": protocol.contentType } });
  },
});

process.on("disconnect", () => process.exit());
process.send?.(server.url.origin);
