import { afterAll, beforeAll, expect, test } from "bun:test";
import { copyFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { bash } from "../support/safety.ts";
import { scratch } from "../support/scratch.ts";
import { underEachAsEach } from "../support/users.ts";

const LONG_MS = 240_000;
const TSX = join(import.meta.dir, "node_modules/tsx/dist/cli.mjs");
const PATH = `${dirname(Bun.which("node"))}:/usr/bin:/bin`;

const GO_TEST = `package app

import ("net/http"; "net/http/httptest"; "testing")

func TestServes(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	if response, err := http.Get(server.URL); err != nil || response.StatusCode != 404 { t.Fatal(err) }
}
`;
const POOLS = `import multiprocessing
if __name__ == "__main__":
    with multiprocessing.Manager() as manager, multiprocessing.get_context("forkserver").Pool(2) as pool:
        print(list(manager.list(pool.map(abs, [-1, -2]))))
`;
const REDIS = `redis-server --port 6399 --unixsocket redis.sock --save '' >/dev/null &
  until [ -S redis.sock ]; do sleep 0.02; done; redis-cli -s redis.sock set a stored >/dev/null`;

let built;
// Once, as the HTTP package takes long to compile.
beforeAll(async () => {
  built = scratch({ "go.mod": "module app\n\ngo 1.19\n", "a_test.go": GO_TEST });
  await Bun.$`go test -c -vet=off -o app.test`.cwd(built.dir).quiet();
}, LONG_MS);
afterAll(() => built[Symbol.dispose]());

underEachAsEach(({ checkout, run }) => {
  test("Go's httptest, Python's Manager and forkserver, tsx and Redis work with no flag", async () => {
    using box = checkout({ "pools.py": POOLS, "a.ts": "const answer: number = 42; console.log(answer)" }, { PATH });
    copyFileSync(built.path("app.test"), box.path("app.test"));
    const commands = ["./app.test", "python3 pools.py", `node ${TSX} a.ts`, REDIS, "redis-cli -p 6399 get a"];
    const { results } = await run(box, commands.map(bash), ["--allow", `read(${import.meta.dir})`]);
    expect(results).toEqual(["PASS\n", "[1, 2]\n", "42\n", "", "stored\n"].map((text) => `${text}[Exit code 0]`));
  });
});
