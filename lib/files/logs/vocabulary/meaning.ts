import { isCounter, isQuantity, QUANTITIES, type Quantity } from '../samples/row.js';
import {
  COUNTER_FILLERS,
  FILLERS,
  HOST_WORDS,
  NO_READING_WORDS,
  OWN_NAMES,
  REASON_FLAGS,
  SIZE_WORDS,
  SYNONYMS,
  TOOL_NAMES,
  type Role,
} from './names.js';
import { dimensionOf, unitNamed, type Unit } from './units.js';

/** What a column's name says about it. */
export interface Meaning {
  role: Role;
  /** Of several columns in one role, the one of lowest rank is read. */
  rank: number;
  unit?: Unit | undefined;
  /** The unit that NVIDIA's tool of this name uses, which a script that borrows the name may not. */
  usualUnit?: Unit | undefined;
  /** The card, for a name such as `gpu1_util`. */
  card?: number | undefined;
  /** For `reasonFlag`, its bit of `clockReasons`. */
  bit?: number;
  powerSource?: 'instant' | 'average';
  /** Whether the name could mean something else. */
  vague?: boolean;
  /** Whether the name is plainly about a GPU, and not perhaps about the host. */
  aboutGpu?: boolean;
}

/** NVIDIA's names rank first, then names that mention the GPU, then other names, then guesses. */
export const RANK = { gpu: 20, other: 40, guess: 60 };

const NOT_READINGS: readonly Role[] = ['pid', 'memoryReservedBytes', 'maxSmClockMhz', 'maxLinkWidth'];

export function isReading(meaning: Meaning | null): boolean {
  if (!meaning) return false;
  return meaning.role === 'gpu' || (isQuantity(meaning.role) && !NOT_READINGS.includes(meaning.role));
}

function keyOf(words: string[]): string {
  return [...new Set(words)].sort().join(' ');
}

function buildDictionary() {
  const tool = new Map<string, Meaning>();
  for (const [role, [unit, names]] of Object.entries(TOOL_NAMES) as [Role, [string, string]][]) {
    names.split(' ').forEach((name, rank) => {
      tool.set(name, { role, rank, usualUnit: unitNamed(unit), aboutGpu: name !== 'index' });
    });
  }
  for (const role of QUANTITIES) {
    const unit = { dimension: dimensionOf(role), scale: 1 };
    tool.set(role.toLowerCase(), { role, rank: 0, unit, aboutGpu: role !== 'pid' });
  }
  const own = new Map<string, Meaning>();
  for (const [role, names] of Object.entries(OWN_NAMES) as [Role, string][]) {
    names.split(/,\s+/).forEach((name, rank) => {
      own.set(keyOf(name.replace('?', '').split(' ')), { role, rank, vague: name.endsWith('?') });
    });
  }
  const synonyms = new Map(
    Object.entries(SYNONYMS).flatMap(([word, others]) => others.split(' ').map((other) => [other, word])),
  );
  return { tool, own, synonyms };
}

let built: ReturnType<typeof buildDictionary> | undefined;
const dictionary = (): ReturnType<typeof buildDictionary> => (built ??= buildDictionary());

/** The bit of `clockReasons` that a field of this name gives, if any. */
export function reasonBitOf(name: string): number | undefined {
  return REASON_FLAGS.find(([pattern]) => pattern.test(name))?.[1];
}

