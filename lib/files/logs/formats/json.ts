// Objects in JSON lines or in an array, as a script or Weights & Biases writes them. Their keys are a table's header.
import { parseHeader } from '../columns/header.js';
import { MAX_COLUMNS } from '../limits.js';
import { isCounter } from '../samples/row.js';
import { isReading, meaningOf } from '../vocabulary/meaning.js';
import type { RecordFormat } from './format.js';
import { countLabelled } from './training-log.js';
import { WANDB_METRIC } from './wandb.js';

const TEXT = String.raw`[^"\\]*(?:\\.[^"\\]*)*`;
/** A brace, or a string and any value after it. JSON.parse refuses Python's NaN, and an array that is still being written. */
const TOKEN = new RegExp(String.raw`[{}]|"(${TEXT})"?(?: ?: ?(\{|"${TEXT}"?|[\w.+-]+))?`, 'g');
const JSON_LINE = /^\s*(?:[{"}\]]|\[\s*(?:\{|$))/;
const MOST_DEPTH = 16;
const LONGEST_TEXT = 200;
/** A record that fills less than this share of the header starts a new one, so that rows stay as short as their records. */
const LEAST_FILLED = 1 / 32;

type Fields = Map<string, string>;

interface OpenObject {
  /** An object under a key adds to its parent's, with that key as `path`. */
  fields: Fields;
  path: string;
  /** The field with its time, which the objects in its arrays share. */
  time?: [string, string];
  holdsRecords?: boolean;
}

function holdsReading([key, value]: [string, string]): boolean {
  if (!/^\d/.test(value)) return false;
  const meaning = meaningOf(key);
  const isPlain = meaning?.unit?.dimension === 'bytes' || isCounter(meaning?.role);
  return (
    WANDB_METRIC.test(key) || (key !== 'gpu' && isReading(meaning) && (isPlain || meaning?.aboutGpu === true))
  );
}

/** Finds the innermost objects that hold a reading. One counts once it has closed, so that a torn one does not. */
class Records {
  readonly #open: OpenObject[] = [];

  *in(line: string): Generator<Fields> {
    const open = this.#open;
    if (line.startsWith('{"')) open.length = 0;
    for (const [token, name, value] of JSON_LINE.test(line) ? line.matchAll(TOKEN) : []) {
      if (open.length > MOST_DEPTH) open.length = 0;
      const top = open.at(-1);
      if (token === '{') open.push({ fields: new Map(top?.time && [top.time]), path: '' });
      else if (token === '}') yield* this.#close();
      else if (top && value && top.fields.size <= MAX_COLUMNS) {
        const key = `${top.path}${name ?? ''}`.slice(0, LONGEST_TEXT);
        const cell = value.slice(0, LONGEST_TEXT).replace(/["\t]/g, '');
        if (value === '{') open.push({ fields: top.fields, path: `${key}/` });
        else top.fields.set(key, cell);
        if (/time|date/i.test(key)) top.time ??= [key, cell];
      }
    }
  }

  *#close(): Generator<Fields> {
    const { fields, path, holdsRecords } = this.#open.pop() ?? {};
    // A card's list of processes is no list of cards.
    if (!fields || path || holdsRecords || (fields.has('pid') && this.#open.length > 0)) return;
    if (![...fields].some(holdsReading)) return;
    for (const parent of this.#open) parent.holdsRecords = true;
    yield fields;
  }
}

export const jsonRecords: RecordFormat = {
  kind: 'records',
  rewriter(preview, context) {
    // Any service logs its memory.
    if (!preview.some((line) => /gpu|cuda|vram|alloc|reserved/i.test(line))) return null;
    const probe = new Records();
    const byLine = preview.map((line) => [...probe.in(line)]);
    const seen = byLine.flat();
    const names = new Set(seen.flatMap((fields) => [...fields.keys()]));
    // A script may also print its settings as JSON, or wrap each of its messages in an object.
    const prose = preview.filter(
      (line, at) => !JSON_LINE.test(line) || (line.startsWith('{"') && !byLine[at]?.length),
    );
    const isAside = countLabelled(prose) > seen.length || (seen.length === 1 && prose.length > 2);
    if (isAside || !parseHeader([...names].join('\t'))) return null;
    const records = new Records();
    let header = '';
    return (line) => {
      context.hasObjects = true;
      const rows = [...records.in(line)].flatMap((fields) => {
        if (fields.size < names.size * LEAST_FILLED) names.clear();
        for (const key of fields.keys()) names.add(key);
        const row = [...names].map((name) => fields.get(name) ?? '').join('\t');
        const previous = header;
        header = [...names].join('\t');
        return header === previous ? [row] : [header, row];
      });
      const isTorn = line.startsWith('{"') && !/[}[\]],?$/.test(line);
      return isTorn || !JSON_LINE.test(line) ? [...rows, line] : rows;
    };
  },
};
