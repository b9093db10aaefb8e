import { once } from "../../../util/async.ts";
import { blue, cyan, dim, green, magenta, plain, red, type Style } from "../style.ts";

/** A block is highlighted anew for each frame while it streams, and some grammars take quadratic time. */
const MAX_CODE_LENGTH = 20_000;

const SCOPES: [RegExp, Style][] = [
  [/^(keyword|meta|doctag)$/, magenta],
  [/^(string|regexp|addition)$/, green],
  [/^(number|literal|built_in|type|symbol)$/, cyan],
  [/^(title|attr|attribute|name|section|selector-\w+)$/, blue],
  [/^(comment|quote)$/, dim],
  [/^deletion$/, red],
];

const ENTITIES: Record<string, string> = { "&lt;": "<", "&gt;": ">", "&amp;": "&", "&quot;": '"', "&#x27;": "'" };

/** The package's own declarations would bring the DOM's types into the whole project. */
interface Highlighter {
  registerLanguage(name: string, grammar: unknown): void;
  getLanguage(name: string): unknown;
  highlight(code: string, options: { language: string; ignoreIllegals: boolean }): { value: string };
}

/** Loaded at the first code block, with `require`: lines that have scrolled away cannot be coloured later. */
const highlighter = once((): Highlighter => {
  const hljs = require("highlight.js/lib/core") as Highlighter;
  const grammars: Record<string, unknown> = {
    bash: require("highlight.js/lib/languages/bash"),
    c: require("highlight.js/lib/languages/c"),
    cpp: require("highlight.js/lib/languages/cpp"),
    csharp: require("highlight.js/lib/languages/csharp"),
    css: require("highlight.js/lib/languages/css"),
    diff: require("highlight.js/lib/languages/diff"),
    dockerfile: require("highlight.js/lib/languages/dockerfile"),
    go: require("highlight.js/lib/languages/go"),
    ini: require("highlight.js/lib/languages/ini"),
    java: require("highlight.js/lib/languages/java"),
    javascript: require("highlight.js/lib/languages/javascript"),
    json: require("highlight.js/lib/languages/json"),
    python: require("highlight.js/lib/languages/python"),
    ruby: require("highlight.js/lib/languages/ruby"),
    rust: require("highlight.js/lib/languages/rust"),
    sql: require("highlight.js/lib/languages/sql"),
    typescript: require("highlight.js/lib/languages/typescript"),
    xml: require("highlight.js/lib/languages/xml"),
    yaml: require("highlight.js/lib/languages/yaml"),
  };
  for (const [name, grammar] of Object.entries(grammars)) hljs.registerLanguage(name, grammar);
  return hljs;
});

/** The lines of a code block, each with styles of its own. */
export function highlight(code: string, info: string = ""): string[] {
  const [language = ""] = info.split(/\s/, 1);
  if (code.length > MAX_CODE_LENGTH || !highlighter().getLanguage(language)) return code.split("\n");

  const html = highlighter().highlight(code, { language, ignoreIllegals: true }).value;
  const open: Style[] = [];
  let styled = "";
  for (const [piece, scope = ""] of html.matchAll(/<span class="(?:hljs-)?([\w-]*)[^>]*>|<\/span>|\n|[^<\n]+/g)) {
    if (piece === "</span>") open.pop();
    else if (piece.startsWith("<")) open.push(SCOPES.find(([pattern]) => pattern.test(scope))?.[1] ?? plain);
    else if (piece === "\n") styled += piece;
    else styled += (open.at(-1) ?? plain)(piece.replace(/&[#\w]+;/g, (entity) => ENTITIES[entity] ?? entity));
  }
  return styled.split("\n");
}
