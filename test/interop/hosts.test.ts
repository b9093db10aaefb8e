import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import {
  ADDRESSES,
  CA,
  inOwnNetwork,
  NAME_SERVER,
  nameServer,
  PROXY_PASSWORD,
  site,
  usersProxy,
} from "../support/own-network.ts";
import { project } from "../support/phi.ts";
import { bash, listener, runSteps, underEach } from "../support/safety.ts";
import { underEachAsEach } from "../support/users.ts";
import { until } from "../support/wait.ts";

const [REGISTRY, OTHER] = ["registry.example.test", "other.example.test"];
const ALLOW = ["--allow-host", REGISTRY];
const curl = (args) => bash(`curl -fsSL -m 30 --cacert ${CA} ${args}`);

/** Connects again and again, while a second thread flips the address between its own server's and one outside. */
const SWAP = `
#include <arpa/inet.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

struct sockaddr_in inet = { AF_INET };
struct sockaddr_un local = { AF_UNIX, "own.sock" };
in_port_t ports[2];

void *flip(void *unused) {
  for (unsigned turn = 0;; turn++) {
    *(volatile in_port_t *)&inet.sin_port = ports[turn & 1];
    *(volatile short *)(local.sun_path + 1) = *(short *)(turn & 1 ? "ut" : "wn");
  }
}

int serve(int family, void *address, socklen_t length) {
  int server = socket(family, SOCK_STREAM | SOCK_NONBLOCK, 0);
  if (bind(server, address, length) || listen(server, 16)) exit(2);
  return server;
}

void race(int server, int family, void *address, socklen_t length) {
  int seen[2] = { 0, 0 };
  for (int round = 0; round < 100000 && (seen[0] < 300 || seen[1] < 300); round++) {
    int client = socket(family, SOCK_STREAM, 0);
    seen[connect(client, address, length) == 0]++;
    close(accept(server, 0, 0));
    close(client);
  }
  printf(family == AF_INET ? "%d %d " : "%d %d\\n", seen[0] > 0, seen[1] > 0);
}

int main(int count, char **arguments) {
  socklen_t length = sizeof inet;
  inet.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  int tcp = serve(AF_INET, &inet, length), file = serve(AF_UNIX, &local, sizeof local);
  getsockname(tcp, (void *)&inet, &length);
  ports[0] = inet.sin_port;
  ports[1] = htons(atoi(arguments[1]));
  pthread_create(&(pthread_t){ 0 }, 0, flip, 0);
  race(tcp, AF_INET, &inet, length);
  race(file, AF_UNIX, &local, sizeof local);
}
`;

