// The model to connect to, the look and the language.
import { h } from './vendor/preact.js'
import { language, t } from './i18n.js'
import { setupCard } from './setup.js'
import { topBar } from './sidebar.js'
import { themeField } from './slots.js'
import { redraw } from './state.js'
import { field, select } from './ui.js'

export const theme = () => localStorage.getItem('theme') ?? 'system'

/** @param {string} name */
const remember = name => (/** @type {string} */ value) => {
  localStorage.setItem(name, value)
  redraw()
}

/** @param {Overview} overview */
export function settingsPage({ version }) {
  const keys = [
    ['Enter', t('Send, or queue while the agent works')], ['Ctrl+Enter', t('Steer')], ['Shift+Enter', t('New line')], ['Esc', t('Stop')],
    ['/', t('Go to the message box')], ['Ctrl+K', t('Search')], ['Alt+N', t('New session')],
  ]
  return [
    topBar(h('h1', { class: 'grow' }, t('Settings')), h('span', { class: 'muted' }, `dsh ${version}`)),
    h('div', { class: 'settings' }, h('div', { class: 'column' },
      setupCard(),
      h('section', { class: 'card' }, h('h2', null, t('Appearance')), h('div', { class: 'line' },
        field({ label: t('Theme'), control: select({ label: t('Theme'), value: theme(), options: [['system', t('System')], ['light', t('Light')], ['dark', t('Dark')]], onchoose: remember('theme') }) }),
        themeField(),
        field({ label: t('Language'), control: select({ label: t('Language'), value: language(), options: [['en', 'English'], ['zh', '中文']], onchoose: remember('language') }) }))),
      h('section', { class: 'card' }, h('h2', null, t('Keyboard')),
        h('dl', { class: 'facts' }, keys.map(([key, meaning]) => [h('dt', null, h('kbd', null, key)), h('dd', null, meaning)]))))),
  ]
}
