import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import { GpuscopeError } from '../model/errors.js';
import { jsonLine } from '../model/printable.js';
import type { Exporter } from '../output/exporter.js';
import type { AnalyzeOptions, AnalyzeSource } from './analyze.js';

// The least that any Node allows in one string.
const MOST_CHARACTERS = 2 ** 29 - 24;

/** Makes an exporter of each format, loading its code only then. `title` heads the HTML report. */
export const EXPORTERS = {
  report: (): Exporter => ({ push: () => '', finish: (report) => `${jsonLine(report)}\n` }),
  html: async (title?: string): Promise<Exporter> =>
    new (await import('../output/html/exporter.js')).HtmlExporter(title),
  trace: async (): Promise<Exporter> => new (await import('../output/trace/exporter.js')).TraceExporter(),
  csv: async (): Promise<Exporter> => new (await import('../output/csv.js')).CsvExporter(),
  pprof: async (): Promise<Exporter<Uint8Array>> => ({
    push: () => '',
    finish: (await import('../output/pprof.js')).pprofOf,
  }),
};

/** A file's name, without its folder: reports get passed on. */
export function titleOf(source: AnalyzeSource): string | undefined {
  if (source instanceof URL) return source.protocol === 'file:' ? basename(fileURLToPath(source)) : undefined;
  return typeof source === 'string' && source !== '-' ? basename(source) : undefined;
}

async function exportText(
  caller: string,
  format: 'html' | 'trace' | 'csv',
  source: AnalyzeSource,
  options: AnalyzeOptions,
): Promise<string> {
  const { analyzeInto } = await import('./analyze.js');
  const exporter = await EXPORTERS[format](titleOf(source));
  let text = '';
  const append = (piece: string) => {
    if (text.length + piece.length > MOST_CHARACTERS) {
      throw new GpuscopeError(
        'TOO_LARGE',
        `The result of ${caller} is too long for one string. Run \`gpuscope analyze FILE --${format} OUT\`, which writes it in pieces.`,
      );
    }
    text += piece;
  };
  const report = await analyzeInto(source, options, {
    onState: (run) => exporter.follow?.(run),
    onBatch: (batch) => append(exporter.push(batch)),
    needsSamples: format !== 'html',
  });
  append(exporter.finish(report));
  return text;
}

/** A report with charts, as one HTML file that works offline. Takes what `analyze` takes. */
export function toHtml(source: AnalyzeSource, options: AnalyzeOptions = {}): Promise<string> {
  return exportText('toHtml', 'html', source, options);
}

/** Counters, phases and findings as trace-event JSON, which Perfetto opens. Takes what `analyze` takes. */
export function toTrace(source: AnalyzeSource, options: AnalyzeOptions = {}): Promise<string> {
  return exportText('toTrace', 'trace', source, options);
}

/** A row for each card at each tick, as CSV that `analyze` reads back. Takes what `analyze` takes. */
export function toCsv(source: AnalyzeSource, options: AnalyzeOptions = {}): Promise<string> {
  return exportText('toCsv', 'csv', source, options);
}

/** The allocators' sites, as a gzipped profile that `go tool pprof` opens. Takes what `analyze` takes. */
export async function toPprof(source: AnalyzeSource, options: AnalyzeOptions = {}): Promise<Uint8Array> {
  const { analyzeInto } = await import('./analyze.js');
  return (await EXPORTERS.pprof()).finish(await analyzeInto(source, options));
}
