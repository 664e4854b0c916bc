import type { Site } from '../../model/allocations.js';
import { type FindingOf, isAlarm, type Severity } from '../../model/finding.js';
import { counted, joinList } from '../../wording/phrasing.js';
import { type ChosenAdvice, chooseAdvice } from '../chosen-advice.js';
import { sitesOf, viewFinding } from '../text/evidence.js';
import { findingScope } from '../text/finding.js';
import { oomFacts, oomSites, oomSitesTitle, sitesMatter } from '../text/oom.js';
import { findingTitle, troubleTitle } from '../text/verdict.js';
import type { FindingTrouble, OomTrouble, Trouble } from '../troubles.js';
import { type Markup, markup } from './markup.js';
import { plain, prose } from './prose.js';
import { linesOf, stepOf } from './sites.js';
import { evidenceOf } from './tables.js';

// Shape and word carry the severity, so that colour need not.
const BADGES: Record<Severity, string> = { critical: '◆ Critical', warning: '▲ Warning', info: '● Info' };

export interface Shown {
  /** The findings that the page has room for, in the order of the charts' data. */
  findings: readonly FindingOf[];
  originMs: number;
}

function fold(summary: string, content: Markup | Markup[], className = ''): Markup {
  return markup`<details class="${className}"><summary>${summary}</summary>${content}</details>`;
}

/** The steps that apply are in view, and those for other frameworks folded. */
function adviceOf(
  { advice, otherAdvice, needsManual }: ChosenAdvice,
  [site]: readonly Site[],
): Markup | false {
  const list = (steps: string[]) =>
    markup`<ul>${steps.map((step) => markup`<li>${stepOf(step, site)}</li>`)}</ul>`;
  const others = `Settings for ${needsManual ? counted(otherAdvice.length, 'framework') : 'other frameworks'}`;
  return (
    advice.length + otherAdvice.length > 0 &&
    markup`<h4>What to do</h4>${advice.length > 0 && list(advice)}${otherAdvice.length > 0 && fold(others, list(otherAdvice))}`
  );
}

/** With a finding, the verdict zooms the charts to it. */
function articleOf(
  head: { severity: Severity; confidence?: string; title: string; finding: FindingOf | undefined },
  content: Markup,
  { findings }: Shown,
): Markup {
  const { severity, confidence = '', title, finding } = head;
  const at = finding ? findings.indexOf(finding) : -1;
  const heading =
    at < 0
      ? title
      : markup`<button type="button" aria-pressed="false" title="Zoom the charts to this"><span>${title}</span></button>`;
  return markup`<article class="verdict ${severity}"${at >= 0 && markup` data-finding="${at}"`}>
<p class="badge"><b>${BADGES[severity]}</b> ${confidence}</p>
<h3>${heading}</h3>
${content}
</article>`;
}

function statementOf(finding: FindingOf, originMs: number): Markup {
  return markup`<p class="caption">${plain(findingScope(finding, originMs).join(' · '))}</p>
<p>${prose(finding.summary)}</p>`;
}

/** A finding that is folded under its trouble, with only the `steps` that the trouble has not given. */
function lesserOf(finding: FindingOf, steps: string[], shown: Shown, toldSites: readonly Site[]): Markup {
  const sites = sitesOf(finding);
  const content = markup`${statementOf(finding, shown.originMs)}
${toldSites.length === 0 && linesOf(sites)}
${evidenceOf(viewFinding(finding, shown.originMs))}${adviceOf(chooseAdvice({ ...finding, advice: steps }), sites)}`;
  return articleOf({ ...finding, title: findingTitle(finding.code), finding }, content, shown);
}

/** Their own advice would treat only the symptom. */
function symptomsOf({ symptoms }: Trouble, shown: Shown, toldSites: readonly Site[]): Markup | false {
  const kept = symptoms.filter((symptom) => shown.findings.includes(symptom));
  const titles = [...new Set(kept.map(({ code }) => findingTitle(code).toLowerCase()))];
  const articles = kept.map((symptom) => lesserOf(symptom, [], shown, toldSites));
  return kept.length > 0 && fold(`Also seen as ${joinList(titles)}`, articles, 'repeats');
}

function repeatsOf({ finding, repeats }: FindingTrouble, shown: Shown): Markup | false {
  const isNew = (step: string) => !finding.advice.includes(step);
  const articles = repeats
    .filter((repeat) => shown.findings.includes(repeat))
    .map((repeat) => lesserOf(repeat, repeat.advice.filter(isNew), shown, []));
  return articles.length > 0 && fold(`${articles.length} more like this`, articles, 'repeats');
}

/** The page's headline is its title already. */
function oomOf(trouble: OomTrouble, shown: Shown): Markup {
  const { oom, severity, symptoms } = trouble;
  const sites = sitesMatter(oom) ? oomSites(oom) : [];
  const finding = symptoms.find(({ code }) => code === oom.cause) ?? symptoms.find(isAlarm);
  const content = markup`<p>${prose(oom.summary)}</p>
${linesOf(sites, oomSitesTitle(oom))}
${evidenceOf({ facts: oomFacts(oom), tables: [] })}${adviceOf(trouble, sites)}`;
  return markup`${articleOf({ severity, title: 'Out of memory', finding }, content, shown)}${symptomsOf(trouble, shown, oom.cause === 'leak' ? sites : [])}`;
}

function findingOf(trouble: FindingTrouble, isOpen: boolean, shown: Shown): Markup {
  const { finding, severity } = trouble;
  const sites = sitesOf(finding);
  const more = markup`${evidenceOf(viewFinding(finding, shown.originMs))}${adviceOf(trouble, sites)}`;
  const content = markup`${statementOf(finding, shown.originMs)}
${linesOf(sites)}
${isOpen ? more : fold('Evidence and what to do', more)}`;
  const head = { severity, confidence: finding.confidence, title: troubleTitle(trouble), finding };
  return markup`${articleOf(head, content, shown)}${repeatsOf(trouble, shown)}${symptomsOf(trouble, shown, [])}`;
}

/** Each trouble once. The first alarm of each kind is spelt out; more would bury the rest. */
export function verdictsOf(troubles: readonly Trouble[], shown: Shown): Markup[] {
  const codes = new Set<string>();
  return troubles.flatMap((trouble, at) => {
    if (trouble.oom) return oomOf(trouble, shown);
    const { finding } = trouble;
    const isOpen = at === 0 || (isAlarm(trouble) && !codes.has(finding.code));
    codes.add(finding.code);
    return shown.findings.includes(finding) ? findingOf(trouble, isOpen, shown) : [];
  });
}