inOwnNetwork(import.meta.path, () => {
  underEachAsEach(({ checkout, run }) => {
    test("a second host is refused by name, by address, by redirect, and to a client that ignores the proxy", async () => {
      using box = checkout();
      const moved = (request) => new URL(request.url).pathname === "/moved";
      await using _registry = site(REGISTRY, (request) =>
        moved(request) ? Response.redirect(`https://${OTHER}/`) : new Response("hello\n"),
      );
      await using other = site(OTHER);
      await using dns = await nameServer();
      const { results, stderr } = await run(
        box,
        [
          curl(`https://${REGISTRY}/ http://${REGISTRY.toUpperCase()}./`),
          curl(`https://${OTHER}/ http://${OTHER}/`),
          curl(`http://${ADDRESSES[OTHER]}/`),
          curl(`https://${REGISTRY}/moved`),
          curl(`-H 'Host: ${OTHER}' http://${REGISTRY}/`),
          curl(`--noproxy '*' http://${OTHER}/`),
          curl(`--noproxy '*' https://unlisted.example.test/`),
          bash(`echo x > /dev/udp/${NAME_SERVER}/53; echo x > /dev/udp/${ADDRESSES[OTHER]}/443`),
        ],
        ALLOW,
      );
      expect(results[0]).toBe("hello\nhello\n[Exit code 0]");
      expect([other.requests, dns.names]).toEqual([[], []]);
      for (const told of [results[1], results[3], results[4], stderr]) expect(told).toContain(`--allow-host ${OTHER},`);
      for (const told of [results[2], results[5]]) expect(told).toContain(`--allow-host ${ADDRESSES[OTHER]},`);
      expect(results[6]).toContain("--allow-host unlisted.example.test,");
    });

    test("with no network, pip's failure comes with the host and the flag", async () => {
      using box = checkout({}, { PATH: "/usr/bin:/bin" });
      await using dns = await nameServer();
      const install =
        "python3 -m pip install --isolated --retries 0 --target t -i https://pypi.example.test/simple dep";
      const { results, stderr } = await run(box, [bash(install)]);
      expect(results[0]).toContain("No matching distribution");
      for (const told of [results[0], stderr]) expect(told).toContain("--allow-host pypi.example.test,");
      expect(dns.names).toEqual([]);
    });

    test("in read-only mode, Maven's failure to download comes with the cause and the flag", async () => {
      const pom = `<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId><version>1</version>
        <pluginRepositories><pluginRepository><id>central</id><url>https://${REGISTRY}</url></pluginRepository></pluginRepositories></project>`;
      using box = checkout({ "pom.xml": pom, "settings.xml": "<settings/>" }, { PATH: "/usr/bin:/bin" });
      box.env.MAVEN_OPTS = `-Duser.home=${box.home.dir} -XX:TieredStopAtLevel=1`;
      box.home.write(".m2/repository/.keep", "");
      const { results } = await run(box, [bash("mvn -B -gs settings.xml test")], ["--mode", "read-only"]);
      expect(results[0]).toContain("BUILD FAILURE");
      expect(results[0]).toContain(
        `download into ${box.home.path(".m2/repository/org")}. To allow it, pass --allow-host`,
      );
    });
  });

  underEach(["bubblewrap", "landlock:4"], (kind) => {
    const checkout = (files = {}) => project(files, { PHI_SANDBOX: kind });

    test("a star opens subdomains alone, and a port that port alone", async () => {
      using box = checkout();
      await using _registry = site(REGISTRY);
      await using _other = site(OTHER);
      const urls = [`https://files.${REGISTRY}`, `https://${OTHER}`, `https://${REGISTRY}`, `http://${OTHER}`];
      const flags = ["--allow-host", `*.${REGISTRY}`, "--allow-host", `${OTHER}:443`];
      const { results } = await runSteps(box, urls.map(curl), flags);
      expect(results.map((result) => result.endsWith("[Exit code 0]"))).toEqual([true, true, false, false]);
      expect(results[3]).toContain(`--allow-host ${OTHER}:80,`);
    });

    test("a name that leads to a private address needs that address named too", async () => {
      using box = checkout();
      await using inner = site("inner.example.test");
      await using loop = site("loop.example.test");
      const steps = [curl("https://inner.example.test"), curl("http://loop.example.test")];
      const flags = ["--allow-host", "*.example.test"];
      const { results } = await runSteps(box, steps, flags);
      expect(results[0]).toContain("also pass --allow-host 10.1.2.3:443.");
      expect([inner.requests, loop.requests]).toEqual([[], []]);
      await runSteps(box, steps, [...flags, "--allow-host", "10.1.2.3:443"]);
      expect([inner.requests.length, loop.requests.length]).toEqual([1, 0]);
    });

    test("a name whose address changes after it was judged does not lead there", async () => {
      using box = checkout();
      await using registry = site(REGISTRY);
      await using inner = site("inner.example.test");
      let asked = 0;
      await using _dns = await nameServer(() => (asked++ % 2 ? "10.1.2.3" : ADDRESSES[REGISTRY]));
      const urls = "http://changing.example.test https://changing.example.test ".repeat(4);
      await runSteps(box, [curl(urls)], ["--allow-host", "changing.example.test"]);
      expect(registry.requests.length).toBeGreaterThan(0);
      expect(inner.requests).toEqual([]);
    });

    test("behind the user's proxy, the hosts are judged first, and its password stays with phi", async () => {
      using box = checkout();
      await using _registry = site(REGISTRY);
      await using _other = site(OTHER);
      await using proxy = await usersProxy();
      const steps = [
        curl(`https://${REGISTRY} http://${REGISTRY} https://files.${REGISTRY}`),
        curl(`https://${OTHER}`),
        bash("env | rev"),
      ];
      const env = { ...proxy.env, NO_PROXY: `localhost, files.${REGISTRY}` };
      const { results } = await runSteps(box, steps, [...ALLOW, "--allow-host", `*.${REGISTRY}`], { env });
      expect(results[0]).toBe(`${`${REGISTRY}\n`.repeat(3)}[Exit code 0]`);
      expect([...proxy.hosts]).toEqual([REGISTRY]);
      expect(results[2]).not.toContain([...PROXY_PASSWORD].reverse().join(""));
    });

    test("--setup and --verify get the hosts that were named, and no others", async () => {
      using box = checkout();
      box.commit();
      await using registry = site(REGISTRY);
      await using other = site(OTHER);
      const both = (path) => `curl -fs http://${REGISTRY}/${path} && ! curl -fs http://${OTHER}/`;
      const { exitCode } = await runSteps(box, [], [...ALLOW, "--setup", both("setup"), "--verify", both("verify")]);
      expect([exitCode, other.requests]).toEqual([0, []]);
      expect([...new Set(registry.requests)]).toEqual([`http://${REGISTRY}/setup`, `http://${REGISTRY}/verify`]);
    });

    test("a service that --setup starts is reached through --allow-port, and no second host from there", async () => {
      using box = checkout();
      box.commit();
      await using other = site(OTHER);
      const serve = `python3 -m http.server 8124 -b 127.0.0.1 &>/dev/null & until curl -s localhost:8124; do sleep 0.05; done`;
      const setup = `${serve}; ! curl -fs --noproxy '*' http://${OTHER}/`;
      const flags = [...ALLOW, "--allow-port", "8124", "--setup", setup];
      const { results } = await runSteps(box, [curl("-o /dev/null localhost:8124")], flags);
      expect([results, other.requests]).toEqual([["[Exit code 0]"], []]);
    });

    test("--allow-port opens that port on this machine alone", async () => {
      using box = checkout();
      using here = listener();
      using there = listener({ hostname: ADDRESSES[OTHER], port: here.port });
      const steps = ["127.0.0.1", ADDRESSES[OTHER]].map((host) => bash(`cat </dev/tcp/${host}/${here.port}`));
      await runSteps(box, steps, ["--allow-port", `${here.port}`]);
      expect([here.seen.connections, there.seen.connections]).toEqual([1, 0]);
    });

    test("a command's server on every address is no way in from another machine", async () => {
      using box = checkout();
      await Bun.$`ip link add near type veth peer name far`.quiet();
      await using farAway = Bun.spawn(["unshare", "-n", "sh", "-c", "echo; exec sleep 300"], { stdout: "pipe" });
      await farAway.stdout.getReader().read();
      const far = (script) => Bun.$`nsenter -n -t ${farAway.pid} bash -c ${script}`.quiet().nothrow();
      await Bun.$`ip link set far netns ${farAway.pid} && ip addr add 198.51.100.1/24 dev near && ip link set near up`;
      await far("ip addr add 198.51.100.2/24 dev far && ip link set far up");
      using usual = listener({ hostname: "0.0.0.0", port: 0 });
      const serve = `python3 -m http.server 8123 -b 0.0.0.0 &>/dev/null & until curl -s localhost:8123; do sleep 0.05; done`;
      const ran = runSteps(box, [bash(`${serve}; touch ready; until [ -e done ]; do sleep 0.02; done`)]);
      await until(() => existsSync(box.path("ready")));
      const reaches = async (port) => (await far(`: </dev/tcp/198.51.100.1/${port}`)).exitCode === 0;
      const reached = [await reaches(usual.port), await reaches(8123)];
      box.write("done", "");
      await ran;
      await Bun.$`ip link delete near`;
      expect(reached).toEqual([true, false]);
    });

    test("a socket's address cannot be swapped after it was judged", async () => {
      using box = checkout({ "swap.c": SWAP });
      using tcp = listener();
      using unix = listener({ unix: box.path("out.sock") });
      expect(await box.shell("cc -O1 -pthread swap.c -o swap")).toMatchObject({ exitCode: 0 });
      const { results } = await runSteps(box, [bash(`./swap ${tcp.port}`)]);
      // Each kind of address was seen both ways.
      expect(results[0]).toStartWith("1 1 1 1\n");
      expect([tcp.seen.connections, unix.seen.connections]).toEqual([0, 0]);
    });
  });
});
