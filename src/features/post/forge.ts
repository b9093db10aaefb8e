import * as z from "zod";
import type { FileDiff, LineRange } from "../../git/diff.ts";
import type { JsonObject } from "../../util/types.ts";
import { type Api, ForgeError } from "./api.ts";

const userSchema = z.object({ login: z.string(), type: z.string().optional() });
export const commentSchema = z.object({
  id: z.number(),
  body: z.string().nullish(),
  user: userSchema.nullish(),
  html_url: z.string(),
});
export const pullSchema = z.object({
  number: z.number(),
  state: z.string(),
  title: z.string(),
  body: z.string().nullish(),
  html_url: z.string(),
  head: z.object({ ref: z.string(), sha: z.string(), repo: z.object({ full_name: z.string() }).nullish() }),
});
export const repositorySchema = z.object({ clone_url: z.url({ protocol: /^https?$/ }), default_branch: z.string() });

/** `pending` is for one that nobody but its author sees yet. */
export type Comment = z.output<typeof commentSchema> & { pending?: boolean };
export type PullRequest = z.output<typeof pullSchema>;

export interface InlineComment extends Required<LineRange> {
  path: string;
  body: string;
}

/** One repository on a forge. What GitHub and Gitea do alike is done through `api`. */
export interface Forge {
  api: Api;
  /** `OWNER/NAME`. */
  repo: string;
  /** Whether a `suggestion` block gets a button that applies it. */
  appliesSuggestions: boolean;
  /** The query that asks for the largest page. */
  pageSize: string;
  /** The hunks of each file of a pull request. */
  diff(number: number): Promise<Pick<FileDiff, "path" | "hunks">[]>;
  inlineComments(number: number): Promise<Comment[]>;
  editInlineComment(id: number, body: string): Promise<unknown>;
  /** As the request that creates a review has it. */
  placed(comment: InlineComment): JsonObject;
  /** Open and closed ones. Those from other branches may be among them. */
  pullRequests(head: string, base: string): Promise<PullRequest[]>;
}

/** Anyone can copy phi's marker into a comment of their own, so the author counts too. */
export async function ownComments({ api }: Forge, comments: readonly Comment[], marker: string): Promise<Comment[]> {
  const marked = comments.filter(({ body }) => body?.startsWith(marker));
  if (marked.length === 0) return [];
  const me = await api.json("GET /user", userSchema).catch((error: unknown) => {
    // The token of a GitHub App, as in Actions, belongs to no user.
    if (error instanceof ForgeError && error.status === 403 && /by integration/i.test(error.message)) return undefined;
    throw error;
  });
  return marked.filter(({ user }) => (me ? user?.login === me.login : user?.type === "Bot"));
}
