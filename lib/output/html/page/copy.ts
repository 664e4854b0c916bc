import { element } from './dom.js';

const NOTICE_MS = 1500;

/** Copies a piece of code on a click. The style sheet selects it too, which serves where there is no clipboard. */
export function bindCopying(): void {
  if (!isSecureContext) return;
  const notice = document.body.appendChild(element('p', 'copied'));
  notice.setAttribute('role', 'status');
  let timer: number | undefined;
  const say = (words: string) => {
    notice.textContent = words;
    clearTimeout(timer);
    timer = setTimeout(() => (notice.textContent = ''), NOTICE_MS);
  };
  document.body.classList.add('copies');
  for (const code of document.querySelectorAll('code')) code.title = 'Click to copy';
  document.addEventListener('click', ({ target }) => {
    const code = target instanceof Element && target.closest('code');
    if (!code) return;
    navigator.clipboard.writeText(code.textContent).then(
      () => say('Copied'),
      () => say('Selected, but the browser would not copy it'),
    );
  });
}
