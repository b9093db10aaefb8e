import { type Flag, flatten, type Outline } from "../outline.ts";
import { argumentOffer, type Offer, takesValue, valueOffer } from "./values.ts";

const OPTIONS = { files: "-F", folders: "-f -a '(__fish_complete_directories)'", nothing: "-f" };

function quote(text: string): string {
  return `'${text.replace(/[\\']/g, "\\$&")}'`;
}

function offerOptions(offer: Offer): string {
  return typeof offer === "string" ? OPTIONS[offer] : `-f -a ${quote(offer.choices.join(" "))}`;
}

function flagRule(flag: Flag): string {
  const { alias, help } = flag.setting;
  const value = takesValue(flag) ? ` -r ${offerOptions(valueOffer(flag.setting))}` : "";
  return `-l ${flag.name}${alias ? ` -s ${alias}` : ""}${value} -d ${quote(help)}`;
}

function rules(page: Outline): string[] {
  const words = page.children.map(({ name, command }) => `-f -a ${name} -d ${quote(command.meta.description)}`);
  const all = [...(words.length > 0 ? words : [offerOptions(argumentOffer(page))]), ...page.flags.map(flagRule)];
  return all.map((rule) => `complete -c phi -n '__phi_in "${page.path}"' ${rule}`);
}

export function fishCompletions(tree: Outline): string {
  const pages = flatten(tree);
  return `function __phi_in
    set -l found phi
    for word in (commandline -opc)[2..]
        contains -- "$found $word" ${pages.map(({ path }) => quote(path)).join(" ")}; or break
        set found "$found $word"
    end
    test "$found" = "$argv"
end

complete -c phi -l help -d 'Show help'
${pages.flatMap(rules).join("\n")}
`;
}
