import * as z from "zod";
import { parseHunks } from "../../git/diff.ts";
import type { Api } from "./api.ts";
import { commentSchema, type Forge, pullSchema } from "./forge.ts";

const PAGE_SIZE = "per_page=100";

/** A file that is binary or very large has no `patch`. */
const fileSchema = z.object({ filename: z.string(), patch: z.string().optional() });

export function github(api: Api, repo: string): Forge {
  const pulls = `/repos/${repo}/pulls`;
  return {
    api,
    repo,
    appliesSuggestions: true,
    pageSize: PAGE_SIZE,
    async diff(number) {
      const files = await api.list(`GET ${pulls}/${number}/files?${PAGE_SIZE}`, fileSchema);
      return files.map(({ filename, patch = "" }) => ({ path: filename, hunks: parseHunks(patch) }));
    },
    inlineComments: (number) => api.list(`GET ${pulls}/${number}/comments?${PAGE_SIZE}`, commentSchema),
    editInlineComment: (id, body) => api.request(`PATCH ${pulls}/comments/${id}`, { body }),
    placed: ({ path, line, endLine, body }) => ({
      ...{ path, body, line: endLine, side: "RIGHT" },
      ...(endLine > line && { start_line: line, start_side: "RIGHT" }),
    }),
    pullRequests(branch, base) {
      const query = new URLSearchParams({ state: "all", head: `${repo.split("/")[0]}:${branch}`, base });
      return api.list(`GET ${pulls}?${query}&${PAGE_SIZE}`, pullSchema);
    },
  };
}
