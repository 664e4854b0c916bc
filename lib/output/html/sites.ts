import type { Site } from '../../model/allocations.js';
import { printable } from '../../model/printable.js';
import { adviseSite } from '../../wording/sites.js';
import { sitesFacts } from '../text/sites.js';
import { type Markup, markup } from './markup.js';
import { prose, spansOf } from './prose.js';

/** `cache` of `cache, a dict of 160 tensors`. */
function holderName(heldBy: string): string {
  return /^(.*), an? /.exec(heldBy)?.[1] ?? heldBy;
}

/** `train.py:41, in evaluate (3 MiB a step)`, with the place and the function as code. */
export function placeOf(text: string): Markup[] {
  const [, place, within = '', name = '', amount = ''] =
    /^(.+?:\d+)(?:(, in )(.+?))?( \([^()]*\))?$/.exec(text) ?? [];
  if (place === undefined) return prose(text);
  const spans = [place, within, name, amount].map((part, at) => ({ text: part, isCode: at % 2 === 0 }));
  return spansOf(spans.filter((span) => span.text !== ''));
}

/** A holder is a path through the program's variables, or else a description. */
export function holderOf(heldBy: string): Markup[] {
  const name = holderName(heldBy);
  return prose(heldBy, name.includes(' ') ? undefined : { name, at: 0 });
}

/** A step of advice. The one that names a site's holder has it as code, though it may be a word such as `cache`. */
export function stepOf(step: string, site: Site | undefined): Markup[] {
  if (!site?.heldBy || !adviseSite(site).includes(step)) return prose(step);
  const name = printable(holderName(site.heldBy));
  const before = [...step.matchAll(/ (?:in|of|what) /g)].find(({ index, 0: word }) =>
    step.startsWith(name, index + word.length),
  );
  return prose(
    step,
    before && !name.includes(' ') ? { name, at: before.index + before[0].length } : undefined,
  );
}

/** The line and the holder are the answer, so they are never folded away. A name may fit many files, so the path follows. */
export function linesOf(sites: readonly Site[], caption?: string): Markup | false {
  const file = sites[0]?.frame?.file ?? '';
  const path = /[\\/]/.test(file) && file.replace(/^file:\/\//, '');
  const pairs = sitesFacts(sites).map(
    ({ label, value }) =>
      markup`<div><dt>${label}</dt><dd>${label === 'held by' ? holderOf(value) : placeOf(value)}</dd></div>`,
  );
  return (
    pairs.length > 0 &&
    markup`<div class="lines">${caption !== undefined && markup`<p class="caption">${caption}</p>`}<dl class="sites">${pairs}</dl>${path && markup`<p class="path">${spansOf([{ text: path, isCode: true }])}</p>`}</div>`
  );
}
