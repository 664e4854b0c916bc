// What a job says of itself goes to its monitor's streams, and to a `run` around it.
import { threadId } from 'node:worker_threads';
import { Agent } from '../agents/agent.js';
import { appendEvent } from '../agents/run-events.js';
import type { UnstampedMark } from '../live/addon-types.js';
import type { Connection } from '../live/connection.js';

/** Each thread numbers its own spans, and a `run` knows only the process. */
const SPANS_PER_THREAD = 2 ** 32;

let stepCount = 0;

function eventOf({ cards }: Connection, { kind, name, value, device, allocator }: UnstampedMark): object {
  if (kind === 'step') return { step: ++stepCount };
  if (kind === 'phase')
    return { phase: name, span: value && value + Math.sign(value) * threadId * SPANS_PER_THREAD };
  const { uuid, cudaIndex } = cards.find(({ info }) => info.index === device)?.info ?? {};
  return { counter: name, value, allocator, uuid, cudaIndex };
}

// Read once: `process.env` is slow, and a job may mark steps in its inner loop.
const eventsPath = process.env.GPUSCOPE_AGENT_EVENTS || process.env.GPUSCOPE_EVENTS;

function tellRun(connection: Connection, mark: UnstampedMark): void {
  if (eventsPath) appendEvent(eventsPath, eventOf(connection, mark));
}

export function markJob(connection: Connection, channel: number, mark: UnstampedMark): void {
  connection.native.mark(channel, mark);
  tellRun(connection, mark);
}

/** Marks the edge of a phase, at a fresh reading of the cards and of every allocator. */
export function markEdge(
  connection: Connection,
  channel: number,
  marks: UnstampedMark[],
  withSites = false,
): Promise<void> {
  Agent.existing?.readAtEdge(withSites ? 'sample' : undefined);
  for (const mark of marks) tellRun(connection, mark);
  return connection.markEdge(channel, marks);
}
