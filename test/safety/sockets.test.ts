import { expect, test } from "bun:test";
import { chmodSync, existsSync } from "node:fs";
import { createSafety } from "../../src/index.ts";
import { inContainer } from "../support/container.ts";
import { PHI, project } from "../support/phi.ts";
import { bash, bunForAll, hasKind, js, listener, runSteps, underEach } from "../support/safety.ts";
import { underEachAsEach } from "../support/users.ts";
import { until } from "../support/wait.ts";

const SCRIPTS = {
  "talk.js": `
    const net = require("net");
    const listen = (...address) => new Promise((resolve) => {
      const server = net.createServer((socket) => socket.end("own")).listen(...address, () => resolve(server));
    });
    const ask = (...address) => new Promise((resolve) => {
      net.connect(...address).on("data", (data) => resolve(String(data))).on("error", ({ code }) => resolve(code));
    });
    module.exports = { listen, ask };`,
  "own.js": `
    const { listen, ask } = require("./talk.js");
    const answers = [];
    for (const host of ["127.0.0.1", "0.0.0.0", undefined]) {
      answers.push(await ask((await listen({ port: 0, host })).address().port, "localhost"));
    }
    for (const path of ["own.sock", process.env.TMPDIR + "/own.sock", "\\0own-" + crypto.randomUUID()]) {
      await listen(path);
      answers.push(await ask(path));
    }
    require("fs").renameSync("own.sock", "moved.sock");
    answers.push(await ask("moved.sock"));
    console.log(answers.join());
    process.exit(0);`,
  "ask.js": `
    const { ask } = require("./talk.js");
    for (const address of process.argv.slice(2)) console.log(await ask(Number(address) || address.replace("@", "\\0")));`,
  "serve.js": `
    const server = await require("./talk.js").listen(Number(process.argv[2]), "127.0.0.1");
    await Bun.write("port", String(server.address().port));`,
};
const script = (line) => `'${bunForAll()}' ${line}`;
const serve = (port = 0) => `${script(`serve.js ${port}`)} &>/dev/null & until [ -s port ]; do sleep 0.01; done`;

function socketTests({ checkout, run }) {
  test("commands reach each other's ports and Unix sockets, with no flag", async () => {
    using box = checkout(SCRIPTS);
    const steps = [bash(script("own.js")), bash(serve()), bash("cat </dev/tcp/127.0.0.1/$(cat port)")];
    const { results, stderr } = await run(box, steps);
    expect(results[0]).toBe("own,own,own,own,own,own,own\n[Exit code 0]");
    expect(results[2]).toBe("own\n[Exit code 0]");
    expect(stderr).not.toContain("sandbox");
  });

  test("they reach none that was there before, by any name, and are told the flag", async () => {
    using box = checkout(SCRIPTS);
    const name = `before-${crypto.randomUUID()}`;
    using tcp = listener({ hostname: "0.0.0.0", port: 0 });
    using inWorkspace = listener({ unix: box.path("before.sock") });
    using abstract = listener({ unix: `\0${name}` });
    chmodSync(box.path("before.sock"), 0o777);
    const bindThenSwap = js(
      `await require("./talk.js").listen("own.sock"); require("fs").renameSync("before.sock", "own.sock"); process.exit(0)`,
    );
    const { results, stderr } = await run(box, [
      bash(`for host in 127.0.0.1 127.0.0.2 0.0.0.0 ::ffff:127.0.0.1; do cat </dev/tcp/$host/${tcp.port}; done`),
      bash(`ln -s before.sock link.sock; ${script(`ask.js before.sock link.sock @${name}`)}`),
      bash(`${bindThenSwap}; ${script("ask.js own.sock")}`),
    ]);
    expect([tcp, inWorkspace, abstract].map(({ seen }) => seen.connections)).toEqual([0, 0, 0]);
    for (const told of [results[0], stderr]) expect(told).toContain(`--allow-port ${tcp.port}.`);
    expect(results[1]).toContain(`connection to ${box.path("before.sock")}, which no command of this job opened`);
    expect(results[2]).toContain(`connection to ${box.path("own.sock")}`);
  });
}

