import { html } from "./html.ts";

export const STYLE = html`<style>
  :root {
    color-scheme: light dark;
    --page: light-dark(#fff, #14161a);
    --panel: light-dark(#f5f6f8, #1d2026);
    --line: light-dark(#d9dde3, #333842);
    --text: light-dark(#1c2026, #e3e6eb);
    --muted: light-dark(#5b6472, #9aa3b1);
    --good: light-dark(#14713a, #62cf8a);
    --bad: light-dark(#b8262c, #ff8c87);
    --unsure: light-dark(#875a00, #e6b84f);
    --wait: light-dark(#aeb6c2, #5f6877);
    --model: light-dark(#2f6bd8, #6ea0f7);
    --tool: light-dark(#dd8a1c, #e8a94f);
    --mono: 13px/1.5 ui-monospace, SFMono-Regular, Menlo, Consolas, "DejaVu Sans Mono", monospace;
  }
  * {
    box-sizing: border-box;
  }
  body {
    max-width: 62rem;
    margin: 0 auto;
    padding: 2rem 1rem 4rem;
    background: var(--page);
    color: var(--text);
    font:
      15px/1.55 system-ui,
      sans-serif;
    overflow-wrap: anywhere;
  }
  h1 {
    margin: 0.5rem 0;
    font-size: 1.5rem;
    line-height: 1.3;
  }
  h2 {
    margin: 2.25rem 0 0.75rem;
    font-size: 1.1rem;
  }
  h3 {
    margin: 0 0 0.35rem;
    font-size: 0.85rem;
  }
  small,
  dt,
  .muted {
    color: var(--muted);
    font-weight: 400;
  }
  small {
    margin-left: 0.4rem;
    font-size: 0.85rem;
  }
  .good {
    color: var(--good);
  }
  .bad {
    color: var(--bad);
  }
  .unsure {
    color: var(--unsure);
  }
  .outcome {
    margin-right: 0.5rem;
    padding: 0.15rem 0.65rem;
    border: 1px solid;
    border-radius: 1rem;
    font-weight: 600;
    background: color-mix(in srgb, currentColor 9%, transparent);
    white-space: nowrap;
  }
  .prose {
    margin: 0.35rem 0;
    white-space: pre-wrap;
  }
  .markdown :is(p, ul, ol, pre, table) {
    margin: 0.5rem 0;
  }
  .markdown :is(td, th) {
    padding: 0.15rem 1rem 0.15rem 0;
    text-align: left;
  }
  .markdown blockquote {
    margin-left: 0;
    padding-left: 1rem;
    border-left: 3px solid var(--panel);
  }
  dd {
    margin: 0;
  }
  .figures {
    display: grid;
    grid-template-columns: repeat(auto-fit, minmax(9.5rem, 1fr));
    gap: 0.6rem;
    margin: 1.25rem 0;
  }
  .figures div {
    padding: 0.6rem 0.85rem;
    border-radius: 8px;
    background: var(--panel);
  }
  .figures dt {
    font-size: 0.85rem;
  }
  .figures dd {
    font-size: 1.35rem;
    font-weight: 600;
  }
  .figures small {
    display: block;
    margin: 0;
    font-size: 0.8rem;
  }
  .facts,
  .call dl {
    display: grid;
    grid-template-columns: fit-content(35%) minmax(0, 1fr);
    gap: 0.15rem 1rem;
  }
  .facts {
    font-size: 0.9rem;
  }
  .key::before {
    content: "";
    display: inline-block;
    width: 0.65em;
    height: 0.65em;
    margin: 0 0.3em 0 0.6em;
    border-radius: 2px;
    background: var(--part);
  }
  .wait {
    --part: var(--wait);
  }
  .model {
    --part: var(--model);
  }
  .tool {
    --part: var(--tool);
  }
  .timeline {
    max-height: 26rem;
    overflow-y: auto;
  }
  .timeline a {
    display: grid;
    grid-template-columns: 2.4rem minmax(0, 1fr) minmax(0, 3fr) 4rem;
    gap: 0.6rem;
    align-items: center;
    padding: 0.1rem 0.3rem;
    border-radius: 4px;
    color: inherit;
    font-size: 0.85rem;
    font-variant-numeric: tabular-nums;
    text-decoration: none;
    white-space: nowrap;
  }
  .timeline a:hover {
    background: var(--panel);
  }
  .timeline span {
    overflow: hidden;
    text-overflow: ellipsis;
  }
  .timeline a > :last-child {
    text-align: right;
  }
  .bar {
    display: flex;
    height: 0.7rem;
  }
  .bar i {
    background: var(--part);
  }
  article {
    margin: 1rem 0;
    padding: 0.1rem 0 0.1rem 0.9rem;
    border-left: 3px solid var(--line);
    scroll-margin: 1rem;
  }
  article.user {
    padding: 0.6rem 0.9rem;
    border-color: var(--model);
    border-radius: 0 8px 8px 0;
    background: var(--panel);
  }
  article:target {
    border-color: var(--tool);
  }
  summary {
    cursor: pointer;
  }
  .aside {
    margin: 0.35rem 0;
  }
  .aside > summary {
    color: var(--muted);
  }
  .call {
    margin: 0.4rem 0;
    border: 1px solid var(--line);
    border-radius: 8px;
    overflow: hidden;
  }
  .call > summary {
    padding: 0.35rem 0.7rem;
    background: var(--panel);
  }
  .call > :not(summary) {
    margin: 0;
    padding: 0.5rem 0.7rem;
    border-top: 1px solid var(--line);
  }
  code,
  pre,
  .stat,
  .call dl {
    font: var(--mono);
  }
  pre,
  .call dl {
    max-height: 30rem;
    overflow-y: auto;
    tab-size: 4;
  }
  pre,
  .call dd {
    white-space: pre-wrap;
  }
  .stat {
    float: right;
    margin: 0.15rem 0 0 0.75rem;
  }
  .call > .diff {
    padding: 0.3rem 0;
  }
  .diff span {
    display: block;
    padding: 0 0.7rem;
  }
  .added {
    background: color-mix(in srgb, var(--good) 15%, transparent);
  }
  .removed {
    background: color-mix(in srgb, var(--bad) 15%, transparent);
  }
  .hunk {
    color: var(--muted);
  }
  img {
    display: block;
    max-width: 100%;
  }
  footer {
    margin-top: 3rem;
    font-size: 0.85rem;
  }
  @media print {
    pre,
    .call dl,
    .timeline {
      max-height: none;
    }
  }
</style>`;
