import type { RunState } from '../analysis/state/run-state.js';
import type { DestinationOptions } from '../files/writing/destination.js';
import { IS_EARLIER_OUTPUT } from '../files/writing/earlier-output.js';
import { OutputFile } from '../files/writing/output-file.js';
import type { Batch } from '../model/batch.js';
import { messageOf } from '../model/errors.js';
import type { Report } from '../model/report.js';
import type { Exporter } from '../output/exporter.js';
import { EXPORTERS } from './exports.js';

type ExportFormat = keyof typeof EXPORTERS;

export interface ExportOptions extends Pick<DestinationOptions, 'overwrite' | 'inputs'> {
  /** What was profiled, to head the HTML report. */
  title?: string;
}

/** The files that a command was asked for, all made in one pass over the batches. */
export class ExportFiles {
  readonly #outputs: { exporter: Exporter<string | Uint8Array>; file: OutputFile }[] = [];

  /** Claims every path, or rejects before anything has changed. Call `close` either way. */
  async open(
    paths: Partial<Record<ExportFormat, string>>,
    { title, ...options }: ExportOptions,
  ): Promise<void> {
    for (const format of Object.keys(EXPORTERS) as ExportFormat[]) {
      const path = paths[format];
      if (path === undefined) continue;
      const exporter = await EXPORTERS[format](title);
      const file = await OutputFile.open(path, { ...options, isEarlierOutput: IS_EARLIER_OUTPUT[format] });
      this.#outputs.push({ exporter, file });
    }
  }

  readonly follow = (run: RunState): void => {
    for (const { exporter } of this.#outputs) exporter.follow?.(run);
  };

  readonly push = (batch: Batch): void => {
    for (const { exporter, file } of this.#outputs) file.write(exporter.push(batch));
  };

  /** Completes every file that it can, and gives what went wrong with the others. */
  finish(report: Report): string[] {
    return this.#outputs.flatMap(({ exporter, file }) => {
      try {
        file.write(exporter.finish(report));
        file.commit();
        return [];
      } catch (error) {
        return [messageOf(error)];
      }
    });
  }

  /** Discards whatever was not finished. */
  close(): void {
    for (const { file } of this.#outputs) file.close();
  }
}
