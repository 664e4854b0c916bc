export const DAY_MS = 86_400_000;
export const HOUR_MS = 3_600_000;

export interface CalendarDate {
  year: number;
  /** Month then day, unless `unordered`: then as they were written. */
  first: number;
  second: number;
  /** For a date such as 01/02/2025, the order that its punctuation suggests. */
  unordered: 'dmy' | 'mdy' | null;
}

export interface DateText {
  date: CalendarDate | null;
  /** Since midnight, less any numeric zone offset. NaN when there is no time. */
  timeMs: number;
  /** When a time without a date starts again: after a day, or after an hour for a spreadsheet's `19:43.1`. */
  wrapMs: number;
  /** What is left of the text. */
  rest: string;
}

// How month names begin in English, German, French, Spanish, Italian, Portuguese, Dutch, Polish and Russian.
// An accented letter in a Latin-1 file is decoded as U+FFFD.
const MONTHS = [
  'jan|jän|ene|gen|sty|янв',
  'feb|fév|fev|lut|фев',
  'mar|mär|mrz|mrt|maa|мар',
  'apr|avr|abr|kwi|апр',
  'may|mai|mag|mei|maj|ма[йя]',
  'jun|juin|giu|cze|июн',
  'jul|juil|lug|lip|июл',
  'aug|aoû|aou|ago|sie|авг',
  'sep|set|wrz|сен',
  'oct|okt|ott|out|paź|окт',
  'nov|lis|ноя',
  'dec|dez|déc|dic|gru|дек',
].map((starts) => new RegExp(`^(?:${starts.replace(/[äéû]/g, '[$&\ufffd]')})`));

const TIME =
  /(?<![\d:])(\d{1,2})(?::|[时時시] ?)(\d\d)(?:(?::|[分분] ?)(\d\d)[秒초]?)?(?:[.,:](\d{1,9}))?(?![\d:])(?: ?([ap])\.? ?m\b\.?)?(?: ?(?:utc|gmt)? ?([+-])(\d\d):?(\d\d)?(?!\d)|z\b)?/;
const UNPADDED_TIME = /(?<![\d:])\d\d?:(?:\d:\d\d?|\d\d:\d(?=\.\d))(?![\d:])|^\d\d?:\d\d:\d$/;
const FILE_NAME_TIME = /^(20\d\d)[-_]?(\d\d)[-_]?(\d\d)[-_ t]?(\d\d)[-_.]?(\d\d)[-_.]?(\d\d)(?!\d)/;
const YEAR_FIRST = /(?<!\d)(\d{4}) ?[-/.年년] ?(\d{1,2}) ?[-/.月월] ?(\d{1,2})(?!\d)[日일]?/;
const COMPACT = /(?<![\d.])((?:19|20)\d\d)(\d\d)(\d\d)(?![\d.])/;
const YEAR_LAST = /(?<![\d.])(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|\d\d)(?![\d.])/;
const NUMBERED_MONTH = /(?<!\d)(\d{1,2})[月월] {1,2}(\d{1,2})\D{1,16}(\d{4})(?!\d)/;
const DAY_THEN_NAME =
  /(?<!\d)(\d{1,2})(?:st|nd|rd|th|\.)?[ -](?:de )?([\p{L}\ufffd]{3,12})\.?,?[ -]\D{0,12}(\d{4}|\d\d)(?!\d)/u;
const NAME_THEN_DAY = /(?<!\p{L})([\p{L}\ufffd]{3,12})\.?[ -]{1,2}(\d{1,2})(?!\d)\D{1,16}(\d{4})(?!\d)/u;

function monthNamed(name = ''): number {
  return MONTHS.findIndex((month) => month.test(name)) + 1;
}

function findDate(text: string): [CalendarDate, string] | null {
  const found = (match: string[], year: unknown, first: unknown, second: unknown): [CalendarDate, string] => [
    {
      year: Number(year) + (Number(year) < 100 ? 2000 : 0),
      first: Number(first),
      second: Number(second),
      unordered: null,
    },
    text.replace(match[0] ?? '', ' '),
  ];
  let match = YEAR_FIRST.exec(text) ?? COMPACT.exec(text);
  if (match) return found(match, match[1], match[2], match[3]);
  if ((match = YEAR_LAST.exec(text))) {
    const result = found(match, match[4], match[1], match[3]);
    result[0].unordered = match[2] === '/' ? 'mdy' : 'dmy';
    return result;
  }
  if ((match = NUMBERED_MONTH.exec(text))) return found(match, match[3], match[1], match[2]);
  // Day first is tried first, since a weekday can pass for a month: "mar. 3 juin 2025".
  match = DAY_THEN_NAME.exec(text);
  if (match && monthNamed(match[2])) return found(match, match[3], monthNamed(match[2]), match[1]);
  match = NAME_THEN_DAY.exec(text);
  return match && monthNamed(match[1]) ? found(match, match[3], monthNamed(match[1]), match[2]) : null;
}

/** Finds a date, a time of day or both in a short text, however `date`, a script or a spreadsheet spelt them. */
export function parseDateText(original: string): DateText | null {
  if (original.length > 200) return null;
  const text = original
    .normalize('NFKC')
    .toLowerCase()
    .replace(FILE_NAME_TIME, '$1-$2-$3 $4:$5:$6')
    .replace(UNPADDED_TIME, (time) => time.replace(/:(?=\d(?!\d))/g, ':0'));
  const time = TIME.exec(text);
  const withoutTime = time ? text.replace(time[0], ' ') : text;
  const [date, rest] = findDate(withoutTime.replace(/\s+/g, ' ')) ?? [null, withoutTime];
  if (!time) return date && { date, timeMs: NaN, wrapMs: DAY_MS, rest };
  const [, first, second, third, fraction, meridiem, sign, zoneHours, zoneMinutes] = time;
  const lacksHours = third === undefined && fraction !== undefined;
  const parts = lacksHours ? [0, first, second] : [first, second, third ?? 0];
  const [clockHours = 0, minutes = 0, seconds = 0] = parts.map(Number);
  if (clockHours > 24 || minutes > 59 || seconds > 60) return null;
  const afternoon = meridiem === 'p' || /下午|午後|오후/.test(rest);
  const morning = meridiem === 'a' || /上午|午前|오전/.test(rest);
  const hours = afternoon || morning ? (clockHours % 12) + (afternoon ? 12 : 0) : clockHours;
  const zone = sign ? Number(`${sign}1`) * (Number(zoneHours) * 60 + Number(zoneMinutes ?? 0)) : 0;
  const fractionMs = Number((fraction ?? '').padEnd(6, '0').slice(0, 6)) / 1000;
  const timeMs = ((hours * 60 + minutes - zone) * 60 + seconds) * 1000 + fractionMs;
  return { date, timeMs, wrapMs: lacksHours ? HOUR_MS : DAY_MS, rest };
}

/** Midnight UTC of a date, or NaN if there is no such day. */
export function midnightMs(year: number, month: number, day: number): number {
  if (year < 1970 || year > 2200 || month < 1 || month > 12 || day < 1) return NaN;
  const timeMs = Date.UTC(year, month - 1, day);
  return timeMs < Date.UTC(year, month, 1) ? timeMs : NaN;
}
