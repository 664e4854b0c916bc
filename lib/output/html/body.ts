import type { FindingOf } from '../../model/finding.js';
import type { Report } from '../../model/report.js';
import { describeLedger, namePlace } from '../../wording/ledger.js';
import { noteSections, UNDECIDED_TITLE } from '../text/notes.js';
import { reportSections } from '../text/sections.js';
import { findingTitle, SIMULATED_NOTICE, verdictOf } from '../text/verdict.js';
import { splitSentences } from '../text/wrap.js';
import type { Trouble } from '../troubles.js';
import { type Markup, markup } from './markup.js';
import { breakable, plain, prose } from './prose.js';
import { sectionOf } from './tables.js';
import { verdictsOf } from './verdicts.js';

const MOST_ROWS = 100;

function notesOf(report: Report, troubles: readonly Trouble[]): Markup[] {
  return noteSections(report, troubles).map(({ title, notes }) => {
    const items = notes
      .slice(0, MOST_ROWS)
      .map(
        ({ code, text }) =>
          markup`<li><b>${findingTitle(code)}${title === UNDECIDED_TITLE && '?'}</b> ${prose(text)}</li>`,
      );
    const rest = notes.length - items.length;
    return markup`<div class="panel notes"><h3>${title}</h3><ul>${items}${rest > 0 && markup`<li>${rest} more are in the JSON report.</li>`}</ul></div>`;
  });
}

function answerOf(
  report: Report,
  troubles: readonly Trouble[],
  findings: readonly FindingOf[],
): Markup | false {
  const omitted = report.findings.length - findings.length;
  const notes = notesOf(report, troubles);
  if (troubles.length === 0 && notes.length === 0) return false;
  return markup`<section id="verdicts" aria-labelledby="verdicts-title"><h2 id="verdicts-title" class="unseen">Verdicts</h2>
${verdictsOf(troubles, { findings, originMs: report.startMs })}
${omitted > 0 && markup`<p class="caption">${omitted} more findings are in the JSON report.</p>`}
${notes}
</section>`;
}

function ledgersOf({ allocations }: Partial<Report>): Markup | false {
  const rows = (allocations?.ledgers ?? []).map(
    (ledger) =>
      markup`<p><b>${namePlace(ledger.device)}</b> <span>${plain(describeLedger(ledger))}</span></p>`,
  );
  return (
    rows.length > 0 &&
    markup`<section class="panel ledgers"><h2>Where the memory was at the end</h2>${rows}</section>`
  );
}

/** The page's text, which reads without its script. The script fills in the charts. */
export function bodyOf(
  report: Report,
  troubles: Trouble[],
  findings: readonly FindingOf[],
  title: string | undefined,
  hasFlames: boolean,
): Markup {
  const { severity, headline, detail } = verdictOf(report, troubles);
  const tables = reportSections(report, MOST_ROWS).map(sectionOf);
  return markup`<header>
<p class="masthead"><b>gpuscope</b>${title !== undefined && markup`<span class="source">${breakable(title)}</span>`}${report.simulated && markup`<span class="simulated">${SIMULATED_NOTICE}</span>`}</p>
<h1 class="${severity}">${plain(headline)}</h1>
<p class="caption">${splitSentences(detail).map((sentence) => markup`${plain(sentence)}<br>`)}</p>
</header>
<main>
${answerOf(report, troubles, findings)}
<div id="data">
${ledgersOf(report)}
<section id="charts" class="panel" aria-label="Charts"><noscript>The charts need JavaScript.</noscript></section>
${hasFlames && markup`<section id="flames" class="panel" aria-label="Flame graphs"><noscript>The flame graphs need JavaScript.</noscript></section>`}
<div id="figures">${tables}</div>
</div>
</main>`;
}
