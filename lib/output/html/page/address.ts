// Keeps the view in the address, as in `#gpu=3&from=12.5&to=40&pin=34`. Times are in seconds since the start.
import { nearestPoint } from './readings.js';
import type { View } from './view.js';

/** Browsers refuse an address that changes at every frame, so one that is still changing waits this long. */
const SETTLE_MS = 150;
/** A wheel has no press, so a turn of it ends with a pause this long. */
const WHEEL_PAUSE_MS = 1000;

const seconds = (ms: number) => String(Number((ms / 1000).toFixed(6)));

function fieldsOf(view: View): URLSearchParams {
  const { card, finding, fromMs, toMs, cursorMs, data } = view;
  const fields = new URLSearchParams({ gpu: String(card.index ?? 'none') });
  if (fromMs !== 0 || toMs !== view.runEndMs) {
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
    return /^\d{1,12}(\.\d+)?$/.test(text) ? Number(text) : NaN;
  };
  const { cards, findings, timeMs } = view.data;
  const card = cards.find(({ index }) => String(index ?? 'none') === fields.get('gpu'));
  const [fromMs, toMs, pinMs] = [1000 * numberOf('from'), 1000 * numberOf('to'), 1000 * numberOf('pin')];
  view.finding = findings[numberOf('finding') - 1] ?? null;
  view.magnifiesMemory = fields.get('magnify') === '1';
  view.chooseCard(card ?? view.firstCard);
  view.pin(Number.isNaN(pinMs) ? null : nearestPoint(timeMs, pinMs));
  if (fromMs < toMs) view.show(fromMs, toMs);
  else view.show(0, view.runEndMs);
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
