import { expect, test } from "bun:test";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { Server } from "proxy-chain";
import { scratch } from "./scratch.ts";
import { IS_ROOT } from "./users.ts";

/** 203.0.113.0/24 is set aside for examples. Here it stands for the internet, and 10.1.2.3 for a private network. */
export const ADDRESSES = {
  "registry.example.test": "203.0.113.10",
  "files.registry.example.test": "203.0.113.10",
  "other.example.test": "203.0.113.20",
  "proxy.example.test": "203.0.113.30",
  "inner.example.test": "10.1.2.3",
  "loop.example.test": "127.0.0.1",
};
export const NAME_SERVER = "203.0.113.53";

const SET_UP = `
  ip link set lo up && ip route add local 203.0.113.0/24 dev lo && ip route add local 10.1.2.3 dev lo &&
  mount --bind "$OWN_NETWORK/hosts" /etc/hosts && mount --bind "$OWN_NETWORK/resolv.conf" /etc/resolv.conf && exec "$@"`;
const CERTIFY = `
  key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
  openssl req -x509 $key -subj /CN=test-authority -addext keyUsage=keyCertSign -keyout ca.key -out ca.pem &&
  openssl req -x509 $key -subj /CN=example.test -CA ca.pem -CAkey ca.key -keyout key.pem -out cert.pem \
    -addext basicConstraints=CA:FALSE -addext 'subjectAltName=DNS:*.example.test,DNS:files.registry.example.test' &&
  chmod -R a+rX .`;

const folder = process.env.OWN_NETWORK;

/** The authority that signed the certificate of every server there. */
export const CA = `${folder}/ca.pem`;
export const tls = () => ({ cert: readFileSync(`${folder}/cert.pem`), key: readFileSync(`${folder}/key.pem`) });

/** Runs a file's tests in a network namespace that has nothing but loopback, with names and certificates of its own. */
export function inOwnNetwork(file, define, timeoutMs = 600_000) {
  if (folder) return define();
  test(
    "in a network of its own",
    async () => {
      const hosts = Object.entries({ localhost: "127.0.0.1", ...ADDRESSES }).map(([name, ip]) => `${ip} ${name}\n`);
      using files = scratch({ hosts: hosts.join(""), "resolv.conf": `nameserver ${NAME_SERVER}\n` });
      await Bun.$`sh -c ${CERTIFY}`.cwd(files.dir).quiet();
      const only = process.env.PHI_TEST_ONLY ? ["-t", process.env.PHI_TEST_ONLY] : [];
      const tests = [process.execPath, "test", "--timeout", "240000", ...only, file];
      await using child = Bun.spawn(["unshare", IS_ROOT ? "-nm" : "-rnm", "sh", "-c", SET_UP, "sh", ...tests], {
        env: { ...process.env, OWN_NETWORK: files.dir },
        stdio: ["ignore", "inherit", "inherit"],
      });
      expect(await child.exited).toBe(0);
    },
    timeoutMs,
  );
}

/** A site on ports 80 and 443 of a name's address, which notes each request. */
export function site(name, answer = () => new Response(`${name}\n`), hostname = ADDRESSES[name]) {
  const requests = [];
  const fetch = (request) => {
    requests.push(request.url);
    return answer(request);
  };
  const servers = [Bun.serve({ hostname, port: 80, fetch }), Bun.serve({ hostname, port: 443, tls: tls(), fetch })];
  return { requests, [Symbol.asyncDispose]: () => Promise.all(servers.map((server) => server.stop(true))) };
}

export const PROXY_PASSWORD = "the-proxy-password-1f";

/** The user's own proxy, which wants a password and notes each host. */
export async function usersProxy() {
  const hosts = new Set();
  const server = new Server({
    host: ADDRESSES["proxy.example.test"],
    port: 0,
    prepareRequestFunction({ hostname, password }) {
      if (password === PROXY_PASSWORD) hosts.add(hostname);
      return { requestAuthentication: password !== PROXY_PASSWORD };
    },
  });
  await server.listen();
  const url = `http://me:${PROXY_PASSWORD}@proxy.example.test:${server.port}`;
  return { hosts, env: { HTTPS_PROXY: url, http_proxy: url }, [Symbol.asyncDispose]: () => server.close(true) };
}

/** A name server that notes each name, and answers for IPv4 with what `addressOf` gives. */
export async function nameServer(addressOf = () => undefined) {
  const names = [];
  const socket = createSocket("udp4", (query, { address, port }) => {
    const end = query.indexOf(0, 12) + 5;
    const name = query.toString("latin1", 13, end - 5).replace(/[^\w-]/g, ".");
    names.push(name);
    const ip = query.readUInt16BE(end - 4) === 1 ? addressOf(name) : undefined;
    const header = [query[0], query[1], 0x81, 0x80, 0, 1, 0, ip ? 1 : 0, 0, 0, 0, 0];
    const record = ip ? [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4, ...ip.split(".").map(Number)] : [];
    socket.send(Buffer.from([...header, ...query.subarray(12, end), ...record]), port, address);
  });
  await once(socket.bind(53, NAME_SERVER), "listening");
  return { names, [Symbol.asyncDispose]: () => once(socket.close(), "close") };
}
