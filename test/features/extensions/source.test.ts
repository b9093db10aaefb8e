import { expect, test } from "bun:test";
import { parseSource } from "../../../src/features/extensions/install/source.ts";

const parse = (text) => parseSource(text, "https://github.com");

test.each(["acme/greet", "github.com/acme/greet", "www.GitHub.com/acme/greet.git", "https://github.com/acme/greet/"])(
  "%s names a repository, with or without a pin",
  (text) => {
    expect(parse(text)).toEqual({ owner: "acme", repo: "greet" });
    expect(parse(`${text}@latest`)).toEqual({ owner: "acme", repo: "greet" });
    expect(parse(`${text}@v1.2.3`)).toEqual({ owner: "acme", repo: "greet", ref: "v1.2.3" });
  },
);

test.each([
  "",
  "greet",
  "acme/greet/tree/main",
  "git@github.com:acme/greet.git",
  "example.com/greet",
  "https://example.com/acme/greet",
  "acme/..",
  "acme/.hidden",
  "acme/greet@",
  "acme/greet@a/b",
  "acme/greet@--upload-pack=x",
])("%j is refused", (text) => {
  expect(() => parse(text)).toThrow("OWNER/REPO");
});
