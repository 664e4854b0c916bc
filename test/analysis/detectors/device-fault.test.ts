import { expect, test } from 'vitest';
import { judge, secondsOf } from './compute-runs.js';

const event = (seconds, kind, value) => ({ seconds, device: 0, kind, value });
const faults = (events, at = () => ({ utilizationPercent: 90, linkWidth: 16 })) =>
  judge('device-fault', { seconds: 300, events, cards: [{ maxLinkWidth: 16, at }] });

test.each([
  ['status', 'lost', 'critical', { fault: 'lost' }],
  ['status', 'stalled', 'warning', { fault: 'stalled' }],
  ['status', 'error', 'warning', { fault: 'error' }],
  ['xid', 79, 'critical', { fault: 'xid', xid: 79 }],
  ['xid', 31, 'warning', { fault: 'xid', xid: 31 }],
  ['xid', 999, 'warning', { fault: 'xid', xid: 999 }],
  ['ecc', 2, 'critical', { fault: 'ecc', count: 2 }],
])('%s %s is %s', (kind, value, severity, evidence) => {
  const { findings } = faults([event(10, kind, value)]);
  expect(findings).toMatchObject([{ severity, devices: [0], evidence }]);
  expect(secondsOf(findings[0].startMs)).toBe(10);
});

test('a storm of one Xid is one finding', () => {
  const { findings, events } = faults(
    Array.from({ length: 1000 }, (_, place) => event(place / 10, 'xid', 13)),
  );
  expect(findings).toMatchObject([{ evidence: { count: 1000 } }]);
  expect(events.length).toBeLessThan(30);
});

test('a card that stalls on and off opens and closes once', () => {
  const changes = [10, 20, 30].flatMap((second) => [
    event(second, 'status', 'stalled'),
    event(second + 4, 'status', 'ok'),
  ]);
  const { story, findings } = faults(changes);
  expect(story).toEqual(['opened', 'closed']);
  expect([findings[0].evidence.count, secondsOf(findings[0].endMs)]).toEqual([3, 34]);
});

test('short stalls are a fault only when they recur', () => {
  const pausesAt = (...seconds) =>
    faults(
      seconds.flatMap((second) => [event(second, 'status', 'stalled'), event(second + 1, 'status', 'ok')]),
    );
  expect(pausesAt(10, 100).findings).toEqual([]);
  expect(pausesAt(10, 100, 200).findings).toMatchObject([{ evidence: { fault: 'stalled', count: 3 } }]);
});

test('one failed read, a gap and a forbidden card are no fault', () => {
  const events = [
    event(10, 'status', 'error'),
    event(11, 'status', 'ok'),
    event(50, 'gap', 9000),
    event(60, 'status', 'forbidden'),
  ];
  expect(faults(events).events).toEqual([]);
});

test('a narrow link counts only under load', () => {
  const busy = (second) => second % 40 < 20;
  const link = (widthOf) =>
    faults([], (second) => ({ utilizationPercent: busy(second) ? 90 : 0, linkWidth: widthOf(second) }));
  expect(link((second) => (busy(second - 1) ? 16 : 2)).events).toEqual([]);
  expect(link((second) => (second < 150 ? 4 : 16))).toMatchObject({
    story: ['opened', 'closed'],
    findings: [{ evidence: { fault: 'link', linkWidth: 4, maxLinkWidth: 16 } }],
  });
});
