import { element } from './dom.js';

const NOTICE_MS = 1500;

/** Makes each piece of code a button that copies it. It is selected too, which serves where there is no clipboard. */
export function bindCopying(): void {
  const notice = document.body.appendChild(element('p', 'copied'));
  notice.setAttribute('role', 'status');
  let timer: number | undefined;
  const copy = async (code: HTMLElement) => {
    getSelection()?.selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(code.textContent);
      notice.textContent = 'Copied';
    } catch {
      notice.textContent = 'Selected, but the browser would not copy it';
    }
    clearTimeout(timer);
    timer = setTimeout(() => (notice.textContent = ''), NOTICE_MS);
  };
  document.body.classList.add('copies');
  for (const code of document.querySelectorAll('code')) {
    Object.assign(code, { title: 'Copy', role: 'button', tabIndex: 0 });
    code.addEventListener('click', () => void copy(code));
    code.addEventListener('keydown', (event) => {
      if (event.key !== 'Enter' && event.key !== ' ') return;
      event.preventDefault();
      void copy(code);
    });
  }
}
