/** What moves the cursor or erases: CR, LF, backspace, and the sequences for up, column and erase. */
// eslint-disable-next-line no-control-regex -- these are what it is for
const CONTROLS = /(\r|\n|\x08|\x1b\[\d*[AFGJK])/;
// eslint-disable-next-line no-control-regex -- as above
const HAS_CONTROLS = /[\r\x08\x1b]/;

/** Output as a terminal leaves it on the screen: a progress bar's last frame, and no colours. */
export function asOnTerminal(output: string): string {
  if (!HAS_CONTROLS.test(output)) return output;
  const lines = [""];
  let [row, column] = [0, 0];
  for (const [index, part] of output.split(CONTROLS).entries()) {
    const line = lines[row] ?? "";
    const count = index % 2 === 1 ? Number(part.slice(2, -1)) : 0;
    if (index % 2 === 0) {
      const text = Bun.stripANSI(part);
      if (text) lines[row] = line.slice(0, column).padEnd(column) + text + line.slice(column + text.length);
      column += text.length;
    } else if (part === "\n") {
      lines[++row] ??= "";
      column = 0;
    } else if (part === "\r") column = 0;
    else if (part === "\b") column = Math.max(column - 1, 0);
    else if (part.endsWith("G")) column = Math.min(Math.max(count - 1, 0), line.length);
    else if (part.endsWith("K")) {
      lines[row] = count === 0 ? line.slice(0, column) : count === 1 ? line.slice(column) : "";
    }
    // Clearing the whole screen is ignored: what was there is still in a terminal's scrollback.
    else if (part.endsWith("J")) void (count === 0 && lines.splice(row, Infinity, line.slice(0, column)));
    else {
      row = Math.max(row - Math.max(count, 1), 0);
      if (part.endsWith("F")) column = 0;
    }
  }
  return lines.join("\n").toWellFormed();
}
