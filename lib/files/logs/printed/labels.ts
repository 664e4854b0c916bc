// Finds the values in a line of free text, and works out from the words around each what it is.
import { MAX_CARDS } from '../limits.js';
import { isCounter, type Quantity } from '../samples/row.js';
import { sizeNamed, usualWord, wordsOf } from '../vocabulary/meaning.js';
import { GPU_WORDS, HOST_WORDS, LOAD_WORDS, NO_READING_WORDS } from '../vocabulary/names.js';
import { printedUnit, unitNamed, type Unit } from '../vocabulary/units.js';
import { parseNumber } from '../vocabulary/values.js';
import type { Reading } from './readings.js';
import { spelledOut } from './shorthand.js';

export interface LabelledValue extends Reading {
  /** Plain "GPU memory", which scripts also print once for the card's size. */
  isVague: boolean;
  /** Whether its line or heading names the GPU at all. */
  namesGpu: boolean;
  /** Of two values on a line that say the same thing, the higher ranked is read. */
  rank: number;
}

/** Whom a line, or the heading above it, speaks of. After `gpu memory`, a bare "utilisation" is fullness. */
export interface Subject {
  about: 'gpu' | 'gpu memory' | 'host' | null;
  index: number | null;
}

export const NO_SUBJECT: Subject = { about: null, index: null };

