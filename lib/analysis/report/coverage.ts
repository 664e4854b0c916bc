import type { Coverage, DetectorCoverage, MemoryCoverage } from '../../model/coverage.js';
import type { Finding } from '../../model/finding.js';
import { boardIndex } from '../../model/mig.js';
import {
  ANALYSIS_SHARED,
  ENDED_EARLY,
  INCOMPLETE_DATA_CODES,
  NOT_MEASURED,
  note,
  type Note,
} from '../../model/note.js';
import * as words from '../../wording/coverage.js';
import type { DetectorOutcome } from '../detectors/runner.js';
import { BOARD_CODES, judgedBy } from '../detectors/shared/boards.js';
import type { RunState } from '../state/run-state.js';

/** A card that fails to answer for less of the run than this has missed no more than sampling does anyway. */
const UNANSWERED_SHARE = 0.02;
/** A pause, such as a suspended machine, stops the job too, so more of that is allowed. */
const UNREAD_SHARE = 0.25;

/** Whether the job was listed on a watched card or, where no list can name it, one of them rose. */
function isJobWatched({ job, cards }: RunState): boolean {
  return job.devices.size > 0 || cards.some(({ rose, processes }) => rose && (job.pidsForeign || !processes));
}

function gapsOf(run: RunState, warnings: readonly Note[]): Note[] {
  const { cards, startMs, timeMs, unreadMs, jobStart, jobEnd } = run;
  const silent = cards.filter(
    ({ status, unansweredMs }) => status !== 'ok' || unansweredMs > UNANSWERED_SHARE * (timeMs - startMs),
  );
  const devices = silent.map(({ index }) => index);
  const gaps = warnings.filter(({ code }) => INCOMPLETE_DATA_CODES.includes(code));
  const isExplained = gaps.some(({ code }) => code !== NOT_MEASURED);
  if (gaps.length === 0 && cards.length === 0) gaps.push(note(NOT_MEASURED, words.NO_CARD_READ));
  if (!isExplained && jobStart && !jobEnd) gaps.push(note(ENDED_EARLY, words.JOB_END_MISSING));
  if (jobEnd?.oom) gaps.push(note('out-of-memory', words.JOB_RAN_OUT));
  // Ticks that a full buffer dropped were read, and their peaks are kept.
  const wasRead = warnings.some(({ code }) => code === 'dropped-ticks');
  if (!wasRead && unreadMs > UNREAD_SHARE * (timeMs - startMs))
    gaps.push(note('gap', words.longUnread(unreadMs)));
  if (devices.length > 0) gaps.push(note('card-unanswered', words.cardsUnanswered(devices), devices));
  if (jobStart?.unwatchedCards && !isJobWatched(run)) {
    gaps.push(note('cards-unwatched', words.jobOnUnwatchedCard(cards.map(({ index }) => index))));
  }
  return gaps;
}

/** Whether something is known to be about someone else's process, or a card that the job never used. */
function isOthers(
  { job }: RunState,
  { code, scope = 'process' }: DetectorOutcome,
  { devices, pids }: Note | Finding,
): boolean {
  if (scope === 'machine') return false;
  if (pids.length > 0 && scope === 'process') return pids.every((pid) => job.isStranger(pid));
  const used = [...job.devices].flatMap((index) =>
    BOARD_CODES.includes(code) ? [index, boardIndex(index)] : index,
  );
  return used.length > 0 && devices.length > 0 && !devices.some((device) => used.includes(device));
}

/** A job is cleared only where nothing was found, and nothing is left open. */
export function verdictOf(found: number, open: readonly Note[]): DetectorCoverage['verdict'] {
  if (found > 0) return 'found';
  return open.length > 0 ? 'undecided' : 'clear';
}

function detectorCoverage(
  run: RunState,
  outcome: DetectorOutcome,
  gaps: Note[],
  shared: Note | undefined,
): DetectorCoverage {
  const { code, scope, seesJob, findings, lacking } = outcome;
  const undecided = outcome.undecided.filter((open) => !isOthers(run, outcome, open));
  const explained = new Set(undecided.flatMap(({ devices }) => devices));
  for (const need of new Set(lacking.values())) {
    const devices = [...lacking].flatMap(([device, lacked]) => (lacked === need ? device : []));
    const message = words.forSource(
      words.tooFewReadings(need, devices),
      devices.map((index) => run.card(index)),
    );
    const open = note(code, message, devices);
    if (!isOthers(run, outcome, open) && !devices.every((device) => explained.has(device)))
      undecided.push(open);
  }
  if (undecided.length === 0 && run.jobUnseen && scope !== 'machine' && !seesJob) {
    undecided.push(note(code, words.JOB_NEVER_SEEN));
  }
  if (undecided.length === 0 && shared) undecided.push(shared);
  const strangerFindingIds = findings
    .filter((finding) => isOthers(run, outcome, finding))
    .map(({ id }) => id);
  // A CPU back end is judged on a machine with no card too.
  const needsNoCard = seesJob && run.cards.length === 0;
  const ownGaps = gaps.filter((gap) => !(needsNoCard && gap.code === NOT_MEASURED));
  return {
    code,
    verdict: verdictOf(findings.length - strangerFindingIds.length, [...undecided, ...ownGaps]),
    devices: judgedBy(code, run)
      .flatMap(({ index }) => (lacking.has(index) ? [] : index))
      .sort((a, b) => a - b),
    undecided,
    strangerFindingIds,
  };
}

export function coverageOf(
  run: RunState,
  outcomes: readonly DetectorOutcome[],
  memory: MemoryCoverage[],
  warnings: readonly Note[],
): Coverage {
  const gaps = gapsOf(run, warnings);
  const shared = warnings.find(({ code }) => code === ANALYSIS_SHARED);
  return { gaps, detectors: outcomes.map((outcome) => detectorCoverage(run, outcome, gaps, shared)), memory };
}
