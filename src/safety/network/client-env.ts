import type { Env } from "../../util/types.ts";
import { LOOPBACK_NAMES } from "./hosts.ts";

/** Those of the second line outrank a proxy in their program's own config file, which commands could not reach. */
const PROXY_VARIABLES = `
  http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY
  npm_config_proxy npm_config_https_proxy YARN_HTTP_PROXY YARN_HTTPS_PROXY PIP_PROXY CARGO_HTTP_PROXY`;
const LOCAL = LOOPBACK_NAMES.join();

function javaOptions(port: number): string[] {
  return [
    ...["http", "https"].flatMap((scheme) => [`-D${scheme}.proxyHost=127.0.0.1`, `-D${scheme}.proxyPort=${port}`]),
    "-Dhttp.nonProxyHosts=localhost|127.*|[::1]",
    // From 3.9, Maven goes by those only when told to.
    "-Daether.connector.http.useSystemProperties=true",
  ];
}

/** `env`, with every usual client pointed at the proxy on this port. */
export function withProxy(env: Env, port: number): Env {
  const url = `http://127.0.0.1:${port}`;
  const names = PROXY_VARIABLES.trim().split(/\s+/);
  return {
    ...env,
    ...Object.fromEntries(names.map((name) => [name, url])),
    ...{ NPM_CONFIG_PROXY: undefined, NPM_CONFIG_HTTPS_PROXY: undefined, NPM_CONFIG_NOPROXY: undefined },
    ...{ no_proxy: LOCAL, NO_PROXY: LOCAL, npm_config_noproxy: LOCAL },
    NODE_USE_ENV_PROXY: "1",
    GIT_CONFIG_PARAMETERS: `${env.GIT_CONFIG_PARAMETERS ?? ""} 'http.proxy=${url}'`.trim(),
    JAVA_TOOL_OPTIONS: [env.JAVA_TOOL_OPTIONS ?? [], javaOptions(port)].flat().join(" "),
  };
}
