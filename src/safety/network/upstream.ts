import type { Env } from "../../util/types.ts";
import { type Destination, hasHost, readHost } from "./hosts.ts";

/** As curl reads `NO_PROXY`: a name covers its subdomains, with or without a leading dot. */
function isExempt(list: string, destination: Destination): boolean {
  const entries = list.split(/[\s,]+/);
  const patterns = entries.flatMap((entry) => readHost(entry.replace(/^\*?\./, "")) ?? []);
  const withSubdomains = patterns.map((pattern) => ({ ...pattern, subdomains: true }));
  return entries.includes("*") || hasHost([...patterns, ...withSubdomains], destination);
}

/** The URL of the user's own proxy for a destination, if there is one. */
export function upstreamFor(env: Env, destination: Destination, scheme: "http" | "https"): string | undefined {
  const variable = (name: string): string | undefined => env[name] || env[name.toUpperCase()] || undefined;
  const url = variable(`${scheme}_proxy`) ?? variable("all_proxy");
  if (!url || isExempt(variable("no_proxy") ?? "", destination)) return undefined;
  return url.includes("://") ? url : `http://${url}`;
}
