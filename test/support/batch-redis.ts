import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** A real Redis or Valkey on a free loopback port. With `persistent` it logs every write, and so survives a restart. */
export async function redisServer({ persistent = false } = {}) {
  const program = Bun.which("redis-server") ?? Bun.which("valkey-server");
  if (!program) throw new Error("This needs redis-server or valkey-server on the PATH.");
  const cwd = mkdtempSync(join(tmpdir(), "phi-test-"));
  const probe = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data() {} } });
  const { port } = probe;
  probe.stop(true);
  const password = "queue-password-0123456789";
  const url = `redis://:${password}@127.0.0.1:${port}`;
  const options = { port, bind: "127.0.0.1", requirepass: password, save: "", appendonly: persistent ? "yes" : "no" };
  const argv = [program, ...Object.entries(options).flatMap(([name, value]) => [`--${name}`, String(value)])];

  async function send(command: string, ...args: string[]): Promise<unknown> {
    const client = new Bun.RedisClient(url, { autoReconnect: false });
    try {
      await client.connect();
      return await client.send(command, args);
    } finally {
      client.close();
    }
  }

  let child: Bun.Subprocess;
  async function start() {
    child = Bun.spawn(argv, { cwd, env: {}, stdout: "ignore" });
    while (!(await send("PING").catch(() => false))) {
      if (child.exitCode !== null) throw new Error(`${program} exited with ${child.exitCode}.`);
      await Bun.sleep(10);
    }
  }
  async function stop() {
    child.kill("SIGKILL");
    await child.exited;
  }
  await start();

  return {
    url,
    password,
    send,
    async restart() {
      await stop();
      await Bun.sleep(300);
      await start();
    },
    async everythingWritten() {
      const files = new Bun.Glob("**/*.aof").scanSync({ cwd, absolute: true });
      return (await Promise.all([...files].map((file) => Bun.file(file).text()))).join("");
    },
    async [Symbol.asyncDispose]() {
      await stop();
      rmSync(cwd, { recursive: true, force: true });
    },
  };
}
