// The skip link and the toasts, which every page has.
import { h } from './vendor/preact.js'
import { t } from './i18n.js'
import { set, state } from './state.js'
import { button, focusContent, iconButton } from './ui.js'

export const skipLink = () => button({ label: t('Skip to the content'), kind: 'skip', onclick: focusContent })

/** Toasts take room of their own, so they cover nothing. */
export const toastList = () => h('div', { class: 'toasts', role: 'status' }, state.toasts.map(note => {
  const onclick = () => set({ toasts: state.toasts.filter(other => other !== note) })
  return h('div', { class: note.failed ? 'line failed' : 'line' },
    h('p', { class: 'grow' }, note.text), iconButton({ icon: 'close', label: t('Dismiss'), onclick }))
}))
