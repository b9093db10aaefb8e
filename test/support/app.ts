import { Terminal } from "@xterm/headless";
import { PHI } from "./phi.ts";
import { until } from "./wait.ts";

export const KEYS = {
  enter: "\r",
  tab: "\t",
  up: "\x1b[A",
  down: "\x1b[B",
  pageDown: "\x1b[6~",
  // As the kitty keyboard protocol sends it, since a bare ESC would merge with the next key.
  escape: "\x1b[27u",
  ctrl: (letter) => String.fromCharCode(letter.charCodeAt(0) - 96),
  paste: (text) => `\x1b[200~${text}\x1b[201~`,
};

/**
 * Starts a program in a pseudo-terminal, with an emulator to read the screen from. Declare it with `await using`.
 * Only `cwd` and `env` reach the program.
 */
export function inTerminal(argv, { cwd, env, cols = 100, rows = 30 }) {
  const emulator = new Terminal({ cols, rows, scrollback: 50_000, allowProposedApi: true });
  const decoder = new TextDecoder();
  let output = "";
  const pty = new Bun.Terminal({
    cols,
    rows,
    data(_terminal, bytes) {
      output += decoder.decode(bytes, { stream: true });
      emulator.write(bytes);
    },
  });
  const startFlags = pty.localFlags;
  emulator.onData((answer) => pty.closed || pty.write(answer));
  const child = Bun.spawn(argv, { cwd, env: { TERM: "xterm-256color", ...env }, terminal: pty });

  const lines = (from) => {
    const buffer = emulator.buffer.active;
    const length = buffer.length - from;
    return Array.from({ length }, (_, row) =>
      buffer
        .getLine(from + row)
        .translateToString(true)
        .trimEnd(),
    );
  };
  /** With the scrollback. */
  const text = () => lines(0).join("\n").trimEnd();
  const screen = () => lines(emulator.buffer.active.baseY).join("\n").trimEnd();

  async function waitFor(wanted, present) {
    const shows = () => (typeof wanted === "string" ? text().includes(wanted) : wanted.test(text()));
    await until(() => shows() === present).catch(() => {
      throw new Error(`The terminal ${present ? "never showed" : "still shows"} ${wanted}:\n${text()}`);
    });
  }

  return {
    child,
    emulator,
    text,
    screen,
    /** All that the program wrote, escape sequences included. */
    output: () => output,
    press: (...keys) => void pty.write(keys.join("")),
    send: (line) => void pty.write(line + KEYS.enter),
    sees: (wanted) => waitFor(wanted, true),
    loses: (wanted) => waitFor(wanted, false),
    /** The cell where this text starts, for its colour and weight. */
    cellOf(wanted) {
      const all = lines(0);
      const row = all.findLastIndex((line) => line.includes(wanted));
      return emulator.buffer.active.getLine(row).getCell(all[row].indexOf(wanted));
    },
    resize(newCols, newRows) {
      emulator.resize(newCols, newRows);
      pty.resize(newCols, newRows);
      child.kill("SIGWINCH");
    },
    /** Whether line editing, the cursor and pasting are as they were before the program started. */
    isRestored: () =>
      pty.localFlags === startFlags &&
      !emulator.modes.bracketedPasteMode &&
      output.lastIndexOf("\x1b[?25h") > output.lastIndexOf("\x1b[?25l"),
    async [Symbol.asyncDispose]() {
      child.kill("SIGTERM");
      await child.exited;
      pty.close();
    },
  };
}

/** Starts the app in a `project`. */
export function startApp(box, args = [], { env = {}, ...size } = {}) {
  return inTerminal([PHI, ...args], { cwd: box.dir, env: { ...box.env, ...env }, ...size });
}

/** As `startApp`, once the footer shows that a session is open. */
export async function openApp(box, args = [], options = {}) {
  const app = startApp(box, args, options);
  await app.sees(/(workspace|read-only|full) .*(\$\d|cost unknown)/);
  return app;
}
