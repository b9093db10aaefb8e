import { Composer, type CST, type Document, isScalar, Lexer, LineCounter, Parser, visit } from "yaml";
import { MAX_NESTING, TOO_DEEP } from "./nesting.ts";

/** What pasted text brings along, which the library's messages do not name. */
const LIKELY_CAUSES = [
  [/^\s*```/, "Remove the Markdown fence (```)"],
  [/^\s*\/\//, "A comment starts with #, not //"],
  [/\u00a0/, "The line has no-break spaces; replace them with ordinary ones"],
] as const;

/** A fault at a place in the text. */
class Flaw extends Error {
  readonly offset: number;

  constructor(message: string, offset: number = 0) {
    super(message);
    this.offset = offset;
  }
}

/** Stops at the limit, where the library would go on until the stack is full. */
function* tokensOf(text: string, lines: LineCounter): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    // The document and the innermost scalar are on the stack too.
    if (parser.stack.length > MAX_NESTING + 2) throw new Flaw(TOO_DEEP, parser.offset);
  }
  yield* parser.end();
}

function check(document: Document): void {
  const [error] = document.errors;
  if (error) throw new Flaw(error.message, error.pos[0]);
  visit(document, {
    // The library's own check compares each key with every other, which takes minutes on a large file.
    Map(_, { items }) {
      const seen = new Set<unknown>();
      for (const key of items.map((pair) => pair.key).filter(isScalar)) {
        if (seen.has(key.value)) throw new Flaw(`the key ${String(key.value)} is given twice`, key.range?.[0]);
        seen.add(key.value);
      }
    },
    Alias(_, { source, range }, ancestors) {
      if (ancestors.some((node) => "anchor" in node && node.anchor === source)) {
        throw new Flaw(`*${source} is used inside itself`, range?.[0]);
      }
    },
  });
}

/** The value of the one document in `text`. An empty one, as a closing `---` makes, does not count. */
export function yamlValue(written: string, options?: { schema: "failsafe" }): unknown {
  // YAML counts a lone CR as a line break, but the library does not.
  const text = written.replace(/\r(?!\n)/g, "\n");
  const lines = new LineCounter();
  const composer = new Composer({ merge: true, uniqueKeys: false, logLevel: "error", ...options });
  try {
    const documents = [...composer.compose(tokensOf(text, lines), true, text.length)];
    documents.forEach(check);
    const [first, second] = documents.filter(({ contents }) => contents && contents.range[1] > contents.range[0]);
    if (second) throw new Flaw("a second document starts", second.range[0]);
    return first ? first.toJS() : null;
  } catch (error) {
    if (!(error instanceof Flaw)) throw error;
    const { line, col } = lines.linePos(error.offset);
    const fault = `${error.message.replace(/\.$/, "")} at line ${line}, column ${col}`;
    const [, advice] = LIKELY_CAUSES.find(([sign]) => sign.test(text.split("\n")[line - 1] ?? "")) ?? [];
    throw new Error(advice ? `${fault}. ${advice}` : fault, { cause: error });
  }
}
