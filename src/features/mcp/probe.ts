import type { Cli } from "../../command/cli.ts";
import type { Notice } from "../../core/events.ts";
import { McpClients } from "../../mcp/clients.ts";
import type { McpServerConfig } from "../../mcp/config.ts";
import { createSafety, type Safety } from "../../safety/index.ts";
import type { Settings } from "../../settings/index.ts";
import { messageOf, PhiError } from "../../util/errors.ts";
import type { Env } from "../../util/types.ts";

/** Tries servers outside a job, with the environment and the masking that a job would give them. */
export class Probe {
  readonly env: Env;
  readonly safety: Safety;
  readonly #cli: Cli;

  constructor({ cwd, passEnv }: Settings, cli: Cli) {
    this.env = cli.env;
    this.safety = createSafety({ cwd, env: cli.env, passEnv });
    this.#cli = cli;
  }

  /** Connects, lists the tools and hangs up. */
  async toolsOf(server: McpServerConfig): Promise<string[]> {
    const { cwd, env } = this.safety.workspace;
    const onNotice = ({ level, message }: Notice): void =>
      this.#cli.notice({ level, message: this.safety.mask(message) });
    const clients = new McpClients({ cwd, env, onNotice, onToolsChanged() {} });
    try {
      await clients.attach(server, this.#cli.signal);
      return clients.tools().map(({ name }) => name);
    } catch (error) {
      this.#cli.signal.throwIfAborted();
      throw new PhiError("mcp", this.safety.mask(messageOf(error)));
    } finally {
      await clients.dispose();
    }
  }
}
