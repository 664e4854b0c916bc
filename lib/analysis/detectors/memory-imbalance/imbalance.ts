import { note, type Note } from '../../../model/note.js';
import { formatBytes } from '../../../model/units.js';
import type { Holder } from '../../state/holder.js';
import type { RunState } from '../../state/run-state.js';
import { type FrameContext, frameDetector, type FrameRun, MEMORY_METRICS } from '../frame-detector.js';
import { needing } from '../shared/needs.js';
import { CardActivity } from './activity.js';
import { describeSkew } from './describe.js';
import { findSkew, type Skew } from './skew.js';
import { type Team, teamsByActivity, teamsByProcess } from './teams.js';

type Context = FrameContext<'memory-imbalance'>;

/** A skew, from when it was first seen. */
interface Episode {
  key: string;
  skew: Skew;
  /** What identifies the job from one look to the next: its main process on the heaviest card, or that card. */
  anchor: Holder;
  sinceMs: number;
  lastMs: number;
  looks: number;
  open: boolean;
  confirmed: boolean;
}

function anchorOf({ heaviest: { seat } }: Skew): Holder {
  return seat.holders.reduce(
    (a, b) => (b.bytes > a.bytes ? b : a),
    seat.holders[0] ?? seat.activity.card.rest,
  );
}

function includes(team: Team, anchor: Holder): boolean {
  return team.seats.some(
    ({ activity, holders }) => activity.card === anchor.card && (!anchor.process || holders.includes(anchor)),
  );
}

class ImbalanceRun implements FrameRun {
  readonly lacks = needing('memory');
  readonly #context: Context;
  readonly #activities: CardActivity[] = [];
  readonly #episodes = new Set<Episode>();
  /** How often a job's skew has come and gone: each time, the next must last longer. */
  readonly #endings = new WeakMap<Holder, number>();
  #processTeams: Team[] = [];
  #cardTeams: Team[] = [];
  /** What the teams were worked out from, by card. */
  readonly #grouped: { holders: readonly Holder[]; takenMs: number }[] = [];
  #largeHolders = 0;
  #doubt: Skew | undefined;
  #rememberAtMs = -Infinity;
  #lookAtMs = -Infinity;

  constructor(context: Context) {
    this.#context = context;
  }

