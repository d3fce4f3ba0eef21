// The model to connect to, the look and the language.
import { h } from './vendor/preact.js'
import { act } from './api.js'
import { language, t } from './i18n.js'
import { topBar } from './sidebar.js'
import { redraw, state, toast } from './state.js'
import { field, form, select } from './ui.js'

export const theme = () => localStorage.getItem('theme') ?? 'system'

/** @param {string} name */
const remember = name => (/** @type {string} */ value) => {
  localStorage.setItem(name, value)
  redraw()
}

let local = false
let saves = 0

/** @param {(name: string) => string} value */
async function connect(value) {
  if (!await act('setup', { key: value('key'), baseURL: value('baseURL'), model: value('model') })) return
  saves++ // a new form, which no longer holds the key
  toast(t('Saved'))
}

export function setupCard() {
  /** @param {string} label @param {boolean} isLocal */
  const tab = (label, isLocal) => h('button', { type: 'button', 'aria-pressed': local === isLocal, onclick: () => (local = isLocal, redraw()) }, label)
  const key = h('input', { id: 'key', name: 'key', type: 'password', autocomplete: 'off', required: !local, placeholder: local ? '' : 'sk-…' })
  return h('section', { class: 'card setup' },
    h('header', { class: 'line' }, h('h2', { class: 'grow' }, t('Connect a model')), h('div', { class: 'tabs' }, tab('DeepSeek', false), tab(t('Local server'), true))),
    state.overview?.needsKey === false && h('p', { class: 'muted' }, t('New sessions use {0}.', `${state.overview.defaults.provider}/${state.overview.defaults.model}`)),
    form({ class: 'fields', key: `${local} ${saves}`, onsubmit: connect },
      local && [
        field({ label: t('Address'), control: h('input', { name: 'baseURL', type: 'url', required: true, defaultValue: 'http://127.0.0.1:11434/v1' }), hint: t('Ollama, llama.cpp, vLLM or another OpenAI-compatible server.') }),
        field({ label: t('Model'), control: h('input', { name: 'model', required: true, placeholder: 'qwen3:8b' }) }),
      ],
      field({ label: local ? t('API key, if it needs one') : t('API key'), control: key, hint: t('It is stored in your dsh home, where only you can read it, and is hidden from sandboxed agents.') }),
      h('button', { class: 'primary' }, t('Save'))))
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
        field({ label: t('Language'), control: select({ label: t('Language'), value: language(), options: [['en', 'English'], ['zh', '中文']], onchoose: remember('language') }) }))),
      h('section', { class: 'card' }, h('h2', null, t('Keyboard')),
        h('dl', { class: 'facts' }, keys.map(([key, meaning]) => [h('dt', null, h('kbd', null, key)), h('dd', null, meaning)]))))),
  ]
}
