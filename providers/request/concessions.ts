import type { ModelMessage } from "../../src/core/messages.ts";
import type { ModelConfig, RequestOptions } from "../../src/core/provider.ts";
import type { Compat } from "../compat.ts";

/** How requests differ from what was asked for, because the backend refused that. */
export interface Concessions {
  compat?: Compat;
  /** These replace the request's own. */
  options?: RequestOptions;
  maxTokens?: number;
  serviceTier?: ModelConfig["serviceTier"];
  /** The tools to leave out, by the names that they were sent under. */
  tools?: readonly string[];
  /** The messages whose images to leave out. */
  imagesIn?: readonly ModelMessage[];
  textOnly?: boolean;
}

export function addConcessions(made: Concessions, more: Concessions): Concessions {
  return {
    ...made,
    ...more,
    compat: { ...made.compat, ...more.compat },
    options: { ...made.options, ...more.options },
    tools: [...(made.tools ?? []), ...(more.tools ?? [])],
    imagesIn: [...(made.imagesIn ?? []), ...(more.imagesIn ?? [])],
  };
}