  frame(run: RunState): void {
    const { cards } = run;
    if (cards.length < 2) return;
    const { imbalanceMs } = this.#context.thresholds;
    const remember = run.frame.rows > 0 && run.timeMs >= this.#rememberAtMs;
    if (remember) this.#rememberAtMs = run.timeMs + imbalanceMs / 15;
    for (const card of cards) {
      const activity = (this.#activities[card.slot] ??= new CardActivity(card));
      activity.advance(run);
      if (remember) activity.remember();
    }
    if (run.timeMs < this.#lookAtMs) return;
    const ageMs = run.timeMs - run.startMs;
    this.#lookAtMs = run.timeMs + Math.min(Math.max(imbalanceMs / 13, ageMs / 100), imbalanceMs / 2.1);
    this.#regroup(run);
    this.#look(run.timeMs);
  }

  finish(): void {
    for (const episode of this.#episodes) if (episode.open) this.#report(episode);
  }

  undecided(): Note[] {
    return this.#doubt ? [doubtOn(this.#doubt)] : [];
  }

  #regroup(run: RunState): void {
    let [processesChanged, cardsChanged] = [false, false];
    const { contextMaxBytes } = this.#context.thresholds;
    let largeHolders = 0;
    for (const { card, takenMs } of this.#activities) {
      for (const { bytes } of card.holders) if (bytes > contextMaxBytes) largeHolders++;
      const before = this.#grouped[card.slot];
      if (before?.holders === card.holders && Object.is(before.takenMs, takenMs)) continue;
      processesChanged ||= before?.holders !== card.holders;
      cardsChanged = true;
      this.#grouped[card.slot] = { holders: card.holders, takenMs };
    }
    if (processesChanged || largeHolders !== this.#largeHolders)
      this.#processTeams = teamsByProcess(this.#activities, contextMaxBytes);
    this.#largeHolders = largeHolders;
    if (cardsChanged) this.#cardTeams = teamsByActivity(this.#activities, run);
  }

  #look(nowMs: number): void {
    const { thresholds } = this.#context;
    const unmatched = new Set(this.#episodes);
    for (const team of [...this.#processTeams, ...this.#cardTeams]) {
      const episode = [...unmatched].find(({ anchor }) => includes(team, anchor));
      if (episode) unmatched.delete(episode);
      const skew = findSkew(team, thresholds, episode?.open ? 0.6 : 1);
      if (skew) this.#hold(episode, skew, nowMs);
      else if (episode) this.#lapse(episode, nowMs, true);
    }
    for (const episode of unmatched) this.#lapse(episode, nowMs, false);
  }

  #hold(before: Episode | undefined, skew: Skew, nowMs: number): void {
    const anchor = anchorOf(skew);
    // Skew that moves from card to card is momentary, and so is that of a model still being loaded.
    const moved = before && !before.open && (!stillHeavy(before.skew, skew) || isLoading(before.skew, skew));
    if (moved) this.#episodes.delete(before);
    const fresh = {
      key: `${anchor.key}@${nowMs}`,
      skew,
      anchor,
      sinceMs: nowMs,
      lastMs: nowMs,
      looks: 0,
      open: false,
      confirmed: false,
    };
    const episode = before && !moved ? before : fresh;
    this.#episodes.add(episode);
    episode.skew = skew;
    episode.lastMs = nowMs;
    const waitMs = this.#context.thresholds.imbalanceMs * 4 ** (this.#endings.get(episode.anchor) ?? 0);
    if (++episode.looks < 3 || nowMs - episode.sinceMs < waitMs) return;
    if (skew.doubtful && !episode.open) {
      this.#doubt = skew;
      return;
    }
    const confirms = skew.certain && !episode.confirmed;
    episode.confirmed ||= skew.certain;
    episode.open = true;
    if (confirms || this.#context.isDue(episode.key)) this.#report(episode);
  }

  /** The skew was not there at this look: either the job has evened out, or it has ended. */
  #lapse(episode: Episode, nowMs: number, jobGoesOn: boolean): void {
    const { memoryClearMs, imbalanceMs } = this.#context.thresholds;
    const lastedMs = episode.lastMs - episode.sinceMs;
    if (episode.open && jobGoesOn && nowMs - episode.lastMs < Math.max(memoryClearMs, lastedMs / 4)) return;
    this.#episodes.delete(episode);
    if (!episode.open) return;
    if (jobGoesOn)
      this.#endings.set(episode.anchor, Math.min(3, (this.#endings.get(episode.anchor) ?? 0) + 1));
    if (jobGoesOn && lastedMs < 5 * imbalanceMs) {
      // One rank was merely ahead of the others.
      this.#context.withdraw(episode.key);
      return;
    }
    this.#report(episode);
    this.#context.close(episode.key, episode.lastMs);
  }

  #report({ key, skew, sinceMs, confirmed }: Episode): void {
    this.#context.report(key, describeSkew(skew, sinceMs, confirmed));
  }
}

/** Whether the card that was heaviest is still nearer the top than the bottom. */
function stillHeavy(before: Skew, { loads, heaviest, lightest }: Skew): boolean {
  const { device } = before.heaviest;
  const bytes = loads.find((load) => load.device === device)?.bytes ?? 0;
  return device === heaviest.device || bytes > (heaviest.bytes + lightest.bytes) / 2;
}

function isLoading(before: Skew, now: Skew): boolean {
  const totalOf = ({ loads }: Skew): number => loads.reduce((sum, { bytes }) => sum + bytes, 0);
  return now.loads.every(({ seat }) => seat.activity.works === false) && totalOf(now) > totalOf(before);
}

function doubtOn({ heaviest, lightest, loads }: Skew): Note {
  return note(
    'memory-imbalance',
    `GPU ${heaviest.device} holds ${formatBytes(heaviest.bytes)} and GPU ${lightest.device} ${formatBytes(lightest.bytes)}, but nothing shows that they run one job. Record from before it starts, or with its processes, or name it with the pids option.`,
    loads.map(({ device }) => device),
  );
}

/** One job that holds much more on one of its cards than on another. */
export const memoryImbalance = frameDetector({
  code: 'memory-imbalance',
  metrics: MEMORY_METRICS,
  start: (context) => new ImbalanceRun(context),
});
