// Keeps the view in the address, as in `#gpu=3&from=12.5&to=40&pin=34`. Times are in seconds since the start.
import { nearestPoint } from './readings.js';
import type { View } from './view.js';

/** Browsers refuse an address that changes at every frame, so one that is still changing waits this long. */
const SETTLE_MS = 150;
/** A wheel has no press, so a turn of it ends with a pause this long. */
const WHEEL_PAUSE_MS = 1000;

/** The most that a time is changed by being written in the address. */
const ROUNDING_MS = 0.001;

const seconds = (ms: number) => String(Number((ms / 1000).toFixed(6)));

function fieldsOf(view: View): URLSearchParams {
  const { card, finding, fromMs, toMs, cursorMs, data } = view;
  const fields = new URLSearchParams({ gpu: String(card.index ?? 'none') });
  if (finding || fromMs !== 0 || toMs !== view.runEndMs) {
    fields.set('from', seconds(fromMs));
    fields.set('to', seconds(toMs));
  }
  if (finding) fields.set('finding', String(data.findings.indexOf(finding) + 1));
  if (view.magnifiesMemory) fields.set('magnify', '1');
  if (view.isPinned && cursorMs !== null) fields.set('pin', seconds(cursorMs));
  return fields;
}

const withoutPin = (fields: URLSearchParams) => [...fields].filter(([name]) => name !== 'pin').join();

/** A field that is missing, or makes no sense for this run, takes its default. */
function restore(view: View): void {
  const fields = new URLSearchParams(location.hash.slice(1));
  const numberOf = (name: string) => {
    const text = fields.get(name) ?? '';
    return /^\d{0,12}\.?\d+$/.test(text) ? Number(text) : undefined;
  };
  const { cards, findings, timeMs } = view.data;
  const card = cards.find(({ index }) => String(index ?? 'none') === fields.get('gpu'));
  const [fromMs, toMs, pinMs] = ['from', 'to', 'pin'].map((name) => {
    const second = numberOf(name);
    return second && 1000 * second;
  });
  const finding = findings[(numberOf('finding') ?? 0) - 1];
  view.magnifiesMemory = fields.get('magnify') === '1';
  view.pin(null);
  if (finding) view.chooseFinding(finding);
  else view.reset();
  view.chooseCard(card ?? (finding ? view.card : view.firstCard));
  const [firstMs, lastMs] = [fromMs ?? 0, toMs ?? view.runEndMs];
  if ((fromMs ?? toMs) !== undefined && firstMs < lastMs) view.show(firstMs, lastMs);
  if (pinMs === undefined || pinMs < view.fromMs - ROUNDING_MS || pinMs > view.toMs + ROUNDING_MS) return;
  view.pin(nearestPoint(timeMs, pinMs));
}

/** Shows the view that the address names, and keeps the two in step. Back undoes what one press, or one turn of the wheel, did. */
export function bindAddress(view: View): void {
  /** The view as the address last had it. */
  let written = new URLSearchParams();
  let isNewStep = true;
  let timer: number | undefined;
  let lastWheelMs = -Infinity;

  const write = () => {
    clearTimeout(timer);
    const fields = fieldsOf(view);
    if (fields.toString() === written.toString()) return;
    const url = new URL(location.href);
    url.hash = [...fields].length === 1 && view.card === view.firstCard ? '' : fields.toString();
    // A pin is no step, or each click would need a Back.
    const isStep = isNewStep && withoutPin(fields) !== withoutPin(written);
    history[isStep ? 'pushState' : 'replaceState'](null, '', url);
    written = fields;
    if (isStep) isNewStep = false;
  };
  const read = () => {
    restore(view);
    written = fieldsOf(view);
    isNewStep = true;
    lastWheelMs = -Infinity;
  };
  const beginStep = () => {
    write();
    isNewStep = true;
    lastWheelMs = -Infinity;
  };

  read();
  for (const change of ['range', 'card', 'pin'] as const) {
    view.on(change, () => {
      clearTimeout(timer);
      if (isNewStep) queueMicrotask(write);
      else timer = setTimeout(write, SETTLE_MS);
    });
  }
  addEventListener('popstate', read);
  addEventListener('click', beginStep, true);
  addEventListener('pointerdown', (event) => event.isPrimary && beginStep(), true);
  addEventListener('pointerup', write);
  addEventListener('keydown', (event) => event.repeat || beginStep(), true);
  addEventListener(
    'wheel',
    ({ timeStamp }) => {
      if (timeStamp - lastWheelMs > WHEEL_PAUSE_MS) beginStep();
      lastWheelMs = timeStamp;
    },
    { capture: true, passive: true },
  );
}
