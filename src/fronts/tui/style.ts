import type { SelectListTheme } from "@earendil-works/pi-tui";

export type Style = (text: string) => string;

function sgr(open: number, close: number): Style {
  const [on, off] = [`\x1b[${open}m`, `\x1b[${close}m`];
  // A style inside this one may end with the same code, which would end this one too.
  return (text) => on + text.replaceAll(off, off + on) + off;
}

/** Only the terminal's own palette is used, which its theme has already fitted to a dark or light background. */
export const red = sgr(31, 39);
export const green = sgr(32, 39);
export const yellow = sgr(33, 39);
export const blue = sgr(34, 39);
export const magenta = sgr(35, 39);
export const cyan = sgr(36, 39);
export const bold = sgr(1, 22);
export const dim = sgr(2, 22);
export const italic = sgr(3, 23);
export const underline = sgr(4, 24);
export const strikethrough = sgr(9, 29);
export const plain: Style = (text) => text;

export const LIST_THEME: SelectListTheme = {
  selectedPrefix: cyan,
  selectedText: (text) => bold(cyan(text)),
  description: dim,
  scrollInfo: dim,
  noMatch: () => dim("  Nothing matches"),
};

/** For `NO_COLOR`, which leaves weight, slant and the cursor's inverse video alone. */
export function withoutColors(output: string): string {
  // eslint-disable-next-line no-control-regex -- it is the escape sequences that are sought
  return output.replace(/\x1b\[([\d;]+)m/g, (_sequence, codes: string) => {
    const kept = codes.split(";").filter((code) => !/^3\d$/.test(code));
    return kept.length > 0 ? `\x1b[${kept.join(";")}m` : "";
  });
}
