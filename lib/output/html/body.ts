import type { Site } from '../../model/allocations.js';
import { type FindingOf, isAlarm, type Severity } from '../../model/finding.js';
import type { OomExplanation } from '../../model/oom.js';
import type { Report } from '../../model/report.js';
import { describeLedger, namePlace } from '../../wording/ledger.js';
import { type EvidenceView, sitesOf, viewFinding } from '../text/evidence.js';
import { sitesFacts } from '../text/sites.js';
import { findingScope } from '../text/finding.js';
import { noteSections } from '../text/notes.js';
import { oomFacts, oomSites } from '../text/oom.js';
import { gatherRepeats } from '../text/repeats.js';
import { reportSections } from '../text/sections.js';
import type { FilledColumn } from '../text/table.js';
import { findingTitle, oomTitle, SIMULATED_NOTICE, verdictOf } from '../text/verdict.js';
import { type Markup, markup } from './markup.js';

const MOST_ROWS = 100;
const OPEN_STEPS = 3;
const LONGEST_NARROW_FACT = 12;

// Shape and word carry the severity, so that colour need not.
const BADGES: Record<Severity, string> = { critical: '◆ Critical', warning: '▲ Warning', info: '● Info' };

/** Sets what stands between backticks as code. */
function prose(text: string): Markup[] {
  return text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? markup`<code>${part}</code>` : markup`${part}`));
}

function tableOf(title: string, columns: FilledColumn[]): Markup {
  const heads = columns.map((column) => markup`<th scope="col" class="${column.align}">${column.title}</th>`);
  const cellsAt = (at: number) =>
    columns.map(({ align, cells }) => markup`<td class="${align}">${cells[at] ?? ''}</td>`);
  const body = (columns[0]?.cells ?? []).map((_, at) => markup`<tr>${cellsAt(at)}</tr>`);
  return markup`<div class="scroller"><table aria-label="${title}"><thead><tr>${heads}</tr></thead><tbody>${body}</tbody></table></div>`;
}

function evidenceOf({ facts, tables }: EvidenceView): Markup {
  const pairs = facts.map(
    ({ label, value }) =>
      markup`<div class="${value.length > LONGEST_NARROW_FACT && 'wide'}"><dt>${label}</dt><dd>${value}</dd></div>`,
  );
  const lists = tables.map(({ label, columns, omittedRows }) => [
    columns.length > 0 && tableOf(label, columns),
    omittedRows > 0 && markup`<p class="caption">${omittedRows} more are in the JSON report.</p>`,
  ]);
  return markup`${pairs.length > 0 && markup`<dl>${pairs}</dl>`}${lists}`;
}

/** The line and the holder are the answer, so they are never folded away. */
function linesOf(sites: readonly Site[]): Markup | false {
  const pairs = sitesFacts(sites).map(({ label, value }) => markup`<dt>${label}</dt><dd>${value}</dd>`);
  return pairs.length > 0 && markup`<dl class="sites">${pairs}</dl>`;
}

function adviceOf(advice: readonly string[]): Markup | false {
  const steps = advice.map((step) => markup`<li>${prose(step)}</li>`);
  const rest = steps.length > OPEN_STEPS + 1 ? steps.splice(OPEN_STEPS) : [];
  const folded =
    rest.length > 0 &&
    markup`<details><summary>${rest.length} more steps</summary><ul>${rest}</ul></details>`;
  return steps.length > 0 && markup`<h4>What to do</h4><ul>${steps}</ul>${folded}`;
}

function findingOf(finding: FindingOf, at: number, isOpen: boolean, originMs: number): Markup {
  const { severity, confidence, code, summary, advice } = finding;
  const more = markup`${evidenceOf(viewFinding(finding, originMs))}${adviceOf(advice)}`;
  return markup`<article class="verdict ${severity}" data-finding="${at}">
<p class="badge"><b>${BADGES[severity]}</b> ${confidence}</p>
<h3><button type="button" aria-pressed="false" title="Zoom the charts to this">${findingTitle(code)}</button></h3>
<p class="caption">${findingScope(finding, originMs).join(' · ')}</p>
<p>${prose(summary)}</p>
${linesOf(sitesOf(finding))}
${isOpen ? more : markup`<details><summary>Evidence and what to do</summary>${more}</details>`}
</article>`;
}