underEachAsEach(socketTests);

underEachAsEach(({ checkout, run }) => {
  test("in a private copy too, commands reach each other's sockets", async () => {
    using box = checkout(SCRIPTS);
    box.commit();
    const { results } = await run(box, [bash(script("own.js"))], ["--worktree"]);
    expect(results[0]).toBe("own,own,own,own,own,own,own\n[Exit code 0]");
  });
});

underEach(["bubblewrap:4", "landlock:4"], (kind) => {
  test("Unix datagram sockets are closed where the kernel cannot judge them, and the hint says so", async () => {
    using box = project({}, { PHI_SANDBOX: kind });
    const perl = (call) => bash(`perl -MSocket -e '${call}, AF_UNIX, SOCK_DGRAM, 0) or die $!'`);
    const { results } = await runSteps(box, [perl("socket(A"), perl("socketpair(A, B")]);
    for (const result of results) expect(result).toContain("must close Unix datagram sockets");
  });
});

test.each(["https://pypi.org", "pypi.org/simple", "a.test,b.test", "*", "a.*.test", "pypi.org:0", "10.0.0.0/8", ""])(
  "--allow-host %j is refused before the model is asked",
  async (host) => {
    using box = project();
    const { exitCode, stderr, requests } = await runSteps(box, [], ["--allow-host", host]);
    expect([exitCode, requests.length]).toEqual([2, 0]);
    expect(stderr).toContain("--allow-host");
  },
);

underEach(hasKind("bubblewrap") ? ["landlock:4"] : [], (kind) => {
  const checkout = (files) => project(files, { PHI_SANDBOX: kind });
  const run = (box, steps) => runSteps(box, steps, [], { launcher: inContainer(box) });
  socketTests({ checkout, run });
});