function toolMeaning(name: string): Meaning | null {
  const [, card, bare = '', unitName = ''] =
    /^(?:(?:gpu|device_id: |gpu_id: )(\d+)[ /])?(.*?)(?: ?[[(]([^[(]*)[\])])?$/.exec(name) ?? [];
  const bit = reasonBitOf(bare);
  const known: Meaning | undefined = bit ? { role: 'reasonFlag', rank: 0, bit } : dictionary().tool.get(bare);
  return known
    ? { ...known, unit: unitNamed(unitName) ?? known.unit, card: card ? Number(card) : undefined }
    : null;
}

/** The usual spelling of a word such as `vram` or `utilisation`. */
export function usualWord(word: string): string {
  return dictionary().synonyms.get(word) ?? word;
}

export function wordsOf(name: string): string[] {
  const spaced = name
    .replace(/([KMG]i) B\b/g, '$1B')
    .replace(/[KMG]i?B|[MG]Hz|(?<![a-z])m[WJ]|GPU|VRAM/g, (word) => ` ${word.toLowerCase()} `)
    .replace(/([a-z])([A-Z])/g, '$1 $2');
  return spaced.toLowerCase().match(/\p{L}+|\d+|%/gu) ?? [];
}

function counterMeaning(words: string[]): Meaning | undefined {
  const named = words.filter((word) => !COUNTER_FILLERS.test(word));
  const role = named.length === 1 ? sizeNamed(named) : undefined;
  return isCounter(role) ? { role, rank: 0, vague: !words.includes('memory') } : undefined;
}

function ownMeaning(name: string): Meaning | null {
  // Weights & Biases calls the card's memory so.
  const all = wordsOf(name.replace('memoryAllocatedBytes', 'memoryUsedBytes'));
  const numbers = all.filter((word) => /^\d/.test(word));
  const namesCard = all.some((word) => /^(gpu|cuda|device|card)$/.test(word));
  if (numbers.length > (namesCard || /(?:_|util|mem)\d+$/i.test(name) ? 1 : 0)) return null;
  const card = numbers.length > 0 ? Number(numbers[0]) : undefined;
  const unit = all.map(unitNamed).findLast(Boolean);
  const words = all
    .filter((word) => !FILLERS.test(word) && !unitNamed(word))
    .filter((word) => card === undefined || !/^(device|card|system|\d+)$/.test(word))
    .map(usualWord);
  if (words.length === 0) return meaningOfUnit(unit, namesCard, card);
  if (unit?.dimension === 'megahertz') words.push('clock');
  const key = words.includes('timestamp') ? 'timestamp' : keyOf(words);
  const known = counterMeaning(words) ?? dictionary().own.get(key);
  // `load_5` is the host's load over five minutes, not a fifth card's.
  if (!known || (card !== undefined && !namesCard && key === 'load')) return null;
  const aboutGpu = /gpu|cuda|torch|vram|nvidia|nvml|dcgm|gract|smact|\b(?:fb|sm)\b/.test(all.join(' '));
  const rank = known.rank + (aboutGpu ? RANK.gpu : RANK.other) + (unit ? 0 : 0.5);
  const usualUnit =
    known.role === 'utilizationPercent' && key.includes('act') ? unitNamed('ratio') : undefined;
  return { ...known, rank, unit, usualUnit, card, aboutGpu };
}

/** For a name such as `GPU`, `gpu0`, `GPU (MiB)` or `seconds`. */
function meaningOfUnit(unit: Unit | undefined, namesCard: boolean, card: number | undefined): Meaning | null {
  const rest = { rank: RANK.guess, unit, card, aboutGpu: namesCard };
  if (unit?.dimension === 'time') return namesCard ? null : { role: 'time', ...rest };
  if (unit?.dimension === 'watts') return { role: 'powerWatts', ...rest };
  if (!namesCard) return null;
  if (unit?.dimension === 'bytes') return { role: 'memoryUsedBytes', ...rest };
  if (unit?.dimension === 'percent') return { role: 'utilizationPercent', ...rest };
  return unit ? null : { role: 'gpu', ...rest };
}

/** Puts a column in the role that its unit allows: `memory.used [%]` is no size, nor `mem_util_mb` a share. */
export function withUnit(meaning: Meaning, unit: Unit | undefined): Meaning | null {
  const { role } = meaning;
  if (!unit) return meaning;
  if (role === 'gpu') return meaningOfUnit(unit, true, meaning.card);
  if (role === 'time') return unit.dimension === 'time' ? { ...meaning, unit } : null;
  if (!isQuantity(role)) return meaning;
  if (dimensionOf(role) === unit.dimension) return { ...meaning, unit, vague: false };
  const isMemory = unit.dimension === 'bytes' && dimensionOf(role) === 'percent';
  return isMemory ? { ...meaning, role: 'memoryUsedBytes', rank: RANK.guess, unit } : null;
}

/** Experiment trackers file a metric under sections, as in `train/gpu_mem_mb`. */
function meaningInSection(name: string): Meaning | null {
  const at = name.includes(' - ') ? -1 : name.lastIndexOf('/');
  const section = wordsOf(name.slice(0, at + 1));
  const alters = (word: string): boolean => NO_READING_WORDS.has(word) || /^(?:\d|peak$)/.test(word);
  const meaning =
    at > 0 && !section.some(alters) && !mentionsHost(section) ? ownMeaning(name.slice(at + 1)) : null;
  return isReading(meaning) && (meaning?.aboutGpu || isCounter(meaning?.role)) ? meaning : null;
}

function findMeaning(header: string): Meaning | null {
  const name = header.normalize('NFKC').trim().replace(/^#\s*/, '').replace(/\s+/g, ' ');
  const lower = name.toLowerCase();
  const meaning = toolMeaning(lower) ?? ownMeaning(name) ?? meaningInSection(name);
  if (meaning?.role === 'powerWatts' && /inst|av(?:g|erage)/.test(lower)) {
    meaning.powerSource = lower.includes('inst') ? 'instant' : 'average';
  }
  return meaning && withUnit(meaning, meaning.unit);
}

/** The words of a job's own output between the rows come again and again, and each is tried as a name. */
const recent = new Map<string, Readonly<Meaning> | null>();
const MOST_RECENT = 1024;

/** What a column of this name holds, or null if it is nothing that gpuscope reads. */
export function meaningOf(header: string): Readonly<Meaning> | null {
  if (header.length > 100) return null;
  if (recent.size >= MOST_RECENT) recent.clear();
  if (!recent.has(header)) recent.set(header, findMeaning(header));
  return recent.get(header) ?? null;
}

/** Whether some of these names are about the host, so that a plain "memory" may be too. */
export function mentionsHost(names: string[]): boolean {
  return names.some((name) => HOST_WORDS.test(name) && !/^host(?:.?name)?$|gpu|time/i.test(name));
}

/** Which size some words of free text name, if any. */
export function sizeNamed(words: string[]): Quantity | undefined {
  return SIZE_WORDS.find(([names]) => words.some((word) => names.test(word)))?.[1];
}

export function hasName(names: string[], pattern: RegExp): boolean {
  return names.some((name) => pattern.test(name));
}