function oomOf(oom: OomExplanation): Markup {
  return markup`<article class="verdict critical">
<p class="badge"><b>${BADGES.critical}</b></p>
<h3>${oomTitle(oom)}</h3>
<p>${prose(oom.summary)}</p>
${evidenceOf({ facts: [...sitesFacts(oomSites(oom)), ...oomFacts(oom)], tables: [] })}${adviceOf(oom.advice)}
</article>`;
}

function verdictsOf(report: Report, findings: readonly FindingOf[]): Markup | false {
  const omitted = report.findings.length - findings.length;
  // The first alarm of each kind is spelt out; its repeats would bury the rest.
  const isOpen = (finding: FindingOf, at: number) =>
    at === 0 || (isAlarm(finding) && findings.find(({ code }) => code === finding.code) === finding);
  const article = (finding: FindingOf) => {
    const at = findings.indexOf(finding);
    return findingOf(finding, at, isOpen(finding, at), report.startMs);
  };
  const groups = gatherRepeats(findings).map(({ first, repeats }) => [
    article(first),
    repeats.length > 0 &&
      markup`<details class="repeats"><summary>${repeats.length} more like this</summary>${repeats.map(article)}</details>`,
  ]);
  const notes = noteSections(report).map(({ title, notes }) => {
    const items = notes
      .slice(0, MOST_ROWS)
      .map(({ code, text }) => markup`<li><b>${code}</b> ${prose(text)}</li>`);
    const rest = notes.length - items.length;
    return markup`<div class="panel notes"><h3>${title}</h3><ul>${items}${rest > 0 && markup`<li>${rest} more are in the JSON report.</li>`}</ul></div>`;
  });
  if (!report.oom && findings.length === 0 && notes.length === 0) return false;
  return markup`<section id="verdicts" aria-labelledby="verdicts-title"><h2 id="verdicts-title" class="unseen">Verdicts</h2>
${report.oom && oomOf(report.oom)}
${groups}
${omitted > 0 && markup`<p class="caption">${omitted} more findings are in the JSON report.</p>`}
${notes}
</section>`;
}

function ledgersOf({ allocations }: Partial<Report>): Markup | false {
  const rows = (allocations?.ledgers ?? []).map(
    (ledger) => markup`<p><b>${namePlace(ledger.device)}</b> <span>${describeLedger(ledger)}</span></p>`,
  );
  return (
    rows.length > 0 &&
    markup`<section class="panel ledgers"><h2>Where the memory was at the end</h2>${rows}</section>`
  );
}

/** The page's text, which reads without its script. The script fills in the charts. */
export function bodyOf(
  report: Report,
  findings: readonly FindingOf[],
  title: string | undefined,
  hasFlames: boolean,
): Markup {
  const { severity, headline, detail } = verdictOf(report);
  const tables = reportSections(report, MOST_ROWS).map(
    (each) =>
      markup`<section class="panel figures"><h2>${each.title}</h2>${tableOf(each.title, each.columns)}<p class="caption">${each.caption}</p></section>`,
  );
  return markup`<header>
<p class="masthead"><b>gpuscope</b>${title !== undefined && markup`<span class="source">${title}</span>`}${report.simulated && markup`<span class="simulated">${SIMULATED_NOTICE}</span>`}</p>
<h1 class="${severity}">${headline}</h1>
<p class="caption">${detail}</p>
</header>
<main>
${verdictsOf(report, findings)}
<div id="data">
${ledgersOf(report)}
<section id="charts" class="panel" aria-label="Charts"><noscript>The charts need JavaScript.</noscript></section>
${hasFlames && markup`<section id="flames" class="panel" aria-label="Flame graphs"><noscript>The flame graphs need JavaScript.</noscript></section>`}
<div id="figures">${tables}</div>
</div>
</main>`;
}
