import type { EvidenceView } from '../text/evidence.js';
import type { Section } from '../text/section.js';
import { type FilledColumn, UNKNOWN } from '../text/table.js';
import { type Markup, markup } from './markup.js';
import { breakable, plain } from './prose.js';
import { holderOf, placeOf } from './sites.js';

const LONGEST_NARROW_FACT = 12;

const CELLS_BY_TITLE = new Map([
  ['Allocated at', placeOf],
  ['Held by', holderOf],
]);

function cellOf({ title, align }: FilledColumn, cell: string): Markup {
  const format = cell === UNKNOWN || align === 'right' ? String : (CELLS_BY_TITLE.get(title) ?? breakable);
  return markup`<td class="${align}">${format(cell)}</td>`;
}

function tableOf(title: string, columns: FilledColumn[]): Markup {
  const heads = columns.map((column) => markup`<th scope="col" class="${column.align}">${column.title}</th>`);
  const cellsAt = (at: number) => columns.map((column) => cellOf(column, column.cells[at] ?? ''));
  const body = (columns[0]?.cells ?? []).map((_, at) => markup`<tr>${cellsAt(at)}</tr>`);
  return markup`<div class="scroller"><table aria-label="${title}"><thead><tr>${heads}</tr></thead><tbody>${body}</tbody></table></div>`;
}

/** A name that every row shares stands once, beside the title, which leaves a phone room for the figures. */
export function sectionOf({ title, columns, caption }: Section): Markup {
  const shared = columns.find(
    (column) => column.title === 'Name' && column.cells.length > 1 && new Set(column.cells).size === 1,
  );
  const name = shared?.cells[0];
  const table = tableOf(
    title,
    columns.filter((column) => column !== shared),
  );
  return markup`<section class="panel figures"><h2>${title}${name !== undefined && markup` <span class="caption">${breakable(name)}</span>`}</h2>${table}<p class="caption">${caption}</p></section>`;
}

export function evidenceOf({ facts, tables }: EvidenceView): Markup {
  const longestWord = (text: string) =>
    text.split(' ').reduce((most, word) => Math.max(most, word.length), 0);
  const pairs = facts.map(({ label, value }) => {
    const longest = Math.max(longestWord(label), longestWord(value));
    const isWide = Math.max(value.length, longestWord(value) + 2, longest) > LONGEST_NARROW_FACT;
    const width = longest > 2 * LONGEST_NARROW_FACT ? 'full' : isWide && 'wide';
    return markup`<div class="${width}"><dt>${label}</dt><dd>${/[/\\].*[/\\]/.test(value) ? breakable(value) : plain(value)}</dd></div>`;
  });
  const lists = tables.map(({ label, columns, omittedRows }) => [
    columns.length > 0 && tableOf(label, columns),
    omittedRows > 0 && markup`<p class="caption">${omittedRows} more are in the JSON report.</p>`,
  ]);
  return markup`${pairs.length > 0 && markup`<dl>${pairs}</dl>`}${lists}`;
}
