import { MIB } from '../../../model/units.js';
import type { LogContext } from '../context.js';
import { Machines } from '../samples/machines.js';
import { programName } from '../samples/program-name.js';
import { Row } from '../samples/row.js';
import { parseDateLine } from '../time/stamp-text.js';
import type { TextFormat, TextReader } from './format.js';

const CARD =
  /^\[(\d{1,9})\] (?:([^|]{0,100})\|)?([^|]{0,120}%[^|]{0,60})\| *([\d?]{1,9}) *\/ *([\d?]{1,9}) MB *(?:\|(.*))?$/;
/** The host, the date and, in later versions, the driver. */
const HEADING = /^([\w.-]{1,255}) {1,80}(\S.{15,50}?\d{4}|\d.{15,30}?)(?: {1,9}(\d{3}\.[\d.]{1,9}))?$/;
/** `user:command/pid(221M)`, where only the size is always there. */
const PROCESS = /^(?:[^:/]*:([^/]*)|[^/]*)\/(\d{1,9})\((\d{1,9}|\?+)M\)$/;

/** What `ts` or `docker logs -t` puts before every line. */
const STAMP = /^[^|]{0,24}?\d\d:\d\d:\d\d\S{0,20} +/;

/** The heading's own time is the one that is read. */
function isStamped(lines: string[]): boolean {
  const stamped = lines.flatMap((line) => (STAMP.test(line) ? line.replace(STAMP, '') : []));
  return stamped.some((line) => CARD.test(line)) && stamped.some((line) => HEADING.test(line));
}

function processesOf(text: string): (RegExpExecArray | null)[] {
  const entries = text.split(/(?<=M\)) /).map((entry) => entry.trim());
  return entries.filter(Boolean).map((entry) => (entry.length > 300 ? null : PROCESS.exec(entry)));
}

class GpustatReader implements TextReader {
  readonly #context: LogContext;
  readonly #machines: Machines;
  readonly #isStamped: boolean;
  #host: string | null = null;
  #driverVersion: string | null = null;
  /** Processes can be told apart only with `--show-pid`. */
  #showsPids: boolean;

  constructor(context: LogContext, preview: string[]) {
    this.#context = context;
    this.#machines = new Machines(context);
    this.#isStamped = isStamped(preview);
    this.#showsPids = preview.some((line) =>
      processesOf(CARD.exec(this.#unstamped(line))?.[6] ?? '').some(Boolean),
    );
  }

  #unstamped(line: string): string {
    return this.#isStamped ? line.replace(STAMP, '') : line;
  }

  read(line: string): boolean {
    const text = this.#unstamped(line);
    const card = CARD.exec(text);
    if (card) return this.#readCard(card);
    const [, host = null, stamp = '', driverVersion = null] = HEADING.exec(text) ?? [];
    const isHeading = !/^(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)$/.test(host ?? '') && parseDateLine(stamp)?.date;
    const date = parseDateLine(isHeading ? stamp : text);
    if (!date) return false;
    if (isHeading) [this.#host, this.#driverVersion] = [host, driverVersion];
    this.#context.setDate(date);
    return true;
  }

  #readCard([, index, name = '', load = '', used, total, processes]: RegExpExecArray): boolean {
    const context = this.#context;
    const { samples } = context;
    const labels = { host: this.#host, name: name.trim() || null, driverVersion: this.#driverVersion };
    const row = new Row(Number(index), labels);
    // The fan's share comes before the card's, and the codecs' after it, in brackets.
    const shares = [...load.replace(/\(.*\)/, '').matchAll(/([\d?]+) ?%/g)];
    const [, watts, limit] = /([\d?]+)(?: *\/ *([\d?]+))? W/.exec(load) ?? [];
    context.put(row, {
      utilizationPercent: Number(shares.at(-1)?.[1]),
      temperatureCelsius: Number(/^ *(\d+)\D{1,2}C/.exec(load)?.[1]),
      powerWatts: Number(watts),
      powerLimitWatts: Number(limit),
      memoryUsedBytes: Number(used) * MIB,
      memoryTotalBytes: Number(total) * MIB,
    });
    const card = this.#machines.cardOf(row);
    if (!card) return false;
    context.writeDated(card, row);

    const listed = processesOf(processes ?? '');
    this.#showsPids ||= listed.some(Boolean);
    if (processes === undefined || !this.#showsPids || listed.includes(null)) return true;
    for (const [, command = '', pid, size] of listed.filter((process) => process !== null)) {
      samples.addProcess(
        card,
        Number(pid),
        command === '?' ? null : programName(command),
        Number(size) * MIB,
      );
    }
    samples.closeProcessList(card);
    return true;
  }
}

export const gpustat: TextFormat = {
  kind: 'text',
  recognises: (lines) => lines.some((line) => CARD.test(line)) || isStamped(lines),
  open: (context, preview) => new GpustatReader(context, preview),
};
