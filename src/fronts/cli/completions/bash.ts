import { flatten, type Outline } from "../outline.ts";
import { argumentOffer, type Offer, spellings, takesValue, valueOffer } from "./values.ts";

const COMPGEN_OPTIONS = { files: "-f", folders: "-d", nothing: "" };

function offerAssignment(offer: Offer): string {
  return `offer=(${typeof offer === "string" ? COMPGEN_OPTIONS[offer] : `-W '${offer.choices.join(" ")}'`})`;
}

function commandCase(page: Outline): string {
  const values = page.flags
    .filter(takesValue)
    .map((flag) => `        ${spellings(flag).join("|")}) ${offerAssignment(valueOffer(flag.setting))} ;;\n`);
  return `    '${page.path}')
      flags='${[...page.flags.map(({ name }) => `--${name}`), "--help"].join(" ")}'
      case $previous in
${values.join("")}        *) ${offerAssignment(argumentOffer(page))} ;;
      esac ;;
`;
}

/** Needs neither the bash-completion package nor a bash newer than that of macOS. */
export function bashCompletions(tree: Outline): string {
  const pages = flatten(tree);
  const paths = pages.slice(1).map(({ path }) => `'${path}'`);
  return `_phi() {
  local command=phi current=\${COMP_WORDS[COMP_CWORD]} previous=\${COMP_WORDS[COMP_CWORD - 1]} word flags offer
  # bash makes three words of --flag=value.
  if [[ $current == = ]]; then current=; elif [[ $previous == = ]]; then previous=\${COMP_WORDS[COMP_CWORD - 2]}; fi
  for word in "\${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    case "$command $word" in
      ${paths.join("|")}) command="$command $word" ;;
      *) break ;;
    esac
  done
  case $command in
${pages.map(commandCase).join("")}  esac
  [[ $current == -* ]] && offer=(-W "$flags")
  COMPREPLY=()
  [[ \${offer[*]} ]] || return 0
  [[ \${offer[0]} == -W ]] || compopt -o filenames 2>/dev/null
  while IFS= read -r word; do COMPREPLY+=("$word"); done < <(compgen "\${offer[@]}" -- "$current")
}
complete -F _phi phi
`;
}