/** Longer lines are data that a program dumped. */
const LONGEST_LINE = 2000;
/** A quick test that rules out most other lines. */
const HINT = /gpu|cuda|vram|device mem|alloc|reserv|cached|numBytes|Max_MA|^\d+\/\d+ +[\d.]+G/i;
const AMOUNT = String.raw`(\d{1,3}(?:,\d{3})+(?:\.\d+)?(?!\d)|\d{1,15}(?:\.\d{1,20}|,\d{1,2}(?= ?[KMG]i?B|%))?(?:e\+?\d\d?)?)`;
const UNIT = String.raw`(?: {0,2}([KMGT]i?B|[mg]i?b|[Bb]ytes|B|%|°?C|W)|([MG]))(?!\w|/s)`;
/** A number, and perhaps the whole that it is a part of, as in `120MB / 6144MB` or `120/6144 MB`. */
const VALUE = new RegExp(
  String.raw`(?<![\w.#+-]|\d[:,])${AMOUNT}(?:${UNIT})?(?: {0,2}(?:/|of|out of) {0,2}${AMOUNT}${UNIT})?`,
  'g',
);
/** Words that follow a value and belong to it, as in `12 MB (allocated)` or `199 MB VRAM`. */
const SUFFIX = /^ ?(?:\(([a-z ]{3,30})\)|([a-z]+(?: [a-z]+){0,3})(?= ?(?:[,;|()/\]]|\.?$| - )))/i;
const CARD =
  /(?<![a-z])(?:gpu|cuda|device|card)(?:[ _]?(?:id|index) ?[=:]? ?|[ _#[]{0,2}|[:=])(\d{1,3})(?![\d%]|\.\d| ?(?:%|[KMG]i?B?\b|°|W\b|\/))/gi;
const RANK = /(?<![a-z_])(?:local_|global_)?rank[ _:=]{0,2}(\d{1,6})\b/i;
const HOST = /\b(?:host(?:name)?[=:] ?([\w.-]{1,64})|((?:node|host|worker|server|machine)[-_]?\d{1,6})\b)/i;

const LABEL_END = /^(?:memory|gpu|util|load|temp|power|\d+)$/;
const NAMES_GPU = /gpu|cuda|vram/i;
/** What the second figure is in `1 / 8 GB` or `90 / 250 W`. */
const WHOLES: Partial<Record<Quantity | 'vague', Quantity>> = {
  vague: 'memoryTotalBytes',
  memoryUsedBytes: 'memoryTotalBytes',
  memoryFreeBytes: 'memoryTotalBytes',
  powerWatts: 'powerLimitWatts',
};
/** What `tf.memory()` calls them. */
const TFJS_FIELD = /(numBytes\w*)["']?: ?$/;
const TFJS_FIELDS = new Map<string, Quantity>([
  ['numBytes', 'liveBytes'],
  ['numBytesInGPUAllocated', 'reservedBytes'],
]);

/** The subject after some more text: whichever of the host and the GPU was named last. */
export function subjectAfter(before: Subject, text: string): Subject {
  let { about } = before;
  let previous = '';
  for (const word of wordsOf(text)) {
    const followsGpu = GPU_WORDS.test(previous) || previous === 'device';
    if (GPU_WORDS.test(word)) about = usualWord(word) === 'memory' ? 'gpu memory' : 'gpu';
    else if (followsGpu && (word === 'ram' || usualWord(word) === 'memory')) about = 'gpu memory';
    else if (HOST_WORDS.test(word)) about = 'host';
    previous = word;
  }
  const index = [...text.matchAll(CARD)].at(-1)?.[1];
  return { about, index: index === undefined ? before.index : Number(index) };
}

/** The last word that is no number and no unit. */
function lastName(words: string[]): string {
  return words.findLast((word) => !unitNamed(word) && !/^\d/.test(word)) ?? '';
}

/** `vague` for a size of which nothing is said but that it is the GPU's memory. */
function sizeOf(words: string[], { about }: Subject): Quantity | 'vague' | undefined {
  const named = sizeNamed(words);
  // An allocator's peak never falls.
  if (isCounter(named)) return words.includes('peak') ? undefined : named;
  const isProcesses = words.some((word) => /^proc(?:ess)?$/.test(word)) && !words.includes('gpu');
  if (!about || (isProcesses && about === 'gpu')) return undefined;
  const isMemory = about === 'gpu memory' || words.includes('memory') || lastName(words) === 'gpu';
  return named ?? (isMemory ? 'vague' : undefined);
}

function meaningOfValue(words: string[], unit: Unit, subject: Subject): Quantity | 'vague' | undefined {
  if (subject.about === 'host' || words.some((word) => NO_READING_WORDS.has(word))) return undefined;
  if (unit.dimension === 'bytes') return sizeOf(words, subject);
  if (!subject.about) return undefined;
  if (unit.dimension === 'celsius') return words.includes('memory') ? undefined : 'temperatureCelsius';
  if (unit.dimension === 'watts')
    return words.includes('cap') || words.includes('total') ? undefined : 'powerWatts';
  // A share of memory may be how full it is or how busy, so it is left out.
  const isOfMemory = words.includes('memory') || (subject.about === 'gpu memory' && !words.includes('gpu'));
  const isOfOther = words.some((word) => /^(?:fan|power|\w*coder)$/.test(word));
  if (unit.dimension !== 'percent' || isOfMemory || isOfOther) return undefined;
  const last = lastName(words);
  const isBare =
    last === 'gpu' && words.every((word) => word === 'gpu' || /^\d/.test(word) || unitNamed(word));
  return LOAD_WORDS.test(last) || isBare ? 'utilizationPercent' : undefined;
}

/** The unit in a name such as `gpu_mem_mb=` or `GPU memory (MB):`. */
function unitInLabel(label: string): Unit | undefined {
  const [, name = ''] = /([a-z%]+)[\])"']{0,2} ?[:=] *["']?$/i.exec(label) ?? [];
  const unit = unitNamed(TFJS_FIELD.test(label) ? 'b' : (wordsOf(name).at(-1) ?? ''));
  return unit?.dimension === 'bytes' || unit?.dimension === 'percent' ? unit : undefined;
}

function numberOf(amount = ''): number {
  return parseNumber(amount, '.')?.value ?? NaN;
}

/** A rank stands for its card where no card is named, and else shows which machine's card that is. */
function originOf(line: string): (named: number | null) => Pick<Reading, 'index' | 'host'> {
  const [, rank] = RANK.exec(line) ?? [];
  const [, given, host = given] = HOST.exec(line) ?? [];
  return (named) => {
    const index = named ?? Number(rank ?? 0) % MAX_CARDS;
    return { index, host: host ?? (rank ? `rank ${Math.max(0, Number(rank) - index)}` : null) };
  };
}

/** A line that names one card is about it throughout, as in "allocated: 2 GB on cuda:1". */
function onlyCardIn(line: string): number | undefined {
  const [first, ...others] = new Set([...line.matchAll(CARD)].map(([, index]) => Number(index)));
  return others.length === 0 ? first : undefined;
}

/** A value with the words that belong to it. */
interface Found {
  amount: number;
  unit: Unit;
  whole: { amount: number; unit: Unit } | undefined;
  /** All the text since the value before, and the part of it after the last separator. */
  before: string;
  label: string;
  suffix: string;
  /** Whether it is an amount that something was done with, as in "allocated 2 GB for the cache". */
  isObject: boolean;
}

function* valuesIn(line: string): Generator<Found> {
  let from = 0;
  for (const match of line.matchAll(VALUE)) {
    const [text, amount, name, letter, whole, wholeName, wholeLetter] = match;
    const end = match.index + text.length;
    const wholeUnit = printedUnit(wholeName ?? wholeLetter);
    const unit =
      printedUnit(name ?? letter) ??
      wholeUnit ??
      unitInLabel(line.slice(Math.max(from, match.index - 40), match.index));
    if (!unit) continue;
    const before = line.slice(from, match.index);
    const after = line.slice(end, end + 80);
    const [suffixText = '', bracketed, bare] = SUFFIX.exec(after) ?? [];
    from = end + suffixText.length;
    yield {
      amount: numberOf(amount),
      unit,
      whole:
        wholeUnit?.dimension === unit.dimension ? { amount: numberOf(whole), unit: wholeUnit } : undefined,
      before,
      label: before.split(/[,;|]|\. /).at(-1) ?? '',
      suffix: bracketed ?? bare ?? '',
      isObject: /^ (?:for|to|from|per) /.test(after),
    };
  }
}

/** The words that say what a value is. Null where it stands in a sentence, and not after a label. */
function wordsFor({ label, suffix, isObject }: Found): string[] | null {
  const before = wordsOf(label).map(usualWord);
  const after = wordsOf(suffix).map(usualWord);
  const last = before.at(-1);
  const isLabel =
    !last || /[:=\])-]["' ]*$/.test(label.slice(-20)) || LABEL_END.test(last) || sizeNamed([last]);
  // After a number and a slash, it is one of a list whose names are not known.
  if (!isLabel || isObject || /\d ?\/ ?$/.test(label.slice(-4))) return null;
  // In "GPU memory usage: 1 GB allocated", the nearer word counts.
  return [...before.filter((word) => !(sizeNamed(after) && sizeNamed([word]))), ...after];
}

/** `heading` is the subject of the lines above, where this one goes on from them. */
export function labelledValues(line: string, heading: Subject): LabelledValue[] {
  if (line.length > LONGEST_LINE || !(heading.about ?? HINT.test(line))) return [];
  const values = new Map<string, LabelledValue>();
  const origin = originOf(line);
  let subject = { ...heading, index: onlyCardIn(line) ?? heading.index };
  const all = [...valuesIn(spelledOut(line))];
  const hasHostSize = all.some(
    ({ unit, label, suffix }) => unit.dimension === 'bytes' && HOST_WORDS.test(`${label} ${suffix}`),
  );
  for (const found of all) {
    const { amount, unit, whole, before, label, suffix } = found;
    subject = subjectAfter(subject, `${before} ${suffix}`);
    const field = TFJS_FIELD.exec(label.slice(-40))?.[1];
    const words = wordsFor(found);
    const meaning = field ? TFJS_FIELDS.get(field) : words && meaningOfValue(words, unit, subject);
    if (!meaning) continue;
    // In "CPU: 20% | GPU: 90% | Memory: 15 GB", the memory may be the host's.
    const isPlainSize = unit.dimension === 'bytes' && !isCounter(meaning) && !NAMES_GPU.test(label + suffix);
    if (isPlainSize && subject.about === 'gpu' && !hasHostSize && /cpu/i.test(line)) continue;
    const facts = { ...origin(subject.index), namesGpu: (subject.about ?? subject.index) !== null };
    const add = (what: Quantity, value: number, isVague: boolean): void => {
      const key = `${facts.index} ${what}`;
      // "GPU memory" outranks a plain "memory" that only follows something about the GPU, and anything outranks a peak.
      const rank = words?.includes('peak') ? 0 : 1 + Number(NAMES_GPU.test(label));
      if (rank > (values.get(key)?.rank ?? -1)) values.set(key, { what, value, isVague, rank, ...facts });
    };
    add(
      meaning === 'vague' ? 'memoryUsedBytes' : meaning,
      amount * unit.scale,
      meaning === 'vague' && !whole,
    );
    const wholeIs = WHOLES[meaning];
    if (whole && wholeIs) add(wholeIs, whole.amount * whole.unit.scale, false);
  }
  return [...values.values()];
}
