import type { Cli } from "../../../command/cli.ts";
import { untilAborted, waitAtMost } from "../../../util/async.ts";
import { orUndefined } from "../../../util/errors.ts";
import { formatDuration } from "../../../util/text.ts";
import type { Browser } from "./flow.ts";

const WAIT_MS = 10 * 60_000;

function openPage(page: URL, { env }: Cli): void {
  const opener = env.BROWSER || (process.platform === "darwin" ? "open" : "xdg-open");
  // With no browser here, the person opens the printed address.
  orUndefined(() =>
    Bun.spawn([opener, page.href], { env, stdio: ["ignore", "ignore", "ignore"], detached: true }).unref(),
  );
}

/** The person's browser, and the loopback page that the authorization server sends it back to. */
export function openBrowser(cli: Cli, port: number = 0): Browser & AsyncDisposable {
  const state = crypto.randomUUID();
  const answer = Promise.withResolvers<URLSearchParams>();
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port,
    fetch(request) {
      const { pathname, searchParams } = new URL(request.url);
      // Any page or program can reach this port, but only the authorization server was told the state.
      if (pathname !== "/callback" || searchParams.get("state") !== state) {
        return new Response("Not found", { status: 404 });
      }
      answer.resolve(searchParams);
      return new Response("phi has the answer. You can close this page and go back to the terminal.", {
        headers: { connection: "close" },
      });
    },
  });
  return {
    state,
    // A client that is registered beforehand for a fixed port is, by convention, registered for localhost.
    redirectUrl: `http://${port ? "localhost" : "127.0.0.1"}:${server.port}/callback`,
    async visit(page) {
      await cli.stderr.write(`Log in at this address, if no browser opens it:\n${page.href}\n`);
      openPage(page, cli);
      const given = await untilAborted(waitAtMost(answer.promise, WAIT_MS), cli.signal);
      if (!given) throw new Error(`no answer came within ${formatDuration(WAIT_MS)}`);
      const code = given.get("code");
      if (!code) throw new Error(`the login was refused: ${given.get("error_description") ?? given.get("error")}`);
      return code;
    },
    [Symbol.asyncDispose]: () => waitAtMost(server.stop(), 1000),
  };
}
