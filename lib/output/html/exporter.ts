import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { RunState } from '../../analysis/state/run-state.js';
import { GpuscopeError, messageOf } from '../../model/errors.js';
import type { Finding } from '../../model/finding.js';
import { packageFile } from '../../model/package-files.js';
import type { Report } from '../../model/report.js';
import type { Exporter } from '../exporter.js';
import { verdictOf } from '../text/verdict.js';
import { findingsOf, type Trouble, troublesOf } from '../troubles.js';
import { bodyOf } from './body.js';
import { chartData } from './chart-data.js';
import { Markup, markup } from './markup.js';
import { PAGE_DATA_ID } from './page-data.js';
import { ChartBuckets } from './chart-buckets.js';

const MOST_FINDINGS = 200;

/** Each trouble's first, and then the rest, so that no trouble gives way to the repeats of another. */
function shownFindings(troubles: readonly Trouble[]): Finding[] {
  const leading = troubles.flatMap((trouble) => findingsOf(trouble).slice(0, 1));
  return [...new Set([...leading, ...troubles.flatMap(findingsOf)])].slice(0, MOST_FINDINGS) as Finding[];
}

function readAsset(name: string): string {
  try {
    // Browsers hash a script as they parse it, which is without carriage returns.
    return readFileSync(packageFile('dist', name), 'utf8').replaceAll('\r\n', '\n');
  } catch (cause) {
    throw new GpuscopeError(
      'WRITE_FAILED',
      `The HTML report needs gpuscope's dist/${name}: ${messageOf(cause)}. Reinstall gpuscope, or mark it external if you bundle it.`,
      { cause },
    );
  }
}

function hashSource(text: string): string {
  return `'sha256-${createHash('sha256').update(text).digest('base64')}'`;
}

/** Writes the report as one HTML file that needs no network. All of its text comes from `finish`. */
export class HtmlExporter implements Exporter {
  #buckets: ChartBuckets | undefined;
  // Read now, so that a broken install is known before the run and not after it.
  readonly #script = readAsset('report-page.js');
  readonly #style = readAsset('report-page.css');
  readonly #title: string | undefined;

  /** `title` says what was profiled, such as a file's name. */
  constructor(title?: string) {
    this.#title = title;
  }

  follow(run: RunState): void {
    this.#buckets = new ChartBuckets(run);
  }

  push(): string {
    return '';
  }

  finish(report: Report): string {
    if (!this.#buckets) throw new Error('The page has followed no run.');
    const troubles = troublesOf(report);
    const findings = shownFindings(troubles);
    const page = chartData(this.#buckets, report, findings);
    const data = JSON.stringify(page).replaceAll('<', '\\u003c');
    const policy = `default-src 'none'; script-src ${hashSource(this.#script)}; style-src ${hashSource(this.#style)}; img-src data:; base-uri 'none'; form-action 'none'`;
    const title = [
      verdictOf(report, troubles).headline,
      this.#title,
      report.simulated && 'simulated',
      'gpuscope',
    ];
    return markup`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${new Markup(policy)}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title.filter(Boolean).join(' · ')}</title>
<link rel="icon" href="data:,">
<style>${new Markup(this.#style)}</style>
</head>
<body>
${bodyOf(report, troubles, findings, this.#title, page.flames.length > 0)}
<script type="application/json" id="${PAGE_DATA_ID}">${new Markup(data)}</script>
<script>${new Markup(this.#script)}</script>
</body>
</html>
`.source;
  }
}
