import { shellQuote } from "../../../util/text.ts";
import { type Flag, flatten, type Outline } from "../outline.ts";
import { argumentOffer, type Offer, takesValue, valueOffer } from "./values.ts";

const ACTIONS = { files: "_files", folders: "_files -/", nothing: "()" };

/** For the parts of a specification, in which brackets and colons have a meaning. */
function escape(text: string): string {
  return text.replace(/[\\[\]:]/g, "\\$&");
}

function action(offer: Offer): string {
  return typeof offer === "string" ? ACTIONS[offer] : `(${offer.choices.join(" ")})`;
}

function flagSpecs(flag: Flag): string[] {
  const { alias, help, kind, value = "VALUE" } = flag.setting;
  const repeat = kind === "list" ? "*" : "";
  const rest = `[${escape(help)}]${takesValue(flag) ? `:${escape(value)}:${action(valueOffer(flag.setting))}` : ""}`;
  const long = `${repeat}--${flag.name}${takesValue(flag) ? "=" : ""}${rest}`;
  return alias ? [long, `${repeat}-${alias}${rest}`] : [long];
}

function functionName({ path }: Outline): string {
  return `_${path.replaceAll(" ", "_")}`;
}

function completer(page: Outline): string {
  const { children, flags } = page;
  const specs = [...flags.flatMap(flagSpecs), "--help[Show help]"];
  const names = children.map(({ name, command }) => `    ${shellQuote(`${name}:${command.meta.description}`)}\n`);
  const subCommands = `  local -a subcommands=(
${names.join("")}  )
  if (( CURRENT > 2 && $+functions[${functionName(page)}_$words[2]] )); then
    shift words
    (( CURRENT-- ))
    ${functionName(page)}_$words[1]
    return
  fi
`;
  if (children.length > 0) specs.push("1:command:{_describe command subcommands}");
  else if (page.command.args) specs.push(`*:argument:${action(argumentOffer(page))}`);
  return `${functionName(page)}() {
${children.length > 0 ? subCommands : ""}  _arguments -S \\\n    ${specs.map(shellQuote).join(" \\\n    ")}
}
`;
}

/** Works both as a file in `fpath` and when it is sourced. */
export function zshCompletions(tree: Outline): string {
  return `#compdef phi

${flatten(tree).map(completer).join("\n")}
if [[ $funcstack[1] == _phi ]]; then _phi "$@"; else compdef _phi phi; fi
`;
}
