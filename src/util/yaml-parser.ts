import { Composer, type CST, type Document, isScalar, Lexer, LineCounter, Parser, visit } from "yaml";
import { MAX_NESTING, TOO_DEEP } from "./nesting.ts";

export interface YamlOptions {
  /** `failsafe` keeps every scalar as text. */
  schema?: "failsafe";
  /** For documents that the user did not write: of duplicate keys the last wins, and an anchor may be used far more often. */
  lenient?: boolean;
}

type Fail = (problem: string, offset?: number) => never;

/** What pasted text brings along, which the library's messages do not name. */
const LIKELY_CAUSES = [
  [/^\s*```/, "Remove the Markdown fence (```)"],
  [/^\s*\/\//, "A comment starts with #, not //"],
  [/\u00a0/, "The line has no-break spaces; replace them with ordinary ones"],
] as const;

/** Nesting is counted as the text is parsed, where the library would go on until the stack is full. */
function* tokensOf(text: string, lines: LineCounter, fail: Fail): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    // The document and the innermost scalar are on the stack too.
    if (parser.stack.length > MAX_NESTING + 2) fail(TOO_DEEP, parser.offset);
  }
  yield* parser.end();
}

function check(document: Document, fail: Fail, allowDuplicates: boolean = false): void {
  const [error] = document.errors;
  if (error) fail(error.message, error.pos[0]);
  visit(document, {
    // The library's own check compares each key with every other, which takes minutes on a large file.
    Map(_, { items }) {
      if (allowDuplicates) return;
      const seen = new Set<unknown>();
      for (const key of items.map((pair) => pair.key).filter(isScalar)) {
        if (seen.has(key.value)) fail(`the key ${String(key.value)} is given twice`, key.range?.[0]);
        seen.add(key.value);
      }
    },
    Alias(_, { source, range }, ancestors) {
      if (ancestors.some((node) => "anchor" in node && node.anchor === source)) {
        fail(`*${source} is used inside itself`, range?.[0]);
      }
    },
  });
}

/** The value of the one document in `text`. An empty one, as a closing `---` makes, does not count. */
export function yamlValue(written: string, { schema, lenient }: YamlOptions = {}): unknown {
  // YAML counts a lone CR as a line break, but the library does not.
  const text = written.replace(/\r(?!\n)/g, "\n");
  const lines = new LineCounter();
  const composer = new Composer({ merge: true, uniqueKeys: false, logLevel: "error", ...(schema && { schema }) });
  const fail: Fail = (problem, offset = 0) => {
    const { line, col } = lines.linePos(offset);
    const located = `${problem.replace(/\.$/, "")} at line ${line}, column ${col}`;
    const [, advice] = LIKELY_CAUSES.find(([sign]) => sign.test(text.split("\n")[line - 1] ?? "")) ?? [];
    throw new Error(advice ? `${located}. ${advice}` : located);
  };
  const documents = [...composer.compose(tokensOf(text, lines, fail), true, text.length)];
  for (const document of documents) check(document, fail, lenient);
  const [first, second] = documents.filter(({ contents }) => contents && contents.range[1] > contents.range[0]);
  if (second) fail("a second document starts", second.range[0]);
  return first ? first.toJS(lenient ? { maxAliasCount: 100_000 } : {}) : null;
}
