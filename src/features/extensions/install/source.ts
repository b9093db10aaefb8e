import { UsageError } from "../../../util/errors.ts";

export interface PluginSource {
  owner: string;
  repo: string;
  /** A tag or branch. Absent when unpinned. */
  ref?: string;
}

/** No part may look like an option to git, and no folder that is made from one may be hidden. */
const PART = /^\w[\w.-]*$/;
const REF = /^\w[\w.+-]*$/;

/** Splits `name@ref`. */
export function splitRef(text: string): { name: string; ref?: string } {
  const [name = "", ref, ...more] = text.trim().split("@");
  if (more.length > 0 || (ref !== undefined && (!REF.test(ref) || ref.includes("..")))) {
    throw new UsageError(`${text} is not of the form OWNER/REPO or OWNER/REPO@TAG.`);
  }
  return { name, ref };
}

/** `latest` is no tag: it stands for no pin. */
export function pinned({ owner, repo }: PluginSource, ref: string | undefined): PluginSource {
  return { owner, repo, ...(ref && ref !== "latest" && { ref }) };
}

/** Takes `owner/repo` or the repository's address on `server`, with or without `.git` and `@ref`. */
export function parseSource(text: string, server: string): PluginSource {
  const { name, ref } = splitRef(text);
  const site = RegExp.escape(server.replace(/^\w+:\/\//, ""));
  const path = name.replace(new RegExp(`^(https?://)?(www\\.)?${site}/`, "i"), "").replace(/(\.git)?\/?$/, "");
  const [owner = "", repo = "", ...more] = path.split("/");
  if (more.length > 0 || owner.includes(".") || !PART.test(owner) || !PART.test(repo) || repo.includes("..")) {
    throw new UsageError(`${text} is not a repository on ${server}. Give OWNER/REPO or OWNER/REPO@TAG.`);
  }
  return pinned({ owner, repo }, ref);
}

export function sourceName({ owner, repo, ref }: PluginSource): string {
  return `${owner}/${repo}${ref ? `@${ref}` : ""}`;
}
