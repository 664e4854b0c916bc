import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { FindingsOptions, Monitor } from '../index.js';
import type { Snapshot } from '../model/device.js';
import type { Finding, FindingEvent } from '../model/finding.js';
import { jsonLine } from '../model/printable.js';
import { frameLines } from '../output/watch/frame.js';
import { findingLine, linePrefix, snapshotLines } from '../output/watch/plain.js';
import { WatchState } from '../output/watch/state.js';
import { Screen } from './screen.js';
import { print, textOptionsFor } from './terminal.js';

export interface LiveViewOptions {
  signal: AbortSignal;
  /** Between snapshots. */
  intervalMs: number;
  /** Counted from the first snapshot, so that a slow start takes nothing from it. */
  durationMs?: number;
  json?: boolean;
  /** A sentence for the top of the screen. */
  caption?: string;
  findings?: FindingsOptions;
}

interface Renderer {
  snapshot(snapshot: Snapshot): void;
  finding(event: FindingEvent, isChange: boolean): void;
  close?(): void;
}

// A faster stream is still sampled at its own rate: each snapshot carries the peak of those that it replaced.
const SHORTEST_FRAME_MS = 100;

/** Whether the live view takes over the terminal, rather than printing lines. */
export function hasScreen(): boolean {
  return process.stdout.isTTY && process.env.TERM !== 'dumb';
}

function screenRenderer(state: WatchState, caption: string | undefined, quit: () => void): Renderer {
  const { color } = textOptionsFor(process.stdout);
  const screen = new Screen((size) => frameLines(state, { ...size, color, caption }), quit);
  screen.draw();
  return { snapshot: screen.draw, finding: screen.draw, close: () => screen.close() };
}

function plainRenderer({ simulated }: Monitor): Renderer {
  return {
    snapshot: (snapshot) => print(snapshotLines(snapshot).join('\n')),
    finding: (event, isChange) => {
      if (isChange) print(findingLine(event, linePrefix(Date.now(), simulated)));
    },
  };
}

const JSON_RENDERER: Renderer = {
  snapshot: (snapshot) => print(jsonLine(snapshot)),
  finding: (event) => print(jsonLine(event)),
};

/** Shows cards and findings until the signal, the duration or the user ends it. Returns what is still open. */
export async function showLive(monitor: Monitor, options: LiveViewOptions): Promise<Finding[]> {
  const { intervalMs, durationMs, json, caption } = options;
  const ended = new AbortController();
  const end = () => ended.abort();
  const signal = AbortSignal.any([options.signal, ended.signal]);
  const onScreen = !json && hasScreen();
  const state = new WatchState(Math.max(intervalMs, SHORTEST_FRAME_MS));
  const renderer = onScreen
    ? screenRenderer(state, caption, end)
    : json
      ? JSON_RENDERER
      : plainRenderer(monitor);
  // The only way in which these waits fail is by being aborted.
  const unlessEnded = (wait: Promise<unknown>) => wait.catch(() => undefined);
  const drained = () =>
    process.stdout.writableNeedDrain && unlessEnded(once(process.stdout, 'drain', { signal }));
  let timer: NodeJS.Timeout | undefined;

  const showSnapshots = async () => {
    for await (const snapshot of monitor.snapshots({ intervalMs, signal })) {
      if (durationMs !== undefined) timer ??= setTimeout(end, durationMs);
      state.pushSnapshot(snapshot);
      renderer.snapshot(snapshot);
      await drained();
      if (onScreen && intervalMs < SHORTEST_FRAME_MS)
        await unlessEnded(sleep(SHORTEST_FRAME_MS, null, { signal }));
    }
  };
  const showFindings = async () => {
    for await (const event of monitor.findings({ ...options.findings, signal })) {
      renderer.finding(event, state.pushFinding(event));
      await drained();
    }
  };
  try {
    await Promise.all([showSnapshots(), showFindings()]);
    return state.findings;
  } finally {
    clearTimeout(timer);
    end();
    renderer.close?.();
  }
}
