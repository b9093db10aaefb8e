import { printable } from "../../util/text.ts";
import { type Content, html, type Markup } from "./html.ts";

const OPTIONS = { noHtmlBlocks: true, noHtmlSpans: true };
/** Each stands for one element, so that the renderer's plain strings never hold markup. */
const PLACEHOLDER = /\0(\d+)\0/;

/** Markdown as a page shows it. Its own HTML stays text, and a link shows its address and leads nowhere. */
export function markdown(text: string): Content {
  const elements: Markup[] = [];
  const contentOf = (rendered: string): Content[] =>
    rendered.split(PLACEHOLDER).map((part, index) => (index % 2 === 0 ? part : elements[Number(part)]));
  const element =
    <Meta>(make: (children: Content, meta: Meta) => Markup) =>
    (children: string, meta?: Meta): string =>
      `\0${elements.push(make(contentOf(children), meta as Meta)) - 1}\0`;
  const withAddress = (children: Content, address: string): Markup =>
    html`${children} <span class="muted">(${address})</span>`;
  const callbacks = {
    heading: element((children) => html`<h3>${children}</h3>`),
    paragraph: element((children) => html`<p>${children}</p>`),
    blockquote: element((children) => html`<blockquote>${children}</blockquote>`),
    code: element((children) => html`<pre>${children}</pre>`),
    codespan: element((children) => html`<code>${children}</code>`),
    strong: element((children) => html`<strong>${children}</strong>`),
    emphasis: element((children) => html`<em>${children}</em>`),
    strikethrough: element((children) => html`<del>${children}</del>`),
    hr: element(() => html`<hr />`),
    list: element((children, { ordered, start }: { ordered: boolean; start?: number }) =>
      ordered
        ? html`<ol start="${start}">
            ${children}
          </ol>`
        : html`<ul>
            ${children}
          </ul>`,
    ),
    listItem: element((children) => html`<li>${children}</li>`),
    table: element(
      (children) =>
        html`<table>
          ${children}
        </table>`,
    ),
    tr: element(
      (children) =>
        html`<tr>
          ${children}
        </tr>`,
    ),
    th: element((children) => html`<th>${children}</th>`),
    td: element((children) => html`<td>${children}</td>`),
    link: element((children, { href }: { href: string }) => withAddress(children, href)),
    image: element((children, { src }: { src: string }) => withAddress(children, src)),
  };
  return html`<div class="markdown">${contentOf(Bun.markdown.render(printable(text), callbacks, OPTIONS))}</div>`;
}
