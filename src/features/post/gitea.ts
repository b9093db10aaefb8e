import * as z from "zod";
import { parseDiff } from "../../git/diff.ts";
import { type Api, ForgeError } from "./api.ts";
import { type Comment, commentSchema, type Forge, pullSchema } from "./forge.ts";

const PAGE_SIZE = "limit=50";

const reviewSchema = z.object({ id: z.number(), state: z.string(), comments_count: z.number() });

/** Forgejo has the same API. */
export function gitea(api: Api, repo: string): Forge {
  const pulls = `/repos/${repo}/pulls`;
  return {
    api,
    repo,
    appliesSuggestions: false,
    pageSize: PAGE_SIZE,
    diff: async (number) => parseDiff((await api.request(`GET ${pulls}/${number}.diff`)).text),
    async inlineComments(number) {
      const reviews = await api.list(`GET ${pulls}/${number}/reviews?${PAGE_SIZE}`, reviewSchema);
      const comments: Comment[] = [];
      for (const { id, state } of reviews.filter((review) => review.comments_count > 0)) {
        const inReview = await api.json(`GET ${pulls}/${number}/reviews/${id}/comments`, z.array(commentSchema));
        comments.push(...inReview.map((comment) => ({ ...comment, pending: state === "PENDING" })));
      }
      return comments;
    },
    editInlineComment: (id, body) => api.request(`PATCH /repos/${repo}/issues/comments/${id}`, { body }),
    // A comment has one line, and is shown with those above it.
    placed: ({ path, endLine, body }) => ({ path, body, new_position: endLine }),
    // The list cannot be asked for one branch, and the look-up gives only one pull request, which may be an old one.
    async pullRequests(head, base) {
      const open = await api.list(`GET ${pulls}?state=open&${PAGE_SIZE}`, pullSchema);
      const route = `GET ${pulls}/${encodeURIComponent(base)}/${head.split("/").map(encodeURIComponent).join("/")}`;
      const any = await api.json(route, pullSchema).catch((error: unknown) => {
        if (error instanceof ForgeError && error.status === 404) return [];
        throw error;
      });
      return open.concat(any);
    },
  };
}