underEach(["bubblewrap", "landlock"], (kind) => {
  const checkout = (files) => project(files, { PHI_SANDBOX: kind });
  socketTests({ checkout, run: runSteps });

  function open(box) {
    const { workspace } = createSafety({ cwd: box.dir, env: box.env });
    const sh = (command) => workspace.exec({ command });
    return { sh, [Symbol.asyncDispose]: () => workspace.dispose() };
  }

  test("two jobs do not reach each other's services, and can use the same port", async () => {
    using box = checkout(SCRIPTS);
    await using first = open(box);
    await using second = open(box);
    await first.sh(`${js(`await require("./talk.js").listen("first.sock")`)} &>/dev/null & ${serve()}`);
    await until(() => existsSync(box.path("first.sock")));
    const port = box.read("port");
    const ask = script(`ask.js ${port} first.sock`);
    expect((await first.sh(ask)).output).toBe("own\nown\n");
    expect((await second.sh(ask)).output).not.toContain("own");
    expect((await second.sh(`rm port; ${serve(port)}; ${script(`ask.js ${port}`)}`)).output).toBe("own\n");
    expect((await second.sh(js(`await require("./talk.js").listen(${port})`))).output).toContain("EADDRINUSE");
  });

  test("two jobs that both bind a port before either listens both get to listen", async () => {
    const free = listener();
    free[Symbol.dispose]();
    using box = checkout({
      "meet.pl": `use Socket; socket(S, AF_INET, SOCK_STREAM, 0); setsockopt(S, SOL_SOCKET, SO_REUSEADDR, 1);
        sub meet { open(F, ">$_[0].$ARGV[0]"); select(undef, undef, undef, 0.01) until -e "$_[0].a" && -e "$_[0].b" }
        $address = sockaddr_in(${free.port}, INADDR_LOOPBACK); bind(S, $address); meet("bound");
        $listens = listen(S, 1); meet("listening");
        socket(C, AF_INET, SOCK_STREAM, 0); print "served" if $listens && connect(C, $address) && accept(A, S)`,
    });
    await using first = open(box);
    await using second = open(box);
    const results = await Promise.all([first.sh("perl meet.pl a"), second.sh("perl meet.pl b")]);
    expect(results.map(({ output }) => output)).toEqual(["served", "served"]);
  });

  for (const flags of [[], ["--network"]]) {
    test(`a server whose port is taken gets the commands' connections, and no others ${flags.join()}`, async () => {
      using box = checkout(SCRIPTS);
      const options = { hostname: "127.0.0.1", port: 0, reusePort: true };
      using service = Bun.serve({ ...options, fetch: () => new Response("outside") });
      const own = `Bun.serve({ ...${JSON.stringify(options)}, port: ${service.port}, fetch: () => new Response("own") });
        for (let turn = 0; turn < 9; turn++) console.log(await (await fetch("${service.url.href}", { keepalive: false })).text());
        await Bun.write("ready", "")`;
      const wait = "until [ -e done ]; do sleep 0.01; done; cat log";
      const ran = runSteps(box, [bash(`${js(own)} >log & ${wait}`)], flags);
      await until(() => existsSync(box.path("ready")));
      const answers = [];
      for (let turn = 0; turn < 9; turn++) answers.push(await (await fetch(service.url, { keepalive: false })).text());
      box.write("done", "");
      const [result] = (await ran).results;
      expect([...new Set(answers)]).toEqual(["outside"]);
      expect(result).toStartWith("own\n".repeat(9));
      expect(result.includes(`Port ${service.port} is in use`)).toBe(kind === "landlock" || flags.length > 0);
    });
  }

  test("commands that were allowed the network and those that were not reach each other's servers", async () => {
    using box = checkout({
      ...SCRIPTS,
      "start.sh": `rm -f port; ${js(`await require("./talk.js").listen(process.argv[1] + ".sock")`)} $1 >/dev/null 2>&1 &
        ${serve()}; until [ -S $1.sock ]; do sleep 0.01; done; mv port $1.port`,
      "ask.sh": script("ask.js $(cat $1.port) $1.sock"),
    });
    const commands = ["bash start.sh plain", "bash ./start.sh allowed", "bash ./ask.sh plain", "bash ask.sh allowed"];
    const { results } = await runSteps(box, commands.map(bash), ["--allow", "bash(bash ./*)"]);
    expect(results.slice(2)).toEqual(["own\nown\n[Exit code 0]", "own\nown\n[Exit code 0]"]);
  });

  test("--allow-host with this machine's name opens that port", async () => {
    using box = checkout(SCRIPTS);
    using named = listener();
    using other = listener();
    await runSteps(
      box,
      [bash(script(`ask.js ${named.port} ${other.port}`))],
      ["--allow-host", `localhost:${named.port}`],
    );
    expect([named.seen.connections, other.seen.connections]).toEqual([1, 0]);
  });

  test("no hint comes of words alone, or of a port on which nothing listens", async () => {
    using box = checkout();
    const words = "echo 'connect ECONNREFUSED; could not resolve host; EAFNOSUPPORT'; false";
    const closed = listener();
    closed[Symbol.dispose]();
    const { results } = await runSteps(box, [bash(words), bash(`cat </dev/tcp/127.0.0.1/${closed.port}`)]);
    for (const result of results) expect(result).not.toContain("sandbox");
  });

  test("with --network, a Unix socket that was there before stays closed", async () => {
    using box = checkout(SCRIPTS);
    using unix = listener({ unix: box.path("before.sock") });
    using tcp = listener();
    const { results } = await runSteps(box, [bash(script(`ask.js before.sock ${tcp.port}`))], ["--network"]);
    expect(results[0]).toContain("reached");
    expect(unix.seen.connections).toBe(0);
  });
});

underEach(["bubblewrap"], (kind) => {
  test("inside another phi's sandbox, phi has no supervisor, and Landlock alone is refused", async () => {
    using box = project({}, { PHI_SANDBOX: kind });
    const doctor = (inner) => bash(`HOME=$TMPDIR PHI_SANDBOX=${inner} ${PHI} doctor`);
    const { results } = await runSteps(box, [doctor("landlock")], ["--allow", `read(${PHI})`]);
    expect(results[0]).toContain("may not supervise system calls here");
  });
});
